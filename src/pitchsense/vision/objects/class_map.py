"""The map from the class names of a user's detector to pitchsense's categories."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import pydantic

type Role = Literal["ball", "robot", "person", "landmark"]  # What a model is selected for.

IGNORED_CATEGORY = "ignore"
CATEGORIES_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "ball": ("ball",),
    "robot": ("robot",),
    "person": ("person",),
    "landmark": ("L", "T", "X", "mark", "post"),
}

_JUNCTION_SUFFIXES = "", "intersection", "junction", "cross", "corner"
_DEFAULT_NAMES = {
    "ball": ("ball", "sports ball", "soccer ball", "football"),
    "robot": ("robot", "humanoid", "opponent", "teammate", "nao", "booster", "k1", "t1", "g1", "op3"),
    "person": ("person", "people", "human", "referee"),
    **{letter: tuple(letter + suffix for suffix in _JUNCTION_SUFFIXES) for letter in "LTX"},
    "mark": ("mark", "penalty mark", "penalty spot", "penalty point", "penalty cross"),
    "post": ("post", "goal post"),
}
_CATEGORIES = {category.casefold(): category for category in (*_DEFAULT_NAMES, IGNORED_CATEGORY)}


def parse_class_entry(entry: str) -> tuple[str, str]:
    """Return the class name and the category of NAME=CATEGORY. Raises ValueError."""
    name, _, category = (part.strip() for part in entry.rpartition("="))
    if not name or category.casefold() not in _CATEGORIES:
        raise ValueError(f"expected NAME=CATEGORY with one of {', '.join(_CATEGORIES.values())}, got {entry!r}")
    return name, _CATEGORIES[category.casefold()]


type ClassEntry = Annotated[str, pydantic.AfterValidator(lambda entry: "=".join(parse_class_entry(entry)))]


class ClassMap:
    """The entries for a category replace its default names. Names match regardless of case and separators."""

    def __init__(self, entries: Sequence[str] = ()) -> None:
        self._entries = dict(map(parse_class_entry, entries))
        self._categories = {
            _normalize_name(name + plural_suffix): category
            for category, names in _DEFAULT_NAMES.items()
            if category not in self._entries.values()
            for name in names
            for plural_suffix in ("", "s", "es")
        } | {_normalize_name(name): category for name, category in self._entries.items()}

    def get_category(self, class_name: str) -> str | None:
        return self._categories.get(_normalize_name(class_name))

    def has_class_for(self, role: Role, class_names: Sequence[str]) -> bool:
        return any(self.get_category(name) in CATEGORIES_BY_ROLE[role] for name in class_names)

    def validate_classes(self, role: Role, class_names: Sequence[str]) -> None:
        """Raise ValueError unless `class_names` has a class for `role`, and each class that the entries give it."""
        listing, normalized_names = ", ".join(class_names), set(map(_normalize_name, class_names))
        for name, category in self._entries.items():
            if category in CATEGORIES_BY_ROLE[role] and _normalize_name(name) not in normalized_names:
                raise ValueError(f"has no class {name}; its classes are {listing}")
        if not self.has_class_for(role, class_names):
            raise ValueError(
                f"has no class that maps to {role}; its classes are {listing}. "
                "Name one with --label or vision.class_map"
            )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
