"""The peer tracker: Stone Soup's global nearest neighbour association, with an Ornstein-Uhlenbeck Kalman filter."""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.geometry.gaussian2d import POINT_SIZE

_STATE_SIZE, _POSITION_INDICES = 4, (0, 2)  # The state is x, vx, y, vy.
_EPOCH = datetime(2000, 1, 1)  # Arbitrary: Stone Soup's timestamps are datetimes.
# The peer's settings are chosen by hand.
_VELOCITY_DAMPING_PER_S = 0.5
_GATE_MAHALANOBIS = 4
_CONFIRMATION_DETECTION_COUNT = 5
_TENTATIVE_TIMEOUT, _CONFIRMED_TIMEOUT = timedelta(seconds=0.5), timedelta(seconds=3)


class Scan(NamedTuple):
    time_s: float
    detections: Float64Array  # Each row starts with a point in the field frame: x, y, var_x, cov_xy, var_y.


def measure_scan_times_s(scans: Iterable[Scan], speed_sd_mps: float) -> Iterator[float]:
    """Yield the time that the tracker takes for each scan, without the conversion of its input."""
    try:
        from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
        from stonesoup.deleter.time import UpdateTimeDeleter
        from stonesoup.hypothesiser.distance import DistanceHypothesiser
        from stonesoup.initiator.simple import MultiMeasurementInitiator
        from stonesoup.measures import Mahalanobis
        from stonesoup.models.measurement.linear import LinearGaussian
        from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, OrnsteinUhlenbeck
        from stonesoup.predictor.kalman import KalmanPredictor
        from stonesoup.tracker.simple import MultiTargetTracker
        from stonesoup.types.array import CovarianceMatrix
        from stonesoup.types.detection import Detection
        from stonesoup.types.state import GaussianState
        from stonesoup.updater.kalman import KalmanUpdater
    except ModuleNotFoundError as error:
        raise InputError("the peer tracker", "needs Stone Soup: `uv run --with stonesoup`") from error

    scan_start_s = 0.0

    def make_measurement_model(var_x: float, cov_xy: float, var_y: float) -> Any:
        return LinearGaussian(_STATE_SIZE, _POSITION_INDICES, CovarianceMatrix([[var_x, cov_xy], [cov_xy, var_y]]))

    def convert_scans() -> Iterator[tuple[datetime, set[Any]]]:
        nonlocal scan_start_s
        for scan in scans:
            timestamp = _EPOCH + timedelta(seconds=scan.time_s)
            detections = {
                Detection([x, y], timestamp, make_measurement_model(*covariance))
                for x, y, *covariance in scan.detections[:, :POINT_SIZE].tolist()
            }
            scan_start_s = time.perf_counter()
            yield timestamp, detections

    axis_model = OrnsteinUhlenbeck(speed_sd_mps**2, _VELOCITY_DAMPING_PER_S)
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([axis_model] * 2))
    updater = KalmanUpdater(make_measurement_model(1, 0, 1))
    associator = GNNWith2DAssignment(DistanceHypothesiser(predictor, updater, Mahalanobis(), _GATE_MAHALANOBIS))
    initiator = MultiMeasurementInitiator(
        prior_state=GaussianState([0] * _STATE_SIZE, speed_sd_mps**2 * np.eye(_STATE_SIZE)),
        deleter=UpdateTimeDeleter(_TENTATIVE_TIMEOUT),
        data_associator=associator,
        updater=updater,
        measurement_model=make_measurement_model(1, 0, 1),
        min_points=_CONFIRMATION_DETECTION_COUNT,
    )
    deleter = UpdateTimeDeleter(_CONFIRMED_TIMEOUT)
    for _ in MultiTargetTracker(
        initiator=initiator, deleter=deleter, detector=convert_scans(), data_associator=associator, updater=updater
    ):
        yield time.perf_counter() - scan_start_s
