"""Combines images, calibrations, transforms and a user's pixel boxes into CameraImage values."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.cameras import CameraParams, SingleCameraParams
from pitchsense.conversions.box_synchronizer import BoxSynchronizer, DropCallback
from pitchsense.conversions.boxes import decode_boxes
from pitchsense.conversions.camera_info import is_rectified
from pitchsense.conversions.ground_frame import GroundFrame
from pitchsense.conversions.image_stream import ImageStream, StampedImage
from pitchsense.conversions.intrinsics_source import IntrinsicsSource
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.rotations import get_translation
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.geometry.transform_history import MAX_SAMPLE_INTERVAL_NS, MissingTransformError, TransformHistory
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S

# Chosen by hand.
_MAX_PENDING_IMAGES = 40
_HEAD_POSE_TOLERANCE_NS = NS_PER_S // 200  # Below the error of a stamp that is taken on arrival.
_MAX_ACCURATE_PERIOD_NS = NS_PER_S // 4  # Of a joint's transform, which is interpolated linearly.


class CameraImageAssembler:
    """The feeds of all of a robot's cameras. No method blocks."""

    def __init__(self, ground_frame: GroundFrame, cameras: CameraParams, on_dropped: DropCallback) -> None:
        self.feeds: list[CameraFeed] = []
        for camera in cameras.by_section.values():
            self.feeds.append(CameraFeed(camera, ground_frame, self.feeds, on_dropped))
        self._topics_with_frame_ids: set[str] = set()  # The topics of boxes that have named one of their cameras.

    def pop_ready_images(self, can_wait: bool = True) -> list[CameraImage]:
        """Return the images of all feeds that no longer wait for a camera pose, in time order."""
        images = (image for feed in self.feeds for image in feed.pop_ready_images(can_wait))
        return sorted(images, key=lambda image: image.stamp_ns)

    def group_feeds_by_boxes_topic(self, resolve_topic: Callable[[str], str]) -> dict[str, list[CameraFeed]]:
        """Return the feeds that have a `boxes_topic`, by its resolved name. Several cameras may share one."""
        groups: dict[str, list[CameraFeed]] = {}
        for feed in self.feeds:
            if feed.box_synchronizer:
                feed.box_synchronizer.topic = topic = resolve_topic(feed.params.boxes_topic)
                groups.setdefault(topic, []).append(feed)
        return groups

    def on_boxes(self, topic: str, feeds: list[CameraFeed], message: Any) -> list[CameraImage]:
        """Add a message of the `topic` of `feeds`, and return the images that it releases. Raises InvalidReadingError.

        The frame id selects the camera. A topic of one camera may use any, unless it also has boxes of other cameras.
        """
        boxes = decode_boxes(message)
        if matches := [feed for feed in feeds if feed.has_frame_id(boxes.frame_id)]:
            self._topics_with_frame_ids.add(topic)
        elif len(feeds) == 1:
            is_of_other_camera = any(feed.has_frame_id(boxes.frame_id) for feed in self.feeds)
            if not (is_of_other_camera or (boxes.frame_id and topic in self._topics_with_frame_ids)):
                matches = feeds
        if len(matches) != 1 or not (synchronizer := matches[0].box_synchronizer):
            frame_ids = [feed.header_frame_id or feed.configured_frame_id for feed in feeds]
            raise InvalidReadingError(
                "boxes_unknown_camera",
                f"{topic}: header.frame_id must identify one of the cameras {frame_ids}, got {boxes.frame_id[:100]!r}",
            )
        return synchronizer.add_boxes(boxes)


