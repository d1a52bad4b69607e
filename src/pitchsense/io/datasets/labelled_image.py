"""Images with bounding boxes, independent of the format of their data set."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError

BBOX_SIZE = 4  # Left, top, width and height.
# Neither a directory that a format prescribes nor a split, which tools assign frame by frame, identifies a recording.
_GENERIC_DIRECTORY = re.compile(r"images|default|obj_\w+_data|(train|val|valid|validation|test)\d*", re.IGNORECASE)
_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.\w+$", re.IGNORECASE)
_LABEL_STUDIO_PREFIX = re.compile(r"^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)")  # Eight hex digits, unless a date.
_FRAME_NUMBER = re.compile(r"[-_. (]*\d+[-_)]?$")


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    boxes: Float64Array  # (N, 4): left, top, width, height (px), in the image that `read_reduced_image` returns.
    recording: str  # The name of the video or sequence that the image is from.


@dataclass(frozen=True)
class LabelQuery:
    """What to read from a data set."""

    class_names: Sequence[str]
    keep_unannotated: bool = False  # Whether a Label Studio task without any label is used as background.

    def matches_class(self, class_name: str) -> bool:
        return any(is_same_name(class_name, name) for name in self.class_names)


@dataclass
class Dataset:
    class_names: list[str]
    images: list[LabelledImage] = field(default_factory=list)
    # Label Studio exports a task that was never opened exactly like one that was submitted without a label.
    unannotated_count: int = 0
    oversize_errors: list[InputError] = field(default_factory=list)


def is_same_name(first: str, second: str) -> bool:
    """Compare two class names, ignoring letter case and surrounding whitespace."""
    return first.strip().casefold() == second.strip().casefold()


def infer_recording_name(root: Path, image_path: Path) -> str:
    """Return the data set's name, then the image's subdirectory or else its stem without the frame number."""
    stem = _FRAME_NUMBER.sub("", _LABEL_STUDIO_PREFIX.sub("", _ROBOFLOW_SUFFIX.sub("", image_path.stem)))
    directories = [name for name in image_path.relative_to(root).parent.parts if not _GENERIC_DIRECTORY.fullmatch(name)]
    dataset_name = next(name for name in reversed(root.resolve().parts) if not _GENERIC_DIRECTORY.fullmatch(name))
    return Path(dataset_name, *(directories or [stem])).as_posix()
