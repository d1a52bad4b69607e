"""The people in each camera's last image, as obstacles in the robot frame. They are not tracked, and not shared."""

from typing import NamedTuple

from pitchsense.types.estimates import PoseBelief, Track
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.track_transform import transform_track

_MAX_AGE_NS = NS_PER_S // 2  # A person walks about half a metre in that time. Chosen by hand.
_MAX_PEOPLE_PER_IMAGE = 24


class _ImagePeople(NamedTuple):
    stamp_ns: int
    in_odometry: list[Track]


class RecentPeople:
    def __init__(self) -> None:
        self._by_camera: dict[str, _ImagePeople] = {}

    def update(self, belief: PoseBelief, percepts: FieldPercepts | None) -> tuple[Track, ...]:
        """Replace the people of the camera of `percepts`, and return those of all cameras at `belief.stamp_ns`."""
        if percepts and not belief.image_stale:
            in_odometry = [
                transform_track(belief.image_odometry, Track(0, x_m, y_m, 0.0, 0.0, var_x, cov_xy, var_y, 1.0, 0.0))
                for x_m, y_m, var_x, cov_xy, var_y in percepts.people[:_MAX_PEOPLE_PER_IMAGE].tolist()
            ]
            self._by_camera[percepts.camera] = _ImagePeople(belief.stamp_ns, in_odometry)
        self._by_camera = {
            camera: people
            for camera, people in self._by_camera.items()
            if people.in_odometry and abs(belief.stamp_ns - people.stamp_ns) < _MAX_AGE_NS
        }
        return tuple(
            transform_track(belief.integrated_odometry.inverse(), person)._replace(
                time_since_detection_s=max(belief.stamp_ns - stamp_ns, 0) / NS_PER_S
            )
            for stamp_ns, in_odometry in self._by_camera.values()
            for person in in_odometry
        )
