"""How well `tune` and `learn-filter` recover from the faults in `fault_injection`."""

from pathlib import Path

from benchmarks.fault_injection import make_detuned_parameters, write_faulty_episode
from pitchsense.cli.console import print_interval_table, show_progress_bar
from pitchsense.cli.tune import run_learn_filter, run_tune
from pitchsense.common.scratch import make_scratch_directory
from pitchsense.config.robot import read_parameters
from pitchsense.tools.tuning.comparison import create_experiment
from pitchsense.tools.tuning.confidence_intervals import compute_interval_table
from pitchsense.tools.tuning.parameter_writer import write_parameters
from pitchsense.tools.tuning.variants import Variant


def run_tuning_recovery(episode: Path, held_out_episode: Path, minutes: float, seed: int) -> None:
    """Tune from detuned noise parameters, and print a comparison of the result with the default parameters."""
    with make_scratch_directory() as directory:
        detuned_file, tuned_file = directory / "detuned.yaml", directory / "tuned.yaml"
        write_parameters(detuned_file, make_detuned_parameters(episode, seed), None, "Deliberately detuned.")
        run_tune([episode], [held_out_episode], tuned_file, params=detuned_file, minutes=minutes)
        variants = {"default": Variant(), "tuned": Variant(parameters=read_parameters(tuned_file))}
    experiment = create_experiment(parameter_file=None, cost_file=None, seed=0, worker_count=None)
    with show_progress_bar() as report_progress:
        costs_by_variant = experiment.compare_variants([held_out_episode], variants, report_progress)
    print_interval_table(compute_interval_table(costs_by_variant))


def run_filter_recovery(episode: Path, held_out_episode: Path, seed: int) -> None:
    """Learn a filter on a faulty copy of `episode`, and print its effect on a faulty copy of `held_out_episode`."""
    with make_scratch_directory() as directory:
        training_copy, held_out_copy = directory / "training", directory / "held_out"
        write_faulty_episode(episode, training_copy, seed)
        write_faulty_episode(held_out_episode, held_out_copy, seed + 1)
        run_learn_filter([training_copy], [held_out_copy], directory / "filter.yaml")
