"""Lookup of the bundled fields, platforms and models, and of the input files in a user's directory."""

from functools import cache
from pathlib import Path

from pitchsense.common.errors import InputError, translate_errors


@cache
def get_share_directory() -> Path:
    """Return the directory with launch/, config/, models/ and msg/: a checkout's root, or share/pitchsense."""
    for parent in Path(__file__).parents:
        for directory in (parent / "share" / "pitchsense", parent):
            if (directory / "package.xml").is_file() and (directory / "models").is_dir():
                return directory
    raise InputError(Path(__file__).parents[1], "pitchsense is installed without its share/pitchsense directory")


def find_resource(name: str, subdirectory: str, suffix: str) -> Path:
    """Return the bundled file `subdirectory`/`name``suffix` if there is one, otherwise the file at the path `name`."""
    directory = get_share_directory() / subdirectory
    bundled = {
        path.relative_to(directory).as_posix().removesuffix(suffix): path for path in directory.glob(f"*{suffix}")
    }
    if name in bundled:
        return bundled[name]
    if Path(name).exists():
        return Path(name)
    if name.lower() in bundled:  # League names are usually written in upper case.
        return bundled[name.lower()]
    raise InputError(name, f"no such file, and not one of the bundled {', '.join(sorted(bundled))}")


def is_bundled_name(name: str) -> bool:
    """Return whether `name` is that of a bundled field, platform, vendor or set of models."""
    subdirectories = "config/fields", "config/platforms", "config/vendors", "models"
    directories = (get_share_directory() / each for each in subdirectories)
    return any(path.stem == name for directory in directories for path in directory.iterdir())


def list_visible_entries(directory: Path) -> list[Path]:
    """Return the entries in name order, without hidden ones: macOS adds a `._NAME` for each file that it copies."""
    with translate_errors(directory):
        return sorted(path for path in directory.iterdir() if not path.name.startswith("."))