class CameraFeed:
    """Combines one camera's messages. `on_stamped_image` and `on_pixels` raise InvalidReadingError.

    An image whose calibration or camera pose is missing is released without geometry, and `warning` gives the reason.
    """

    def __init__(
        self,
        params: SingleCameraParams,
        ground_frame: GroundFrame,
        all_feeds: list[CameraFeed],
        on_dropped: DropCallback,
    ) -> None:
        """`all_feeds` has those of the preceding cameras. This one and the following ones are appended to it later."""
        self.params, self._ground_frame = params, ground_frame
        self._all_feeds, self._preceding_feeds = all_feeds, tuple(all_feeds)
        self._intrinsics = IntrinsicsSource(params)
        self._pending_images: deque[CameraImage] = deque()
        self.head_poses = TransformHistory(f"the pose on {params.pose_topic}", _HEAD_POSE_TOLERANCE_NS)
        self.encoding = ""  # Of the last image.
        self.stream = ImageStream()
        self.box_synchronizer = (
            BoxSynchronizer(params.boxes_topic, params.boxes_timeout_s, on_dropped) if params.boxes_topic else None
        )
        self.configured_frame_id = params.frame_id or params.name
        self.header_frame_id = ""  # Of the last image.
        self.frame_id = ""  # By which the stages identify the camera.
        self.warning = ""
        self.topic = params.image_topic  # The subscriber replaces it with the name after remapping.

    @property
    def has_used_base_height(self) -> bool:
        """Whether the last image's pose came from /tf. A mount is commonly measured from the ground."""
        return bool(self.frame_id) and not self.warning and self.params.mount_xyz_m is None

    def has_frame_id(self, frame_id: str) -> bool:
        return bool(frame_id) and frame_id in (self.header_frame_id, self.frame_id or self.configured_frame_id)

    def on_camera_info(self, info: Any) -> None:
        self._intrinsics.add_camera_info(info, is_rectified(self.topic))

    def on_stamped_image(self, image: StampedImage) -> list[CameraImage]:
        self.encoding = image.encoding
        return self.on_pixels(image.stamp_ns, image.frame_id, image.load_pixels())

    def on_pixels(self, stamp_ns: int, frame_id: str, pixels: UInt8Array) -> list[CameraImage]:
        self.header_frame_id = frame_id.lstrip("/")
        for feed in self._all_feeds:  # A fixed camera may have to give up its frame id to this one.
            feed.frame_id = feed.select_frame_id() if feed.frame_id or feed is self else ""
        for other in self._preceding_feeds:
            if other.frame_id == self.frame_id:
                raise InvalidReadingError(
                    "duplicate_camera_frame_id",
                    f"{self.topic} has the same frame_id as {other.topic}: {self.frame_id[:100]}",
                )
        self._pending_images.append(CameraImage(stamp_ns, self.frame_id, pixels))
        return list(self.pop_ready_images())

    def select_frame_id(self) -> str:
        """Return the last image's frame id, which the percepts of a user's detector have too.

        A fixed camera needs no transform, so it has `configured_frame_id` instead if that of its images is also another
        camera's, or if the localizer needs it to find this camera's `latency_s` among several.
        """
        others = [feed for feed in self._all_feeds if feed is not self]
        if self.params.mount_xyz_m and others:
            reserved = {feed.configured_frame_id for feed in others} | {
                feed.header_frame_id for feed in others if feed in self._preceding_feeds or not feed.params.mount_xyz_m
            }
            if self.header_frame_id in reserved or self.params.latency_s:
                return self.configured_frame_id
        return self.header_frame_id or self.configured_frame_id

    def pop_ready_images(self, can_wait: bool = True) -> Iterator[CameraImage]:
        """Remove and yield the pending images in order, up to the first that should wait for its transform or boxes."""
        while pending := self._pending_images:
            image = pending[0]
            has_time = 0 <= pending[-1].stamp_ns - image.stamp_ns <= MAX_SAMPLE_INTERVAL_NS
            is_waiting_allowed = can_wait and has_time and len(pending) < _MAX_PENDING_IMAGES
            try:
                geometry = self._build_geometry(image, is_waiting_allowed)
            except (InvalidReadingError, MissingTransformError) as error:
                if is_waiting_allowed and isinstance(error, MissingTransformError) and error.is_pending:
                    return
                self.warning = f"results of {self.topic} are in the image only: {error}"
            else:
                self.warning = ""
                image = CameraImage(image.stamp_ns, image.camera, image.image, geometry)
            pending.popleft()
            yield from self.box_synchronizer.add_image(image) if self.box_synchronizer else (image,)

    def lookup_reported_pose(self, frame_id: str, stamp_ns: int) -> Float64Array | None:
        """Return `robot_from_camera` before the mount correction, or None if it is unknown at `stamp_ns`."""
        try:
            return self._lookup_pose(frame_id, stamp_ns, can_wait=False)
        except MissingTransformError:
            return None

    def describe_slow_links(self) -> list[str]:
        """Return a warning for each moving transform of the camera's pose that is too slow for an accurate one."""
        base_frame, transforms = self._ground_frame.base_frame, self._ground_frame.transforms
        links = [self.head_poses]
        if self.params.mount_xyz_m is None and transforms.is_connected(base_frame, self.frame_id):
            links = transforms.list_dynamic_links(base_frame, self.frame_id)
        return [
            f"{link.description} is slow, at {NS_PER_S / link.period_ns:.1f} Hz: publish it at the camera's rate"
            for link in links
            if not link.is_constant and link.period_ns > _MAX_ACCURATE_PERIOD_NS
        ]

    def _lookup_pose(self, frame_id: str, stamp_ns: int, can_wait: bool) -> Float64Array:
        stamp_ns -= round(self.params.transform_latency_s * NS_PER_S)
        if (mount := self.params.fixed_mount) is None:
            return self._ground_frame.lookup_frame_pose(frame_id, stamp_ns, can_wait)
        if self.params.pose_topic:
            mount = convert_to_matrix(self.head_poses.get_transform(stamp_ns)) @ mount
        return self._ground_frame.lookup_mount_pose(mount, stamp_ns, can_wait)

    def _build_geometry(self, image: CameraImage, can_wait: bool) -> CameraGeometry:
        """Raises InvalidReadingError for the calibration, and MissingTransformError for the pose."""
        height_px, width_px = image.image.shape[:2]
        intrinsics = self._intrinsics.get_intrinsics(width_px, height_px, self.encoding)
        base_frame = self._ground_frame.base_frame
        try:
            reported_pose = self._lookup_pose(image.camera, image.stamp_ns, can_wait)
        except MissingTransformError as error:
            cause = f"no transform from {image.camera} to {base_frame} at the image's stamp: {error}"
            raise MissingTransformError(cause, error.is_pending) from None
        robot_from_camera = self.params.correction.correct_transform(reported_pose)
        _, _, height_m = get_translation(robot_from_camera)
        if height_m <= 0:
            raise MissingTransformError(f"{image.camera} is not above {base_frame}")
        return CameraGeometry(intrinsics, robot_from_camera)
