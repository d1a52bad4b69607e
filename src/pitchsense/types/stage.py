"""The base class of the pipeline's stages."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

from pitchsense.common.errors import InvalidReadingError

FAULT_PREFIX = "fault."  # Of a fault's key on /diagnostics.


class Diagnostics(NamedTuple):
    """A stage's current status. The keys of both are stable identifiers."""

    estimates: dict[str, float]
    faults: dict[str, str]  # A description of each active fault, with its remedy as a second sentence.


class Stage:
    """Takes values and returns values. It uses neither ROS nor a clock, and any random generator is passed to it."""

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()  # The number of invalid readings, by a stable snake_case key.
        self.drop_details: dict[str, str] = {}  # For each key, the message of its first InvalidReadingError, if any.

    def count_dropped(self, key: str, details: str) -> None:
        self.dropped[key] += 1
        self.drop_details.setdefault(key, details)

    def get_diagnostics(self) -> Diagnostics:
        return Diagnostics({}, {})


def count_invalid_readings[S: Stage, V, R](handler: Callable[[S, V], R]) -> Callable[[S, V], R | None]:
    """Decorate a handler so that an InvalidReadingError is counted in `Stage.dropped`, and the call returns None."""

    @wraps(handler)
    def call_handler(stage: S, value: V) -> R | None:
        try:
            return handler(stage, value)
        except InvalidReadingError as error:
            stage.count_dropped(error.key, str(error))
            return None

    return call_handler
