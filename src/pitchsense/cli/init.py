"""The init command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pitchsense.cli.console import print_warning
from pitchsense.cli.doctor import take_topic_snapshot
from pitchsense.cli.options import InspectedBag, OutputParameterFile, Topics
from pitchsense.common.errors import InputError, translate_errors

# The prefixes of the parameters that --key-from copies from a teammate's file, besides those that a league sets.
_TEAM_PREFIXES = (
    "team.",
    "game.",
    "network.",
    "field_detector.people.model",
    "vision.class_map",
)
_SNAPSHOT_DURATION_S = 1.0
_KEY_BYTE_COUNT = 24
_FILE_COMMENT = """\
# `sensors` and `odometry` are conservative until `pitchsense calibrate robot` has estimated yours.
# If none of the robot's own programs listens to the referee, add `game_controller: {socket: bind}`.
"""


def run_init(
    out: OutputParameterFile = Path("robot.yaml"),
    bag: InspectedBag = None,
    robot: Annotated[
        str | None, typer.Option(help="Vendor whose own topics the robot publishes: booster, or a description's path.")
    ] = None,
    vendor_config: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="The vendor's configuration, such as vision.yaml. Repeatable; the last wins."
        ),
    ] = None,
    league: Annotated[str | None, typer.Option(help="spl, hsl-small, hsl-middle, hsl-large, msl or lab.")] = None,
    field: Annotated[
        str | None, typer.Option(help="Name of a bundled field, or path of a field file. Default: the league's.")
    ] = None,
    team_size: Annotated[
        int | None, typer.Option(min=1, max=20, help="Number of robots in the team. Default: the league's maximum.")
    ] = None,
    team: Annotated[int | None, typer.Option(min=0, max=255, help="Team number.")] = None,
    player: Annotated[int | None, typer.Option(min=1, max=255, help="Player number of this robot.")] = None,
    address: Annotated[str | None, typer.Option(help="Broadcast address of the team network.")] = None,
    key_from: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A teammate's parameter file, to copy the team's key and settings from."),
    ] = None,
    topics: Topics = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file, unless it is an input.")] = False,
) -> None:
    """Discover this robot's camera, odometry and coordinate frames, and write its parameter file."""
    import secrets

    from pitchsense.config.robot import make_config
    from pitchsense.config.vendors import list_vendors, load_vendor_parameters
    from pitchsense.io.bags.topic_discovery import BagOptions
    from pitchsense.tools.diagnostics.discovery import discover_parameters

    if out.exists() and not force and not (sys.stdin.isatty() and typer.confirm(f"Overwrite {out}?")):
        raise InputError(out, "exists already: pass --force to overwrite it, or another --out")
    if vendor_config and not robot:
        raise InputError("--robot", f"is needed for --vendor-config: one of {', '.join(list_vendors())}, or a path")
    vendor_values = load_vendor_parameters(robot, vendor_config or ()) if robot else {}
    values = _read_team_values(key_from) if key_from else {}
    if league or not values:
        values = _apply_league(values, league, field)
    elif field:
        values["game.field"] = _resolve_field(field)
    if team_size:
        values["team.size"] = team_size
    values = _resolve_team_values(values, team, player, address)
    snapshot = take_topic_snapshot(bag, _SNAPSHOT_DURATION_S, None, vendor_values.get("vendor", ""))
    discovered_values, warnings = discover_parameters(snapshot, BagOptions(tuple(topics or ())), vendor_values)
    values |= discovered_values
    is_key_new = "team.key" not in values
    values.setdefault("team.key", secrets.token_urlsafe(_KEY_BYTE_COUNT))
    make_config(values, "init")  # Raises InputError if a value is invalid.
    _write_parameter_file(out, values)
    for name, value in values.items():
        print(f"  {name}: {'(secret)' if name == 'team.key' else value}")
    if "network.address" not in values:
        warnings.append("team packets stay on this machine until network.address is the team's broadcast address")
    for warning in warnings:
        print_warning(warning)
    key_advice = f" It has a new team key: run init on the other robots with --key-from {out.name}"
    print(f"Wrote {out}.{key_advice if is_key_new else ''}")
    print(f"Next: pitchsense doctor {out}, then pitchsense launch robot.launch.xml params:={out} composed:=true")


