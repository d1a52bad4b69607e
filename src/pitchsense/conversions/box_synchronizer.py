"""Joins one camera's images with the boxes that a user's detector publishes for them, later and not for every image."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.boxes import StampedBoxes, scale_boxes_to_image
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S

type DropCallback = Callable[[InvalidReadingError], None]  # Counts an input that is dropped after it was accepted.

_STAMP_TOLERANCE_NS = 2000  # A stamp that was converted to seconds or microseconds and back still matches.
# All chosen by hand.
_SILENCE_TIMEOUT_NS = NS_PER_S
_MAX_QUEUE_LENGTH = 32
_MAX_RELEASED_STAMPS = 128


class BoxSynchronizer:
    """Releases every image once and in order, with its boxes or without.

    An image waits until its boxes or those of a later image arrive, or for `timeout_s`. After _SILENCE_TIMEOUT_NS
    without boxes, images do not wait until boxes arrive again. There is no clock: time is that of the images' stamps.
    """

    def __init__(self, topic: str, timeout_s: float, on_dropped: DropCallback) -> None:
        self.topic, self._timeout_ns, self._on_dropped = topic, round(timeout_s * NS_PER_S), on_dropped
        self._images: deque[CameraImage] = deque()
        self._boxes: deque[StampedBoxes] = deque()
        self._released: deque[tuple[int, bool]] = deque(maxlen=_MAX_RELEASED_STAMPS)  # Stamp, and whether it had boxes.
        self._newest_image_ns: int | None = None
        self._silence_ns = 0

    @property
    def is_silent(self) -> bool:
        return self._silence_ns > _SILENCE_TIMEOUT_NS

    def add_image(self, image: CameraImage) -> list[CameraImage]:
        """Return the images that are released."""
        if self._newest_image_ns is not None:  # The limit keeps a pause of the camera from counting as silence.
            self._silence_ns += min(abs(image.stamp_ns - self._newest_image_ns), self._timeout_ns)
        self._newest_image_ns = image.stamp_ns
        self._images.append(image)
        return self.release_images()

    def add_boxes(self, boxes: StampedBoxes) -> list[CameraImage]:
        """Return the images that are released."""
        self._silence_ns = 0
        for _ in range(boxes.empty_count):
            self._report_drop("empty_box", "a box must have a class, and a positive width and height")
        had_boxes = next((flag for stamp_ns, flag in self._released if _is_match(stamp_ns, boxes.stamp_ns)), None)
        if had_boxes is None:
            self._boxes.append(boxes)
        elif had_boxes:
            self._report_drop("boxes_duplicate_stamp", "all boxes of an image must be in one message")
        else:
            age_ns = (self._newest_image_ns or 0) - boxes.stamp_ns
            cause = f"boxes_timeout_s is {self._timeout_ns / NS_PER_S:g}"
            if age_ns < self._timeout_ns:
                cause = "images do not wait while the topic is silent, nor once a later image has its boxes"
            self._report_drop("boxes_too_late", f"boxes arrived {age_ns / NS_PER_S:.2f} s after their image; {cause}")
        self._drop_oldest_boxes(len(self._boxes) - _MAX_QUEUE_LENGTH)
        return self.release_images()

    def release_images(self, is_end_of_input: bool = False) -> list[CameraImage]:
        """With `is_end_of_input`, nothing waits, and the boxes that remain are counted."""
        released = []
        while self._images:
            image = self._images[0]
            boxes = self._pop_boxes(image.stamp_ns)
            if not (boxes or is_end_of_input) and self._should_wait(image):
                break
            self._images.popleft()
            self._released.append((image.stamp_ns, boxes is not None))
            released.append(self._attach_boxes(image, boxes) if boxes else image)
        if is_end_of_input:
            self._drop_oldest_boxes(len(self._boxes))
        return released

    def _pop_boxes(self, stamp_ns: int) -> StampedBoxes | None:
        """Boxes that arrived before the match, or that are older than `stamp_ns`, have no image and are dropped."""
        for index, boxes in enumerate(self._boxes):
            if _is_match(boxes.stamp_ns, stamp_ns):
                self._drop_oldest_boxes(index)
                return self._boxes.popleft()
        while self._boxes and self._boxes[0].stamp_ns < stamp_ns:
            self._drop_oldest_boxes(1)
        return None

    def _should_wait(self, image: CameraImage) -> bool:
        is_skipped = self._boxes and 0 < self._boxes[-1].stamp_ns - image.stamp_ns < _SILENCE_TIMEOUT_NS
        return (
            not (is_skipped or self.is_silent)
            and 0 <= self._images[-1].stamp_ns - image.stamp_ns < self._timeout_ns
            and len(self._images) < _MAX_QUEUE_LENGTH
        )

    def _attach_boxes(self, image: CameraImage, boxes: StampedBoxes) -> CameraImage:
        height_px, width_px = image.image.shape[:2]
        try:
            return replace(image, external_boxes=scale_boxes_to_image(boxes, width_px, height_px))
        except InvalidReadingError as error:
            self._report_drop(error.key, str(error))
            return image

    def _drop_oldest_boxes(self, count: int) -> None:
        for _ in range(count):
            stamp_s = self._boxes.popleft().stamp_ns / NS_PER_S
            self._report_drop(
                "boxes_without_image", f"no image was received with the stamp {stamp_s:.6f}; copy the image's header"
            )

    def _report_drop(self, key: str, message: str) -> None:
        self._on_dropped(InvalidReadingError(key, f"{self.topic}: {message}"))


def _is_match(first_ns: int, second_ns: int) -> bool:
    return abs(first_ns - second_ns) <= _STAMP_TOLERANCE_NS
