"""Message type names, without their package, by which sensor topics are recognized in a bag or a ROS graph."""

IMAGE_TYPES = "Image", "CompressedImage"
BOX_TYPE_NAMES = "pitchsense/msg/ImageBoxes", "vision_msgs/msg/Detection2DArray"  # With their packages.
BOX_TYPES = tuple(name.rpartition("/")[2] for name in BOX_TYPE_NAMES)
TRANSFORM_TYPES = "TFMessage", "tfMessage"  # The second is that of ROS 1's tf package.


def strip_package(type_name: str) -> str:
    _, _, short_name = type_name.rpartition("/")
    return short_name
