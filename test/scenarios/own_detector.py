"""A fixed camera that sees an orange ball on carpet, and the messages of a team's own detector for it."""

import cv2
import numpy as np
from pitchsense.msg import ImageBoxes

from pitchsense.config.robot import make_config
from pitchsense.conversions.messages import load_typestore
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.ros.encode import make_header
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.types.stamped import NS_PER_S

DRIVER_FRAME_ID = "usb_cam"
FIXED_CAMERA = {"camera.mount_xyz_m": [0.0, 0.0, 0.5], "camera.mount_rpy_deg": [0.0, 20.0, 0.0]}
GEOMETRY = CameraGeometry(DEFAULT_CAMERA_MODEL, make_config(FIXED_CAMERA).camera.fixed_mount)
BALL_POSITION_M = 1.5, 0.2
DETECTION_ARRAY_TYPE = "vision_msgs/msg/Detection2DArray"


def _project_ball():
    radius_m = make_config({}).game.ball_radius_m
    centers_px = GEOMETRY.project_points(np.array([[*BALL_POSITION_M, radius_m]]))
    return *centers_px[0].tolist(), GEOMETRY.compute_ball_radii_px(centers_px, radius_m).item()


BALL_U, BALL_V, BALL_RADIUS_PX = _project_ball()
BALL_BOX = BALL_U - BALL_RADIUS_PX, BALL_V - BALL_RADIUS_PX, 2 * BALL_RADIUS_PX, 2 * BALL_RADIUS_PX, 0.9


def draw_image():
    image = np.full((480, 640, 3), (50, 130, 50), np.uint8)
    cv2.line(image, (0, 400), (640, 380), (255, 255, 255), 14)
    return cv2.circle(image, (round(BALL_U), round(BALL_V)), round(BALL_RADIUS_PX), (0, 120, 255), cv2.FILLED)


def make_image_boxes(stamp_ns, boxes=(BALL_BOX,), frame_id=DRIVER_FRAME_ID, **fields):
    fields = {"boxes": np.ravel(boxes).astype(float).tolist(), "class_names": ["ball"] * len(boxes)} | fields
    return ImageBoxes(header=make_header(stamp_ns, frame_id), **fields)


def make_detection_array(stamp_ns, detections, has_array_header=True):
    """Return the message as a bag's reader does. A detection is u, v, size_x, size_y, theta and {class_id: score}."""

    def make_message(type_name, *fields):
        package, _, name = type_name.rpartition("/")
        return load_typestore().types[f"{package or 'vision_msgs'}/msg/{name}"](*fields)

    def make_bag_header(stamp_ns, frame_id):
        return make_message(
            "std_msgs/Header", make_message("builtin_interfaces/Time", *divmod(stamp_ns, NS_PER_S)), frame_id
        )

    origin = make_message(
        "geometry_msgs/Pose",
        make_message("geometry_msgs/Point", 0, 0, 0),
        make_message("geometry_msgs/Quaternion", 0, 0, 0, 1),
    )
    pose, header = (
        make_message("geometry_msgs/PoseWithCovariance", origin, np.zeros(36)),
        make_bag_header(stamp_ns, DRIVER_FRAME_ID),
    )
    elements = [
        make_message(
            "Detection2D",
            header,
            [
                make_message("ObjectHypothesisWithPose", make_message("ObjectHypothesis", *each), pose)
                for each in scores.items()
            ],
            make_message("BoundingBox2D", make_message("Pose2D", make_message("Point2D", u, v), theta), size_x, size_y),
            "",
        )
        for u, v, size_x, size_y, theta, scores in detections
    ]
    return make_message("Detection2DArray", header if has_array_header else make_bag_header(0, ""), elements)