def _read_team_values(path: Path) -> dict[str, Any]:
    from pitchsense.config.robot import read_parameters
    from pitchsense.tools.diagnostics.league_presets import LEAGUE_PARAMETER_NAMES

    values = {
        name: value
        for name, value in read_parameters(path).items()
        if name.startswith(_TEAM_PREFIXES) or name in LEAGUE_PARAMETER_NAMES
    }
    if not values.get("team.key"):
        raise InputError(path, "has no team.key to import")
    return values


def _apply_league(imported_values: dict[str, Any], league_name: str | None, field: str | None) -> dict[str, Any]:
    """Return `imported_values` with this league's parameters instead of any other's. Prompt for what is None."""
    from pitchsense.tools.diagnostics.league_presets import LEAGUE_PARAMETER_NAMES, LEAGUES

    league_names = ", ".join(LEAGUES)
    league_name = (league_name or _prompt_for_option("--league", f"league ({league_names})", str)).strip().lower()
    if not (league := LEAGUES.get(league_name)):
        raise InputError(f"--league {league_name}", f"is not one of {league_names}")
    if not field:
        field = league.field_names[0]
        choices = f"{', '.join(league.field_names)}, or a field file"
        if sys.stdin.isatty():
            field = typer.prompt(f"field ({choices})", default=field)
        elif len(league.field_names) > 1:
            print_warning(f"the field is assumed to be {field}; choose with --field: {choices}")
    field = _resolve_field(field)
    if (variant := f"{field}-{league_name.removeprefix('hsl-')}") in league.field_names:
        print_warning(f"{field} has a smaller division's goals; for those of {league_name}, use --field {variant}")
    values = {name: value for name, value in imported_values.items() if name not in LEAGUE_PARAMETER_NAMES}
    sizes = dict.fromkeys(("team.size", "game.max_opponents"), league.team_size)
    return values | league.parameters | sizes | {"game.field": field}


def _resolve_field(field: str) -> str:
    """Return the bundled name or the absolute path of `field`. Raises InputError if it cannot be loaded."""
    from pitchsense.common.resources import is_bundled_name
    from pitchsense.geometry.field_model import load_field

    load_field(field := field.strip())
    return str(Path(field).absolute()) if Path(field).is_file() and not is_bundled_name(field) else field.lower()


def _resolve_team_values(
    imported_values: dict[str, Any], team: int | None, player: int | None, address: str | None
) -> dict[str, Any]:
    """Return `imported_values` overridden by the options. Prompt for each required value that neither has."""
    from ipaddress import IPv4Address

    values = dict(imported_values)
    if team is not None or "team.id" not in values:
        values["team.id"] = _prompt_for_option("--team", "team number", int) if team is None else team
    values["team.player"] = player or _prompt_for_option("--player", "player number", int)
    if values["team.player"] == imported_values.get("team.player"):
        raise InputError(f"--player {values['team.player']}", "is already the player number in the --key-from file")
    if address:
        with translate_errors(f"--address {address}"):
            values["network.address"] = str(IPv4Address(address))
    return values


def _prompt_for_option[T](option: str, prompt: str, value_type: type[T]) -> T:
    if not sys.stdin.isatty():
        raise InputError(option, f"is needed: {prompt}")
    value: T = typer.prompt(prompt, type=value_type)
    return value


def _write_parameter_file(path: Path, values: dict[str, Any]) -> None:
    from pitchsense.common.atomic_write import write_file_atomically
    from pitchsense.config.parameter_file import make_paths_relative
    from pitchsense.config.robot import format_parameter_file
    from pitchsense.tools.diagnostics.league_presets import UNCALIBRATED_PARAMETERS

    if values.get("platform", "generic") != "generic":
        values = values | {name: value for name, value in UNCALIBRATED_PARAMETERS.items() if name not in values}
    text = format_parameter_file(make_paths_relative(values, path.parent))
    with write_file_atomically(path) as temporary_path:
        temporary_path.touch(0o600)  # The file contains the team's key.
        temporary_path.write_text(_FILE_COMMENT + text, "utf-8")
