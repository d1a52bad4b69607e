"""Encoding of images as a video stream of CompressedImage messages."""

from array import array
from fractions import Fraction

import av
from sensor_msgs.msg import CompressedImage

from pitchsense.ros.encode import make_header

_ENCODERS = {"h264": "libx264", "h265": "libx265"}


def encode_stream(images, stamps_ns, codec="h264", b_frame_count=0, key_interval=10, frame_id="eye"):
    """Return the messages in decoding order, each with the stamp of the image that it encodes."""
    context = av.CodecContext.create(_ENCODERS[codec], "w")
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 30)
    settings = f"bframes={b_frame_count}:b-adapt=0:keyint={key_interval}:scenecut=0:repeat-headers=1"
    context.options = {"crf": "12", "preset": "veryfast", f"x{codec.removeprefix('h')}-params": settings}
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts = index
        packets += context.encode(frame)
    return [
        CompressedImage(
            header=make_header(stamps_ns[packet.pts], frame_id), format=codec, data=array("B", bytes(packet))
        )
        for packet in packets + context.encode()
    ]
