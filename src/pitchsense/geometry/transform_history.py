"""The recent samples of one moving transform, and its value between them. A moving transform is not extrapolated."""

import math
from bisect import bisect_left, insort
from operator import attrgetter
from typing import NamedTuple

from pitchsense.geometry.transform3 import Transform3, interpolate_transforms

_NS_PER_S = 10**9
# All chosen by hand.
MAX_SAMPLE_INTERVAL_NS = 550_000_000  # Motion is not interpolated across a longer interval.
_RETENTION_NS = 3 * _NS_PER_S
_MAX_SAMPLES = 4000  # It bounds the memory that a faulty publisher can take.
_MAX_CONSTANT_CHANGE = 1e-6  # Euclidean, over metres and quaternion components.
_MAX_NEGLIGIBLE_CHANGE = 0.005
_MIN_HELD_PERIOD_NS = 110_000_000  # A constant transform with a longer period is held between its samples.
_MAX_HELD_PERIODS = 3
_SENT_ONCE_AGE_NS = 1_100_000_000  # A transform whose only sample is older is taken as static.

_get_stamp_ns = attrgetter("stamp_ns")


class MissingTransformError(Exception):
    """A transform is unknown at a stamp. With `is_pending`, a message that is still expected can provide it."""

    def __init__(self, cause: str, is_pending: bool = False) -> None:
        super().__init__(cause)
        self.is_pending = is_pending


class TransformSample(NamedTuple):
    stamp_ns: int
    transform: Transform3


class TransformHistory:
    def __init__(self, description: str, tolerance_ns: int = 0) -> None:
        """`description` names the transform in errors. The first and last samples extend by `tolerance_ns`."""
        self.description, self._tolerance_ns = description, tolerance_ns
        self._samples: list[TransformSample] = []
        self.is_constant = True
        self.last_added_ns: int | None = None

    @property
    def newest(self) -> TransformSample | None:
        return self._samples[-1] if self._samples else None

    @property
    def period_ns(self) -> float:
        """The mean interval between the samples. It is infinite until there are two."""
        samples = self._samples
        return (samples[-1].stamp_ns - samples[0].stamp_ns) / (len(samples) - 1) if len(samples) > 1 else math.inf

    def add_sample(self, stamp_ns: int, transform: Transform3) -> None:
        samples, self.last_added_ns = self._samples, stamp_ns
        if samples:
            newest_ns, newest = samples[-1]
            self.is_constant = self.is_constant and math.dist(transform, newest) < _MAX_CONSTANT_CHANGE
            if stamp_ns < newest_ns - _RETENTION_NS:  # The clock has jumped backwards.
                samples.clear()
            elif stamp_ns == newest_ns:
                samples.pop()
        insort(samples, TransformSample(stamp_ns, transform), key=_get_stamp_ns)
        while len(samples) > _MAX_SAMPLES or (samples[2:3] and samples[0].stamp_ns < stamp_ns - _RETENTION_NS):
            del samples[0]

    def get_transform(self, stamp_ns: int) -> Transform3:
        """Raises MissingTransformError."""
        samples = self._samples
        if not samples:
            raise MissingTransformError(f"{self.description} has not arrived", is_pending=True)
        index = bisect_left(samples, stamp_ns, key=_get_stamp_ns)
        if index < len(samples) and samples[index].stamp_ns == stamp_ns:
            return samples[index].transform
        if index in (0, len(samples)):
            return self._hold_sample(samples[-1 if index else 0], stamp_ns)
        (before_ns, before), (after_ns, after) = samples[index - 1 : index + 1]
        if after_ns - before_ns > MAX_SAMPLE_INTERVAL_NS and math.dist(before, after) > _MAX_NEGLIGIBLE_CHANGE:
            raise MissingTransformError(
                f"{self.description} is too slow: it moves between samples that are over "
                f"{MAX_SAMPLE_INTERVAL_NS / _NS_PER_S:g} s apart",
                is_pending=stamp_ns - before_ns <= MAX_SAMPLE_INTERVAL_NS,  # The later stamp may be an outlier.
            )
        return interpolate_transforms(before, after, stamp_ns - before_ns, after_ns - before_ns)

    def _hold_sample(self, sample: TransformSample, stamp_ns: int) -> Transform3:
        """Return the first or last `sample` if it applies at `stamp_ns`, which is outside the history."""
        age_ns, period_ns = stamp_ns - sample.stamp_ns, self.period_ns
        if len(self._samples) == 1:
            is_static = age_ns > _SENT_ONCE_AGE_NS
        else:
            is_static = period_ns > _MIN_HELD_PERIOD_NS and abs(age_ns) < _MAX_HELD_PERIODS * period_ns
        if (is_static and self.is_constant) or abs(age_ns) <= self._tolerance_ns:
            return sample.transform
        if age_ns < 0:
            raise MissingTransformError(f"{self.description} has only later stamps")
        is_pending = age_ns <= MAX_SAMPLE_INTERVAL_NS
        raise MissingTransformError(f"{self.description} is too slow, is late or has stopped", is_pending)
