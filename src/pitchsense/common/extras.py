"""The optional dependencies, and the error for one that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

_EXTRAS_BY_PACKAGE = {
    **dict.fromkeys(("optuna", "plotly", "scipy", "sklearn", "sqlalchemy"), "lab"),
    **dict.fromkeys(("onnxscript", "torch"), "train"),
}


def describe_missing_extra(error: ModuleNotFoundError, subject: str) -> str | None:
    """Return how to install the module that `subject` needs, or None if it belongs to no extra."""
    package = (error.name or "").partition(".")[0]
    if extra := _EXTRAS_BY_PACKAGE.get(package):
        return f"{subject} needs {package}: install the extra `{extra}`, as in `pip install 'pitchsense[{extra}]'`"
    return None


@contextmanager
def explain_missing_extra(subject: str) -> Iterator[None]:
    """Replace the message of a ModuleNotFoundError in the block by that of `describe_missing_extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if message := describe_missing_extra(error, subject):
            raise ModuleNotFoundError(message, name=error.name) from None
        raise
