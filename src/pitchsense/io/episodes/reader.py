"""Reading an episode: a team's percepts after vision and before any filtering. docs/formats.md has the format."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.config.robot import ParameterLookup, make_config
from pitchsense.conversions.decode import DEFAULT_CAMERA, decode_fields
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEIGHT, FOV_NEAR, FOV_SIZE
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_POSITION, POINT_SIZE, POINT_VAR_X, POINT_X, POINT_Y
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.episodes.csv_table import find_table
from pitchsense.io.episodes.description import DESCRIPTION_FILE, read_episode_description
from pitchsense.io.episodes.percept_table import (
    BALL,
    FIELD_OF_VIEW_COLUMNS,
    FRAME,
    LANDMARK,
    LINE,
    MESSAGE,
    MESSAGE_TYPES,
    NUMBER_COLUMNS,
    ODOM,
    PERCEPTS_FILE,
    ROBOT,
    ROW_TYPE_COUNT,
    SEGMENT,
    START,
    TEAMMATE_COLUMN,
    THETA_COLUMN,
    RowGroup,
    read_row_groups,
)
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, StageContext
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import Stamped

_FIELD_OF_VIEW_INDICES = np.array([NUMBER_COLUMNS.index(name) for name in FIELD_OF_VIEW_COLUMNS])
_DEFAULT_NEAR_RANGE_M = 0.3  # For a frame row without `near`. Chosen by hand.
_DEFAULT_TEAMMATE_PROBABILITY = 0.5  # For a robot row without `teammate`, if other robots of its frame have one.


class Episode:
    stages = ESTIMATOR_STAGES

    def __init__(self, directory: Path, lookup_parameters: ParameterLookup) -> None:
        """The values from `lookup_parameters` override those of episode.yaml."""
        self.field = read_episode_description(directory)
        self._directory, self._lookup_parameters = directory, lookup_parameters
        self._percepts_path = find_table(directory, "percepts") or directory / PERCEPTS_FILE
        self._context_cache: dict[int, StageContext] = {}
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        camera, default = self.field.camera, np.zeros(FOV_SIZE)
        default[FOV_HEIGHT], default[FOV_HALF_ANGLE] = camera.height, math.radians(camera.fov_deg) / 2
        default[FOV_NEAR], default[FOV_FAR] = _DEFAULT_NEAR_RANGE_M, camera.max_range
        self._default_field_of_view = default

    def get_context(self, player: int) -> StageContext:
        if player not in self._context_cache:
            values = self.field.parameters | {"team.player": player} | self._lookup_parameters(f"robot{player}")
            config = make_config(values, self._directory / DESCRIPTION_FILE)
            self._context_cache[player] = StageContext(config, self.field)
        return self._context_cache[player]

    def read_inputs(self) -> Iterator[tuple[int, Stamped]]:
        """Yield each input with its player number, in time order."""
        for group in read_row_groups(self._percepts_path, self.dropped):
            stamp_ns, player, _, offsets, numbers, names = group
            for row in range(offsets[START], offsets[MESSAGE]):
                pose = Pose2(numbers.item(row, POINT_X), numbers.item(row, POINT_Y), numbers.item(row, THETA_COLUMN))
                yield player, (InitialPose if row < offsets[ODOM] else Odometry)(stamp_ns, pose)
            for row in range(offsets[MESSAGE], offsets[FRAME]):
                if message := _decode_message_row(stamp_ns, names[row]):
                    yield player, message
                else:
                    self.dropped["invalid message row"] += 1
            if offsets[FRAME] < offsets[BALL]:
                for percepts in self._build_percepts(group):
                    yield player, percepts
            elif percept_count := offsets[ROW_TYPE_COUNT] - offsets[BALL]:
                self.dropped["percept without a frame row"] += percept_count

    def _build_percepts(self, group: RowGroup) -> Iterator[Stamped]:
        """A frame row applies to both detectors, unless its name is `ball` or `field`."""
        stamp_ns, _, camera, offsets, numbers, names = group
        frame_rows = range(offsets[FRAME], offsets[BALL])
        fields_of_view = {names[row]: self._build_field_of_view(numbers[row]) for row in reversed(frame_rows)}
        ball_fov, field_fov = fields_of_view.pop("ball", None), fields_of_view.pop("field", None)
        for common_fov in fields_of_view.values():
            ball_fov = field_fov = common_fov
        if ball_fov is not None:
            yield BallPercepts(stamp_ns, camera or DEFAULT_CAMERA, ball_fov, self._build_points(group, BALL, ball_fov))
        if field_fov is None:
            return
        lines, robots, landmarks, endpoints = (
            self._build_points(group, row_type, field_fov) for row_type in (LINE, ROBOT, LANDMARK, SEGMENT)
        )
        if len(endpoints) % 2:
            self.dropped["segment in a frame with an odd number of endpoints"] += (len(endpoints) + 1) // 2
            endpoints = NO_POINTS
        probabilities = numbers[offsets[ROBOT] : offsets[ROBOT + 1], TEAMMATE_COLUMN].tolist()
        has_probabilities = any(probability >= 0 for probability in probabilities)
        yield FieldPercepts(
            *(stamp_ns, camera or DEFAULT_CAMERA, field_fov, lines, robots, landmarks),
            landmark_names=tuple(names[offsets[LANDMARK] : offsets[LANDMARK + 1]]),
            segments=endpoints.reshape(-1, 2 * POINT_SIZE),
            teammate_probabilities=(
                np.nan_to_num(probabilities, nan=_DEFAULT_TEAMMATE_PROBABILITY).clip(0, 1)
                if has_probabilities
                else np.empty(0)
            ),
        )

    def _build_field_of_view(self, frame_numbers: Float64Array) -> Float64Array:
        stored = frame_numbers[_FIELD_OF_VIEW_INDICES]
        return np.where(np.isnan(stored), self._default_field_of_view, stored)

    def _build_points(self, group: RowGroup, row_type: int, field_of_view: Float64Array) -> Float64Array:
        """Rows with a covariance are used unchanged. For others, the sensor model corrects the bias and adds one."""
        start, end = group.offsets[row_type : row_type + 2]
        if start == end:
            return NO_POINTS
        points = group.numbers[start:end, :POINT_SIZE]
        if points.item(0, POINT_VAR_X) >= 0 and not np.isnan(points).any():
            return points.copy()
        sensors = self.get_context(group.player).config.sensors
        extra_sd_m = sensors.robot_sd_m if row_type == ROBOT else 0.0
        return sensors.make_points(points[:, POINT_POSITION], field_of_view, extra_sd_m)


def _decode_message_row(stamp_ns: int, text: str) -> Stamped | None:
    """Decode the JSON {type name: fields}. Return None if it has any other structure, or an invalid value."""
    try:
        [(type_name, fields)] = json.loads(text).items()
        return decode_fields(MESSAGE_TYPES[type_name], stamp_ns, SimpleNamespace(**fields))
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
        return None
