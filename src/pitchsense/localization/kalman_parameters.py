"""The parameters of the Kalman localizer, and the choice between the localizers."""

from typing import Literal

from pitchsense.common.parameters import Params, declare_number, declare_parameter

type LocalizationMode = Literal["both", "kalman", "particles", "external"]


class LocalizationParams(Params):
    mode: LocalizationMode = declare_parameter(
        "both",
        "Source of the pose: `both` filters, `kalman` or `particles` alone, or `external` for the topic external_pose.",
    )
    transform_tolerance_s: float = declare_number(
        0.2,
        0.0,
        5.0,
        "Time added to the stamp of the transform from frames.map to frames.odom, so that tf can look it up at times "
        "after the last processed image.",
    )


class KalmanLocalizerParams(Params):
    initial_pose: tuple[float, float, float] | None = declare_parameter(
        None,
        "x, y (m) and heading (rad) at start-up, but not after a respawn. If unset, the particle localizer searches.",
    )
    initial_pose_sd_m: float = declare_number(
        0.2, 0.01, 2, "Standard deviation of the position of initial_pose, and of a pose on the topic initialpose."
    )
    initial_pose_sd_rad: float = declare_number(
        0.1, 0.01, 1, "Standard deviation of the heading of initial_pose, and of a pose on the topic initialpose."
    )
    max_line_points: int = declare_number(30, 4, 500, "The line points of an image are subsampled to this count.")
    min_inlier_ratio: float = declare_number(
        0.35, 0, 1, "The state becomes LOST when a smaller fraction of the recent percepts matches the map."
    )
    recent_percepts: int = declare_number(
        100, 1, 5000, "Window of the inlier ratio's exponential moving average, as a count of percepts."
    )
    lost_above_sd_m: float = declare_number(
        1.0, 0.1, 10, "The state becomes LOST when the position's standard deviation exceeds this."
    )
    image_timeout_s: float = declare_number(
        0.15, 0.01, 1, "After this time without an image, a pose is published from odometry alone."
    )
    max_latency_s: float = declare_number(
        1.0, 0.05, 2, "Percepts that are stamped more than this before the newest odometry are dropped."
    )
