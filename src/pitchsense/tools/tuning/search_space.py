"""The parameters that `tune` searches, and the multiplicative steps of its pattern search."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pitchsense.common.errors import InputError
from pitchsense.common.parameters import flatten_parameters, get_bounds, iter_declarations
from pitchsense.config.migration import reject_renamed_parameters
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.sensor_noise import NO_RANGE_CORRECTION, TOLERANCE_PARAMETERS
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES
from pitchsense.tools.tuning.segments import PERCEPT_NOISE_PARAMETERS, ReplaySegment

NOISE_PATTERNS = ("*_sd", "*_sd_*", "*_var_*", "*.position_diffusion_m2ps")
_TRACKER_PATTERNS = ("ball_filter.*", "opponent_tracker.*")
_TUNABLE_SECTIONS = ("sensors", "odometry", *ESTIMATOR_STAGES)
# The first two kinds are applied when a recording is read, so a replay of segments cannot change them.
_EXCLUDED_PARAMETERS = ("sensors.max_range_m", *NO_RANGE_CORRECTION, *TOLERANCE_PARAMETERS)
_MAX_REDUCTION_FACTOR = 1e4  # Keeps the lower bound positive, as a logarithmic distribution requires.
# Coarse to fine, chosen by hand: each sweep's factor, and the parameters to which it is applied individually.
_SWEEPS = ((4.0, NOISE_PATTERNS), (2.0, NOISE_PATTERNS), (2.0, ("*",)), (1.4, ("*",)))


class Dimension(NamedTuple):
    start: float
    low: float
    high: float
    is_integer: bool

    def scale_value(self, value: float, factor: float) -> float:
        """Return value * factor, rounded to an integer or to three significant digits, and clamped to the bounds."""
        rounded = round(value * factor) if self.is_integer else float(f"{value * factor:.3g}")
        return min(max(rounded, self.low), self.high)


type SearchSpace = dict[str, Dimension]  # By dotted parameter name.


def match_names(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def list_tunable_dimensions(config: RobotConfig) -> SearchSpace:
    """Return the estimators' numeric parameters with a positive value: a multiplicative step cannot change a sign."""
    values, space = flatten_parameters(config.model_dump()), {}
    for name, declaration in iter_declarations(RobotConfig):
        section, _, _ = name.partition(".")
        bounds = get_bounds(declaration)
        if bounds and section in _TUNABLE_SECTIONS and name not in _EXCLUDED_PARAMETERS and values[name] > 0:
            (low, high), is_integer = bounds, declaration.annotation is int
            low = max(low, 1 if is_integer else values[name] / _MAX_REDUCTION_FACTOR)
            space[name] = Dimension(values[name], low, high, is_integer)
    return space


def build_search_space(segments: Sequence[ReplaySegment], patterns: Sequence[str]) -> SearchSpace:
    """Return the dimensions that match `patterns`.

    The default is the noise parameters and the trackers' parameters, except integers: those are counts, and the cost
    does not include the run time that they add.
    """
    space = list_tunable_dimensions(next(iter(segments[0].robots.values())).config)
    if not all(segment.uses_sensor_model for segment in segments):
        space = {name: dimension for name, dimension in space.items() if name not in PERCEPT_NOISE_PARAMETERS}
    names = list(space)
    reject_renamed_parameters(dict.fromkeys(patterns), "--search")
    for pattern in patterns:
        if not match_names(names, [pattern]):
            raise InputError(f"--search {pattern}", "matches no tunable estimator parameter with a positive value")
    if patterns:
        return {name: space[name] for name in match_names(names, patterns)}
    default_names = match_names(names, NOISE_PATTERNS + _TRACKER_PATTERNS)
    return {name: space[name] for name in default_names if not space[name].is_integer}


class SearchStep(NamedTuple):
    """The multiplication of a group of parameters by one factor."""

    sweep_number: int
    title: str
    names: tuple[str, ...]
    factor: float

    def format_key(self, is_reversed: bool = False) -> str:
        """Return the identifier that trials store, of this step or of its inverse."""
        return f"{self.title} x {1 / self.factor if is_reversed else self.factor:.2g} (sweep {self.sweep_number})"

    def apply_to(self, space: SearchSpace, values: Mapping[str, float]) -> dict[str, float]:
        return dict(values) | {name: space[name].scale_value(values[name], self.factor) for name in self.names}


def list_search_steps(space: SearchSpace) -> list[SearchStep]:
    """Return each sweep's steps, up and down: all noise parameters, each section's, then each parameter alone."""
    noise_names, steps = match_names(list(space), NOISE_PATTERNS), []
    for sweep_number, (factor, patterns) in enumerate(_SWEEPS, 1):
        groups = {"all noise": noise_names}
        groups |= {f"{section} noise": match_names(noise_names, [f"{section}.*"]) for section in _TUNABLE_SECTIONS}
        groups |= {name: [name] for name in match_names(list(space), patterns)}
        titles_by_group = {tuple(names): title for title, names in groups.items() if names}  # Without duplicates.
        steps += [
            SearchStep(sweep_number, title, names, step_factor)
            for names, title in titles_by_group.items()
            for step_factor in (factor, 1 / factor)
        ]
    return steps
