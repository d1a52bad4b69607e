"""Builds single vision stages from the arguments of Detector and BallTracker.

Each stage's modules are imported by the method that builds it, because importing them loads their kernels.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pitchsense.api.arguments import Overrides, PathLike, parse_array, parse_path, parse_strings
from pitchsense.api.detections import Category
from pitchsense.common.errors import InputError
from pitchsense.common.model_names import EXTERNAL_MODEL
from pitchsense.common.parameters import Params, flatten_parameters, validate_parameters
from pitchsense.config.cameras import CameraParams
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.objects.parameters import VisionParams
from pitchsense.vision.objects.sources import BoxSource, ModelLoader

if TYPE_CHECKING:
    from pitchsense.config.robot import RobotConfig
    from pitchsense.vision.ball.detector import BallDetectorParams
    from pitchsense.vision.ball.model import BallModel

_DEFAULT_LINE_THRESHOLD = 0.3  # Without parameters. It is lower than that of a robot, which needs precision.
_FIELD_PARAMETERS: dict[Category, tuple[str, str]] = {  # The field detector's parameters for a model and a threshold.
    "robot": ("robots.model", "robots.threshold"),
    "person": ("people.model", "people.threshold"),
    "line": ("robots.model", "line_threshold"),  # Lines need no model. Robots' boxes keep white limbs out of them.
    "landmark": ("landmark_model", "landmark_threshold"),
}


class VisionSetup:
    def __init__(
        self,
        model: PathLike | None,
        ball_diameters_px: tuple[float, float] | None,
        class_map: Sequence[str],
        providers: Sequence[str],
        parameters: PathLike | None,
        namespace: str,
        overrides: Overrides | None,
    ) -> None:
        self._config: RobotConfig | None = None
        if parameters is not None or overrides is not None:
            from pitchsense.api.configuration import load_config  # Loads the kernels of all stages.

            self._config = load_config(parameters, namespace, overrides)
        if model is not None:
            parse_path("model", model)
        self._model_name = None if model is None else os.fspath(model)
        if self._model_name == EXTERNAL_MODEL:
            raise InputError("model", f"{EXTERNAL_MODEL} selects the boxes of a running node, and images have none")
        self._ball_values: dict[str, Any] = {"model": self._model_name} if self._model_name else {}
        if ball_diameters_px is not None:
            min_px, max_px = parse_array("ball_diameters_px", ball_diameters_px, (2,)).tolist()
            if not 0 <= min_px <= max_px:
                raise InputError("ball_diameters_px", f"must be a minimum and a maximum, got {min_px:g} and {max_px:g}")
            self._ball_values["size_range_px"] = min_px, max_px
        vision_values = {
            "class_map": parse_strings("class_map", class_map),
            "execution_providers": parse_strings("providers", providers),
        }
        vision_values = {name: value for name, value in vision_values.items() if value}
        self._loader = ModelLoader(self._make_section(VisionParams, "vision", vision_values))
        self._game, self._sensors = self._make_section(GameParams, "game"), self._make_section(SensorModel, "sensors")
        self.cameras: CameraParams | None = self._config.camera if self._config else None
        self.needs_color = False  # Whether any stage that was built uses it.

    def build_ball_detector(self, threshold: float | None) -> Callable[[CameraImage], BallPercepts]:
        """The result for an image does not depend on earlier images."""
        from pitchsense.vision.ball.detector import BallDetector, select_size_prior
        from pitchsense.vision.ball.ranging import estimate_ball_positions
        from pitchsense.vision.ball.tracker_parameters import BallTrackerParams

        values = {"full_search_interval": 1} | ({} if threshold is None else {"threshold": threshold})
        params, model, box_source = self._load_ball_model(values)
        detector = BallDetector(params, model, self._game, box_source)
        tracker_params = self._make_section(BallTrackerParams, "ball_tracker")
        radius_m, sensors = self._game.ball_radius_m, self._sensors
        noise = tracker_params.radius_sd_share, tracker_params.unresolved_shake_share

        def detect_balls(image: CameraImage) -> BallPercepts:
            circles, field_of_view, points = detector.step(image).in_image, NO_FIELD_OF_VIEW, NO_POINTS
            if image.geometry and (size_prior := select_size_prior(params, model, radius_m, image)):
                field_of_view = image.geometry.compute_field_of_view(sensors.max_range_m)
                on_ground = circles[size_prior.is_on_ground(circles)]
                points = estimate_ball_positions(on_ground, radius_m, image.geometry, field_of_view, sensors, *noise)
            return BallPercepts(image.stamp_ns, image.camera, field_of_view, points, circles)

        return detect_balls

    def build_ball_tracker(self, preset: str | None, seed: int) -> Callable[[CameraImage], BallPercepts]:
        from pitchsense.vision.ball.detector import BallDetector
        from pitchsense.vision.ball.tracker import BallTracker
        from pitchsense.vision.ball.tracker_parameters import BallTrackerParams

        params, model, box_source = self._load_ball_model({})
        tracker_params = self._make_section(BallTrackerParams, "ball_tracker", {"preset": preset} if preset else {})
        if tracker_params.preset == "paper" and not model:
            raise InputError(params.model, "has no cascade, which the preset paper needs")
        detector = BallDetector(params, model, self._game, box_source)
        tracker = BallTracker(tracker_params, params, model, self._game, self._sensors, np.random.default_rng(seed))
        needs_candidates = tracker_params.use_detector_candidates or not model
        return lambda image: tracker.step(image, detector.step(image) if needs_candidates else None)

    def build_field_detector(
        self, categories: Sequence[Category], threshold: float | None
    ) -> Callable[[CameraImage], FieldPercepts]:
        from pitchsense.vision.field.detector import FieldDetector, FieldDetectorParams
        from pitchsense.vision.field.line_segments import MIN_SEGMENT_SCORE
        from pitchsense.vision.objects.field_source import is_scene_model

        values: dict[str, Any] = {"network_period_s": 0.0}  # No result may depend on an earlier image.
        if not self._config:
            values["line_threshold"] = _DEFAULT_LINE_THRESHOLD
        if self._model_name:
            # No other model contributes. A scene model has every role, and any other leaves the remaining ones empty.
            other_model = self._model_name if is_scene_model(self._model_name, self._loader) else EXTERNAL_MODEL
            values |= {name: other_model for name, _ in _FIELD_PARAMETERS.values()}
        for category in categories:
            model_parameter, threshold_parameter = _FIELD_PARAMETERS[category]
            if self._model_name:
                values[model_parameter] = self._model_name
            if threshold is not None:
                values[threshold_parameter] = max(threshold, MIN_SEGMENT_SCORE) if category == "line" else threshold
        params = self._make_section(FieldDetectorParams, "field_detector", values)
        self.needs_color = True
        return FieldDetector(params, load_field(self._game.field), self._game, self._sensors, self._loader).step

    def _load_ball_model(self, values: Mapping[str, Any]) -> tuple[BallDetectorParams, BallModel | None, BoxSource]:
        from pitchsense.vision.ball.detector import BallDetectorParams, load_cascade_model

        params = self._make_section(BallDetectorParams, "ball_detector", {**self._ball_values, **values})
        model = load_cascade_model(params, self._loader)
        self.needs_color |= not model or model.metadata.window.colour is not None
        return params, model, self._loader.create_box_source("ball", params.model)

    def _make_section[P: Params](self, model: type[P], section: str, values: Mapping[str, Any] | None = None) -> P:
        """Return the parameters of `section`, updated with `values`."""
        stored = getattr(self._config, section).model_dump(exclude_unset=True) if self._config else {}
        return validate_parameters(model, {**flatten_parameters(stored), **(values or {})}, section)
