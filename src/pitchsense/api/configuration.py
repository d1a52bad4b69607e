"""A robot's parameters from the arguments `parameters`, `namespace` and `overrides`."""

from pitchsense.api.arguments import Overrides, PathLike, check_type, parse_overrides, parse_parameter_file
from pitchsense.common.errors import InputError
from pitchsense.config.parameter_file import matches_namespace, read_sections
from pitchsense.config.robot import RobotConfig, make_config, read_parameters


def load_config(parameters: PathLike | None, namespace: str, overrides: Overrides | None) -> RobotConfig:
    """Each value comes from the first of: `overrides`, the file `parameters`, its platform, the defaults."""
    path, values = parse_parameter_file(parameters), parse_overrides(overrides)
    check_type("namespace", namespace, str)
    if path:
        # A misspelt namespace would silently select the common section alone.
        specific_patterns = [pattern for pattern in read_sections(path) if not matches_namespace(pattern, "")]
        if namespace and specific_patterns and not any(matches_namespace(p, namespace) for p in specific_patterns):
            raise InputError(path, f"has no section for the namespace {namespace}, only {', '.join(specific_patterns)}")
        values = read_parameters(path, namespace) | values
    return make_config(values, "overrides" if overrides or not path else path)
