"""A detector node of your own: it finds orange balls in bgr8 images. Replace `detect_objects` with your network.

With `camera.boxes_topic: boxes` in the robot's parameter file:
uv run python examples/publish_boxes.py --ros-args -r __ns:=/robot1
"""

from contextlib import suppress

import cv2
import numpy as np
import rclpy
from pitchsense.msg import ImageBoxes
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

MIN_ORANGE_HSV, MAX_ORANGE_HSV = (5, 150, 150), (25, 255, 255)
MIN_AREA_PX = 20


def detect_objects(bgr: np.ndarray) -> list[tuple[str, list[float]]]:
    """Return each object's class name, with its left, top, width, height (px) and score."""
    mask = cv2.inRange(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), np.array(MIN_ORANGE_HSV), np.array(MAX_ORANGE_HSV))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [("ball", [*cv2.boundingRect(each), 0.9]) for each in contours if cv2.contourArea(each) >= MIN_AREA_PX]


def build_boxes(image: Image) -> ImageBoxes:
    objects = detect_objects(np.ndarray((image.height, image.width, 3), np.uint8, image.data, 0, (image.step, 3, 1)))
    return ImageBoxes(
        header=image.header,  # The stamp and frame id identify the image.
        boxes=[float(number) for _, box in objects for number in box],
        class_names=[class_name for class_name, _ in objects],
    )


with suppress(KeyboardInterrupt, ExternalShutdownException), rclpy.init():
    node = rclpy.create_node("publish_boxes")
    publisher = node.create_publisher(ImageBoxes, "boxes", 10)
    newest_only = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(
        Image, "camera/image_raw", lambda image: publisher.publish(build_boxes(image)), newest_only
    )
    rclpy.spin(node)
