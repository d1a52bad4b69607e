"""The commands that measure accuracy."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.options import EpisodePath, PosedDataset
from pitchsense.cli.console import measure_and_print, print_table
from pitchsense.cli.options import Backgrounds, Effort, ModelName, Seed
from pitchsense.common.errors import InputError

app = typer.Typer()

MarkedDataset = Annotated[Path, typer.Argument(help="A directory with labels.json and images.")]
HeldOutEpisode = Annotated[Path, typer.Argument(help="Another episode of the same platform, for evaluation.")]
TrialCount = Annotated[int, typer.Option(min=1, max=10_000, help="Number of trials, each with its own seed.")]


@app.command("ball-folds")
def run_ball_folds(
    sets: Annotated[list[Path], typer.Argument(help="The datasets to cross-validate on.")],
    additional_sets: Annotated[
        list[Path] | None, typer.Option("--also", metavar="SET", help="A dataset that every fold trains on.")
    ] = None,
    backgrounds: Backgrounds = None,
    folds: Annotated[int, typer.Option(min=2, help="Number of folds. Each is a group of venues.")] = 4,
    effort: Effort = 1.0,
) -> None:
    """Cross-validate the ball detector by holding out whole venues."""
    from benchmarks.ball_accuracy import cross_validate_detector, read_venue_images
    from pitchsense.io.datasets.loader import read_background_images, read_labelled_images

    images = {venue: images for path in sets for venue, images in read_venue_images(path).items()}
    additional_images = [image for path in additional_sets or [] for image in read_labelled_images(path, "ball")]
    background_images = [image for path in backgrounds or [] for image in read_background_images(path, "ball")]
    measure_and_print(cross_validate_detector, images, additional_images, background_images, folds, effort)


@app.command("ball-paper")
def run_ball_paper(
    examples: Annotated[Path, typer.Argument(help="A labelled dataset to train and test the paper's detector on.")],
    sequence: Annotated[Path, typer.Argument(help="A labelled dataset of consecutive frames to track.")],
    model: ModelName = "default",
) -> None:
    """Reproduce the paper's experiments with its tracker and the default one, and run both on rendered kicks."""
    from benchmarks.ball_accuracy import reproduce_paper_experiments
    from pitchsense.io.datasets.loader import read_labelled_images
    from pitchsense.vision.ball.model import load_ball_model

    example_images, sequence_images = read_labelled_images(examples, "ball"), read_labelled_images(sequence, "ball")
    measure_and_print(reproduce_paper_experiments, example_images, sequence_images, load_ball_model(model))


@app.command("field-lines")
def run_field_lines(labelled: MarkedDataset) -> None:
    """Measure the recall of `detect` on labelled lines, in unchanged, mirrored, darkened and greyscale images."""
    from benchmarks.line_accuracy import measure_line_accuracy
    from pitchsense.api import Detector
    from pitchsense.io.datasets.markings import read_markings

    images = read_markings(labelled)
    if not any(len(image.lines) for image in images):
        raise InputError(labelled, "has no labels with endpoints")
    print_table(measure_line_accuracy(images, Detector("line")))


@app.command("field-masks")
def run_field_masks(
    labelled: Annotated[
        Path, typer.Argument(help="A COCO dataset whose images have a `mask`: 0 background, 127 line, 255 field.")
    ],
    model: ModelName = "default",
) -> None:
    """Measure the IoU of the field boundary and of the lines with segmentation masks, and list the worst images."""
    from benchmarks.mask_accuracy import measure_mask_accuracy

    measure_and_print(measure_mask_accuracy, labelled, model)


