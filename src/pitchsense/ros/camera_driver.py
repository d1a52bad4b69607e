"""Publishes the images of a V4L2 device, a video file or an image directory."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError
from pitchsense.config.camera_calibration import read_calibration
from pitchsense.config.cameras import SingleCameraParams
from pitchsense.conversions.messages import CameraInfo, Image
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.io.images import read_frames
from pitchsense.ros.callback_queue import BoundedCallbackQueue
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.encode import encode_camera_info, encode_image
from pitchsense.ros.node import Node
from pitchsense.types.stamped import NS_PER_S

type ImageCallback = Callable[[Any, UInt8Array], None]

_DISCOVERY_DELAY_S = 1.0  # After the first subscriber, the time for the other nodes of a launch to connect.
_SUBSCRIBER_POLL_PERIOD_S = 0.05
_REOPEN_DELAY_S = 1.0
_MAX_CAPTURE_AGE_NS = NS_PER_S // 2


def compute_capture_age_ns(capture_time_ms: float) -> int:
    """Return the time since the exposure, which V4L2 stamps on the monotonic clock a frame or two before it is read.

    Some drivers use another clock. The age is then implausible, and 0 is returned.
    """
    age_ns = time.monotonic_ns() - round(capture_time_ms * 1e6)
    return age_ns if 0 <= age_ns < _MAX_CAPTURE_AGE_NS else 0


def choose_capture_size(params: SingleCameraParams, intrinsics: CameraIntrinsics | None) -> tuple[int, int]:
    """Return the width and height to request from a device.

    For another aspect ratio a device crops its sensor, which invalidates the calibration. So the calibration's size
    replaces a default size of another aspect ratio.
    """
    if intrinsics and not params.model_fields_set & {"width_px", "height_px"}:
        has_same_aspect_ratio = intrinsics.width_px * params.height_px == intrinsics.height_px * params.width_px
        if not has_same_aspect_ratio:
            return intrinsics.width_px, intrinsics.height_px
    return params.width_px, params.height_px


class CameraDriver:
    def __init__(
        self,
        node: Node,
        params: SingleCameraParams,
        diagnostics: DiagnosticsPublisher,
        on_image: ImageCallback | None = None,
    ) -> None:
        """`on_image` passes each image to the stages in this process, bypassing DDS."""
        self._node, self._params, self._on_image = node, params, on_image
        self._warning = ""
        self._source = Path(f"/dev/video{params.source}" if params.source.isdecimal() else params.source)
        is_device = self._source.is_char_device() or self._source.is_relative_to("/dev/v4l")
        is_device |= self._source.match("/dev/video*")  # The device may be unplugged at the moment.
        if not is_device:
            next(read_frames(self._source, self._set_warning))  # Raises InputError at start-up, not in the thread.
        self._intrinsics = read_calibration(Path(params.calibration)) if params.calibration else None
        self._image_publisher = node.create_publisher(Image, params.image_topic, 1)
        self._info_publisher = node.create_publisher(CameraInfo, params.info_topic, 1)
        diagnostics.add_warning_source(lambda: self._warning)
        self._queue = BoundedCallbackQueue(node, 1, self._publish_image, diagnostics)
        images = self._capture_images() if is_device else ((0, image) for image in self._play_images())
        self._queue.start_producer((max(node.get_time_ns() - age_ns, 0), image) for age_ns, image in images)

    def close(self) -> None:
        self._queue.close()

    def _publish_image(self, stamped_image: tuple[int, UInt8Array]) -> None:
        stamp_ns, image = stamped_image
        info = encode_camera_info(stamp_ns, self._params.frame_id, image, self._intrinsics)
        self._info_publisher.publish(info)
        if self._image_publisher.has_subscribers:
            self._image_publisher.publish(encode_image(stamp_ns, self._params.frame_id, image))
        if self._on_image:
            self._on_image(info, image)

    def _set_warning(self, warning: object) -> None:
        """Report `warning` on /diagnostics, and log it if it differs from the current one."""
        if str(warning) != self._warning:
            self._node.log_warning(str(warning))
        self._warning = str(warning)

    def _capture_images(self) -> Iterator[tuple[int, UInt8Array]]:
        """Yield the age (ns) and the pixels of each image. An unplugged device is reopened when it returns."""
        width_px, height_px = choose_capture_size(self._params, self._intrinsics)
        while not self._queue.close_requested.is_set():
            device = cv2.VideoCapture(str(self._source), cv2.CAP_V4L2)
            device.set(cv2.CAP_PROP_FRAME_WIDTH, width_px)
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, height_px)
            device.set(cv2.CAP_PROP_FPS, self._params.rate_hz)
            while True:
                has_image, image = device.read()
                if not has_image:
                    break
                self._warning = ""
                yield compute_capture_age_ns(device.get(cv2.CAP_PROP_POS_MSEC)), image.astype("uint8", copy=False)
            device.release()
            self._set_warning(f"{self._source}: cannot be opened as a V4L2 camera; retrying")
            self._queue.close_requested.wait(_REOPEN_DELAY_S)

    def _play_images(self) -> Iterator[UInt8Array]:
        """Yield a file's or directory's images at `rate_hz`. Playback waits for a consumer, so that none is lost."""
        close_requested = self._queue.close_requested
        while not (self._on_image or self._image_publisher.has_subscribers):
            if close_requested.wait(_SUBSCRIBER_POLL_PERIOD_S):
                return
        next_image_s = time.monotonic() + _DISCOVERY_DELAY_S
        try:
            while True:
                for _, image in read_frames(self._source, self._set_warning):
                    close_requested.wait(next_image_s - time.monotonic())
                    next_image_s = max(next_image_s + 1 / self._params.rate_hz, time.monotonic())
                    yield image
                if not self._params.loop:
                    self._set_warning(f"{self._source}: playback has ended")
                    return
        except InputError as error:
            self._set_warning(error)
