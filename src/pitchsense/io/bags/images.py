"""Reading the image topics of a bag, which need not contain a robot."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError, InvalidReadingError
from pitchsense.conversions.image_stream import ImageStream, StampedImage
from pitchsense.conversions.message_type_names import IMAGE_TYPES
from pitchsense.conversions.topic_selection import TopicCatalog
from pitchsense.io.bags.reader import BagReader, count_invalid_message, open_single_bag
from pitchsense.types.sensors import check_image_size


def stream_images(bag: BagReader, topics: Collection[str], dropped: Counter[str]) -> Iterator[tuple[str, StampedImage]]:
    """Yield every image on `topics`, with its topic. Invalid messages are counted in `dropped`."""
    streams = defaultdict[str, ImageStream](ImageStream)
    for topic, _, message in bag.read_messages(topics, dropped):
        try:
            images = streams[topic].add_message(message)
        except InvalidReadingError as error:
            count_invalid_message(dropped, error)
        else:
            yield from ((topic, image) for image in images)
    yield from ((topic, image) for topic, stream in streams.items() for image in stream.flush())


def read_bag_images(
    path: Path, topic: str | None, stride: int, on_unreadable: Callable[[InputError], None]
) -> Iterator[tuple[str, int, UInt8Array]]:
    """Yield the topic, message index and pixels of each image whose index is a multiple of `stride`.

    `topic` may be None for a bag with one camera. `on_unreadable` is called at the end, once for each cause.
    """
    dropped, image_count = Counter[str](), 0
    bag = open_single_bag(path)
    topic = _select_image_topic(bag, topic, path)
    for _, image in stream_images(bag, {topic}, dropped):
        if image.message_index % stride:
            continue
        try:
            pixels = image.load_pixels()
            check_image_size(pixels)
        except InvalidReadingError as error:
            count_invalid_message(dropped, error)
        else:
            image_count += 1
            yield topic, image.message_index, pixels
    if not image_count:
        raise InputError(path, "; ".join((f"has no readable image on {topic}", *dropped)))
    for cause, count in dropped.items():
        on_unreadable(InputError(path, f"skipped {count} on {topic}: {cause}"))


def _select_image_topic(bag: BagReader, requested: str | None, path: Path) -> str:
    if not (topics := bag.list_topics(*IMAGE_TYPES)):
        raise InputError(path, "has no Image or CompressedImage topic")
    catalog = TopicCatalog(path, bag.types, bag.read_first_message, [requested] if requested else ())
    cameras = catalog.list_camera_images(is_configured=lambda _: len(topics) == 1)
    matches = catalog.select_requested(cameras) if requested else catalog.list_preferred_images(cameras) or topics
    if len(matches) == 1:
        return matches[0]
    cause = "has several image topics" if matches else f"has no images on {requested}"
    raise InputError(path, f"{cause}; choose one with --topic: {' '.join(topics)}")