@app.command("field-landmarks")
def run_field_landmarks(
    labelled: MarkedDataset,
    recording: Annotated[str | None, typer.Option(help="Use only the images of this recording.")] = None,
    model: ModelName = "default",
    threshold: Annotated[
        float | None, typer.Option(min=0.01, max=1, help="Minimum score. Default: field_detector.landmark_threshold.")
    ] = None,
) -> None:
    """Measure the recall and precision of junctions, marks and goalpost feet."""
    from pitchsense.io.datasets.markings import read_markings
    from pitchsense.tools.training.scene.evaluation import evaluate_landmarks
    from pitchsense.vision.scene.model import load_scene_model

    images = [image for image in read_markings(labelled) if recording in (None, image.recording)]
    if not any(image.names for image in images):
        raise InputError(labelled, "has no landmark labels" + (f" in the recording {recording}" if recording else ""))
    print_table(evaluate_landmarks(load_scene_model(model), images, threshold))


@app.command("scene-folds")
def run_scene_folds(
    sets: Annotated[list[Path], typer.Argument(help="The training datasets, as for `train`.")],
    folds: Annotated[list[str], typer.Option("--fold", help="Comma-separated venues to hold out. Repeatable.")],
    backgrounds: Backgrounds = None,
    effort: Effort = 1.0,
) -> None:
    """Cross-validate robot detection by venue."""
    from benchmarks.scene_accuracy import cross_validate_by_venue

    measure_and_print(cross_validate_by_venue, sets, backgrounds or [], folds, effort)


@app.command("truth")
def run_truth(
    matches: Annotated[int, typer.Option(min=1, max=100, help="Number of matches, each with another camera.")] = 3,
    seconds: Annotated[float, typer.Option(min=5, max=600, help="Duration of each match.")] = 20,
    width: Annotated[int, typer.Option(min=960, max=3840, help="Width of the video in pixels.")] = 1920,
    seed: Seed = 0,
) -> None:
    """Measure the errors (cm) of the ground truth that `truth` extracts from rendered overhead video."""
    from benchmarks.overhead_accuracy import measure_overhead_accuracy

    measure_and_print(measure_overhead_accuracy, range(seed, seed + matches), seconds, width)


@app.command("robots")
def run_robots(
    model: ModelName = "default",
    frames: Annotated[int, typer.Option(min=1, max=2000, help="Number of rendered frames in each scenario.")] = 300,
    seed: Seed = 0,
) -> None:
    """Measure the robot detector's accuracy and speed on rendered frames, on one thread."""
    from benchmarks.robot_accuracy import measure_robot_detector

    measure_and_print(measure_robot_detector, model, frames, seed)


@app.command("ground-honesty")
def run_covariance_consistency(
    matches: Annotated[int, typer.Option(min=1, max=100, help="Number of matches to render.")] = 4,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="Duration of each match.")] = 15,
    seed: Seed = 0,
) -> None:
    """Measure how often a percept's 95% ellipse contains the true position, on rendered frames with camera jitter."""
    from benchmarks.covariance_consistency import measure_covariance_consistency

    measure_and_print(measure_covariance_consistency, range(seed, seed + matches), seconds)


@app.command("mount-renders")
def run_mount_renders(
    runs: Annotated[int, typer.Option(min=1, max=100, help="Number of runs, each with another mount and venue.")] = 6,
    seed: Seed = 0,
) -> None:
    """Measure how accurately `calibrate camera` recovers errors of up to 5 degrees and 5 cm, on rendered frames."""
    from benchmarks.mount_accuracy import measure_rendered_mount_errors

    measure_and_print(measure_rendered_mount_errors, range(seed, seed + runs))


@app.command("mount-lines")
def run_mount_lines(labelled: PosedDataset) -> None:
    """Measure the skew of labelled lines on a Standard Platform field, before and after `calibrate camera`."""
    from benchmarks.mount_accuracy import measure_labelled_line_skew

    print_table(measure_labelled_line_skew(labelled))


@app.command("localizers")
def run_localizers(episodes: Annotated[list[Path], typer.Argument(help="Episodes with ground truth.")]) -> None:
    """Compare the Kalman filter alone, the particle filter alone, and both together."""
    from benchmarks.localization import compare_localization_modes

    measure_and_print(compare_localization_modes, episodes)


