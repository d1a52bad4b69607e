"""The exceptions for invalid input and failed processes. Any other exception is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

INPUT_ERROR_STATUS = 2  # The exit status of a command or node after an InputError.


class InputError(Exception):
    """An invalid file or option, named by `source`. Commands print it and exit with status 2."""

    def __init__(self, source: Path | str, cause: str) -> None:
        super().__init__(source, cause)  # Both, so that it can be pickled from a worker process.

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class InvalidReadingError(ValueError):
    """A message or sensor reading that cannot be used. Nodes drop it, and count it under `key` on /diagnostics."""

    def __init__(self, key: str, message: str) -> None:
        """`key` is a stable snake_case identifier. `message` names the field and its value."""
        super().__init__(key, message)
        self.key, self._message = key, message

    def __str__(self) -> str:
        return self._message


class NodeFailure(Exception):
    """A node or a worker process that a command started has exited or does not respond."""


@contextmanager
def translate_errors(source: Path | str, *library_errors: type[Exception]) -> Iterator[None]:
    """Convert OSError, ValueError, EOFError and `library_errors` in the block to an InputError about `source`."""
    content_errors: tuple[type[Exception], ...] = (ValueError, EOFError, *library_errors)
    try:
        yield
    except OSError as error:
        raise InputError(source, error.strerror or str(error)) from error
    except content_errors as error:
        raise InputError(source, " ".join(str(error).split())) from error
