"""Decodes the images of one topic. In H.264 and H.265, each message depends on the earlier ones."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.common.process import MAX_IMAGE_PIXELS
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.image import decode_pixels
from pitchsense.conversions.image_labels import ByteOrderDetector

# Each group is named for its decoder in FFmpeg, and matches what drivers write in CompressedImage.format.
_VIDEO_FORMAT = re.compile(r"(?P<h264>[hx]\.?264|\bavc)|(?P<hevc>[hx]\.?265|hevc)", re.IGNORECASE)
# The starts of messages that identify their codec, whatever their label. For video, a parameter set or a delimiter.
_SIGNATURE = re.compile(
    rb"(?P<still>\xff\xd8\xff|\x89PNG)|\x00?\x00\x00\x01(?:(?P<h264>[\x09\x27\x47\x67])|(?P<hevc>[\x40\x46]\x01))"
)
_START_CODE = re.compile(rb"\x00?\x00\x00\x01")
_SIGNATURE_BYTES = 6
_CODEC_NAMES = {"h264": "H.264", "hevc": "H.265"}
_MAX_PENDING_COUNT = 64  # Of messages whose frames the decoder has not returned. It reorders at most 16.


class StampedImage(NamedTuple):
    stamp_ns: int
    frame_id: str
    message_index: int
    load_pixels: Callable[[], UInt8Array]  # Lazy, so that skipping an image is cheap. Raises InvalidReadingError.
    encoding: str = ""  # The message's label.


class ImageStream:
    """Must be given every Image or CompressedImage of its topic, in order."""

    def __init__(self) -> None:
        self._decoder: _VideoDecoder | None = None
        self._message_count = 0
        self.byte_order = ByteOrderDetector()

    def add_message(self, message: Any) -> list[StampedImage]:
        """Return the images that are now complete. With B-frames, those belong to earlier messages.

        Raises InvalidReadingError.
        """
        frame_id, index = message.header.frame_id, self._message_count
        self._message_count += 1
        is_raw = hasattr(message, "encoding")
        label = message.encoding if is_raw else message.format
        load_pixels = partial(decode_pixels, message, self.byte_order)
        image = StampedImage(get_stamp_ns(message), frame_id, index, load_pixels, label)
        if is_raw or not (codec := self._identify_video_codec(label, bytes(message.data[:_SIGNATURE_BYTES]))):
            return [image]
        if not self._decoder or self._decoder.codec != codec:
            self._decoder = _VideoDecoder(codec)
        return self._decoder.decode_packet(image, bytes(message.data))

    def flush(self) -> list[StampedImage]:
        """Return the images that the decoder still holds after the topic's last message."""
        decoder, self._decoder = self._decoder, None
        return decoder.flush() if decoder else []

    def _identify_video_codec(self, label: str, first_bytes: bytes) -> str | None:
        """Return None for a still image. The data decides, then the stream's earlier messages, then the label."""
        if not first_bytes:  # An empty packet would end the decoder's stream.
            return None
        if signature := _SIGNATURE.match(first_bytes):
            return None if signature.lastgroup == "still" else signature.lastgroup
        label_match, is_video = _VIDEO_FORMAT.search(label), _START_CODE.match(first_bytes)
        if self._decoder and (label_match or is_video):
            return self._decoder.codec
        if is_video and not label_match:
            cause = f"an image with the format {label[:40]!r} is H.264 or H.265, and precedes the first key frame"
            raise InvalidReadingError("video_frame_undecodable", cause)
        return label_match.lastgroup if label_match else None


class _VideoDecoder:
    def __init__(self, codec: str) -> None:
        self.codec, self._display_name = codec, _CODEC_NAMES[codec]
        try:
            import av  # An optional dependency, in the extra `lab`.
        except ModuleNotFoundError as error:
            raise InvalidReadingError(
                "video_decoder_missing", f"{self._display_name} images need PyAV: pip install av"
            ) from error
        self._av = av
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
        self._context.thread_count = 1  # Frame threads would delay each image by several messages.
        self._pending: dict[int, StampedImage] = {}  # By message index, which is the packet's pts.

    def decode_packet(self, image: StampedImage, data: bytes) -> list[StampedImage]:
        packet = self._av.Packet(data)
        packet.pts = image.message_index
        self._pending[image.message_index] = image
        if len(self._pending) > _MAX_PENDING_COUNT:
            del self._pending[min(self._pending)]
        try:
            return self._stamp_frames(self._context.decode(packet))
        except self._av.FFmpegError as error:
            raise InvalidReadingError(
                "video_frame_undecodable",
                f"an {self._display_name} image is corrupt, too large, or precedes the first key frame",
            ) from error

    def flush(self) -> list[StampedImage]:
        try:
            return self._stamp_frames(self._context.decode(None))
        except self._av.FFmpegError:
            return []

    def _stamp_frames(self, frames: list[Any]) -> list[StampedImage]:
        return [
            image._replace(load_pixels=partial(self._convert_to_bgr, frame))
            for frame in frames
            if (image := self._pending.pop(frame.pts, None))
        ]

    def _convert_to_bgr(self, frame: Any) -> UInt8Array:
        if frame.is_corrupt:
            raise InvalidReadingError("video_frame_undecodable", f"an {self._display_name} image is corrupt")
        return np.require(frame.to_ndarray(format="bgr24"), np.uint8, ("C", "W"))
