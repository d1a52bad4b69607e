"""Video files with corrupt frames, and video streams in bags."""

from collections import Counter

import av
import numpy as np
import pytest
from helpers import run_cli
from scenarios.video_streams import encode_stream

from pitchsense.io.bags.images import read_bag_images
from pitchsense.io.bags.recording import BagRecording
from pitchsense.io.bags.writer import write_bag
from pitchsense.io.video import Video, read_video_frames
from pitchsense.ros.encode import encode_camera_info, serialize_for_bag
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.types.stamped import NS_PER_S

FRAME_COUNT, KEY_INTERVAL = 48, 12
FORMATS = [("mp4", "mpeg4"), ("mp4", "libx264"), ("mkv", "libx264"), ("webm", "libvpx-vp9")]


def make_image(index):
    """Return noise with a white bar whose column encodes `index`."""
    image = np.random.default_rng(0).integers(0, 60, (96, 128, 3), dtype=np.uint8)
    image[:, 2 * index : 2 * index + 8] = 255
    return image


def decode_index(image):
    return np.argmax(image.mean(axis=(0, 2)) > 160) / 2


def write_video(path, codec, corrupt_indices=()):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, width=128, height=96, options={"g": str(KEY_INTERVAL)})
        for index in range(FRAME_COUNT):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(make_image(index), format="bgr24")))
        container.mux(stream.encode())
    with av.open(path) as container:
        packets = [bytes(packet) for packet in container.demux()]
    data = path.read_bytes()
    for index in corrupt_indices:
        data = data.replace(packets[index], bytes(len(packets[index])))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
@pytest.mark.parametrize("corrupt_indices", [(), (0,), (10,), range(14, 30)])
def test_frames_after_corruption_keep_their_indices_and_loss_is_reported(tmp_path, suffix, codec, corrupt_indices):
    path, errors = write_video(tmp_path / f"match.{suffix}", codec, corrupt_indices), []
    frames = [(int(name), decode_index(image)) for name, image in read_video_frames(path, errors.append)]
    assert frames[-KEY_INTERVAL:] == [(index, index) for index in range(FRAME_COUNT - KEY_INTERVAL, FRAME_COUNT)]
    assert len(frames) >= FRAME_COUNT - len(corrupt_indices) - KEY_INTERVAL * bool(corrupt_indices)
    expected = [f"{path}: only {len(frames)} of its {FRAME_COUNT} frames can be decoded"] if corrupt_indices else []
    assert list(map(str, errors)) == expected


def test_detect_reports_corrupt_frame_and_processes_remaining_frames(tmp_path):
    path = write_video(tmp_path / "match.mp4", "mpeg4", [10])
    result = run_cli("detect", path, "--out", tmp_path / "detections.json", "--overlays", tmp_path / "overlays")
    assert "only 47 of its 48 frames can be decoded" in result.stderr
    assert (tmp_path / "overlays" / "000047.jpg").exists()


def test_truncated_video_reports_frame_loss(tmp_path):
    path, errors = write_video(tmp_path / "match.mkv", "libx264"), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    frame_count = len(list(read_video_frames(path, errors.append)))
    assert list(map(str, errors)) == [f"{path}: only {frame_count} of its {FRAME_COUNT} frames can be decoded"]


@pytest.mark.parametrize("rate_hz", [None, 30.0])
def test_frame_times_are_correct_after_corruption(tmp_path, rate_hz):
    path, dropped = write_video(tmp_path / "match.mp4", "mpeg4", [10]), Counter()
    times_s = [frame.time_s for frame in Video(path, rate_hz).read_frames(0.0, dropped)]
    assert times_s == pytest.approx([index / 30 for index in range(FRAME_COUNT) if index != 10])
    assert list(dropped) == [f"part of {path}: only 47 of its 48 frames can be decoded"]


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_video_topic_is_decoded_for_replay_report_and_labelling(tmp_path, codec):
    images, stamps_ns = list(map(make_image, range(20))), [NS_PER_S + index * NS_PER_S // 10 for index in range(20)]
    with write_bag(tmp_path / "bag") as write_message:
        write_message(
            "/camera/camera_info",
            NS_PER_S,
            *serialize_for_bag(encode_camera_info(NS_PER_S, "eye", images[0], DEFAULT_CAMERA_MODEL)),
        )
        for stamp_ns, message in zip(stamps_ns, encode_stream(images, stamps_ns, codec), strict=True):
            write_message("/camera/image_raw/compressed", stamp_ns + 1, *serialize_for_bag(message))
    bag = BagRecording(tmp_path / "bag", lambda namespace: {"camera.mount_xyz_m": [0, 0, 0.5]})
    assert [(frame.stamp_ns, decode_index(frame.image)) for _, frame in bag.read_inputs()] == list(
        zip(stamps_ns, range(20), strict=True)
    )
    assert [decode_index(image) for _, _, image in bag.find_nearest_images([(1, stamps_ns[7])])] == [7]
    selected = read_bag_images(tmp_path / "bag", None, 7, pytest.fail)
    assert [(index, decode_index(image)) for _, index, image in selected] == [(0, 0), (7, 7), (14, 14)]