@app.command("carrying")
def run_kidnapping(trials: TrialCount = 100) -> None:
    """Measure how long a simulated robot takes to relocalize after it is moved to a random pose."""
    from benchmarks.localization import measure_relocalization

    measure_and_print(measure_relocalization, trials)


@app.command("crossings")
def run_crossings(trials: TrialCount = 100) -> None:
    """Count id switches among simulated opponents whose paths cross, with one hypothesis and with several."""
    from benchmarks.id_switches import measure_id_switches

    measure_and_print(measure_id_switches, trials)


@app.command("gaze")
def run_gaze(trials: TrialCount = 20) -> None:
    """Score simulated matches in which the heads follow World.gaze, and in which they sweep."""
    from benchmarks.gaze import measure_gaze_gospa

    measure_and_print(measure_gaze_gospa, range(trials))


@app.command("ball-search")
def run_ball_search(trials: TrialCount = 20) -> None:
    """Measure the time to find a simulated ball that was moved unseen, by head and body policy."""
    from benchmarks.gaze import measure_search_times

    measure_and_print(measure_search_times, range(trials))


@app.command("shots")
def run_shots(
    trials: TrialCount = 20, link: Annotated[str, typer.Option(help="The value of team.link.")] = "hsl"
) -> None:
    """Predict where simulated shots cross the goal line, and compare with constant-velocity Kalman filters."""
    from benchmarks.shot_prediction import measure_shot_prediction

    measure_and_print(measure_shot_prediction, trials, {"team.link": link})


@app.command("world-model")
def run_world_model(
    trials: TrialCount = 20,
    link: Annotated[str, typer.Option(help="The value of team.link.")] = "hsl",
    team_size: Annotated[int, typer.Option(min=3, max=20, help="Robots that share the packet budget.")] = 3,
) -> None:
    """Measure the agreement on who is first to the ball, and the world model's covariances, in simulated matches."""
    from benchmarks.world_model import measure_world_model

    measure_and_print(measure_world_model, trials, {"team.link": link, "team.size": team_size})


@app.command("tuning")
def run_tuning(
    episode: EpisodePath,
    held_out: HeldOutEpisode,
    minutes: Annotated[float, typer.Option(help="Search budget, as CPU time of each worker.")] = 10,
    seed: Seed = 0,
) -> None:
    """Run `tune` from noise terms that are wrong by a factor of five, and compare the result with the defaults."""
    from benchmarks.tuning_recovery import run_tuning_recovery

    run_tuning_recovery(episode, held_out, minutes, seed)


@app.command("filtering")
def run_filtering(episode: EpisodePath, held_out: HeldOutEpisode, seed: Seed = 0) -> None:
    """Run `learn-filter` on copies of two episodes, with faults injected into fast turns and distant detections."""
    from benchmarks.tuning_recovery import run_filter_recovery

    run_filter_recovery(episode, held_out, seed)


@app.command("doctor-faults")
def run_doctor_faults(
    recordings: Annotated[
        list[Path] | None, typer.Argument(help="Directories with bag/ and params.yaml. Default: simulated robots.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=100, help="Number of clips, of each recording.")] = 3,
    seconds: Annotated[float, typer.Option(min=2, max=60, help="Duration of a clip.")] = 6,
    fault_names: Annotated[list[str] | None, typer.Option("--fault", help="A row to measure. Default: all.")] = None,
) -> None:
    """Inject one fault at a time into clips, and count how often `doctor` names it, and it alone."""
    from benchmarks.doctor_faults import FAULTS, iter_recorded_clips, iter_simulated_clips, measure_doctor_outcomes

    if unknown_names := set(fault_names or ()) - FAULTS.keys():
        raise InputError(f"--fault {min(unknown_names)}", f"is not one of: {'; '.join(FAULTS)}")
    clips = [clip for directory in recordings or () for clip in iter_recorded_clips(directory, trials, seconds)]
    clips = clips or list(iter_simulated_clips(range(trials), duration_s=seconds))
    measure_and_print(measure_doctor_outcomes, clips, fault_names or list(FAULTS))
