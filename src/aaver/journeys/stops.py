"""Sightings in order of time, and how busy their cameras were."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aaver.journeys.travel import Passings
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers

HOUR = 3_600_000
RATE_SPAN = 300_000  # the traffic is counted for so long before and after a sighting
LEAST_SPAN = 10_000


@dataclass(frozen=True)
class Stops:
    passings: Passings
    rows: Indices  # of `passings`, in order of time
    longest: float  # no step takes longer

    @classmethod
    def of(cls, passings: Passings, rows: Indices, longest: float) -> "Stops":
        """Take those of `rows` that have a time."""
        rows = rows[np.isfinite(passings.times[rows])]
        return cls(passings, rows[np.argsort(passings.times[rows], kind="stable")], longest)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def times(self) -> Numbers:
        return self.passings.times[self.rows]

    @cached_property
    def cameras(self) -> Indices:
        """Numbered from 0, without gaps."""
        return np.unique(self.passings.cameras[self.rows], return_inverse=True)[1]

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.cameras)

    @cached_property
    def by_camera(self) -> Indices:
        return np.argsort(self.cameras, kind="stable")

    @cached_property
    def hours(self) -> Indices:
        """Number each camera's hours."""
        keys = (self.times // HOUR).astype(np.intp) * len(self.sizes) + self.cameras
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def rates(self) -> Numbers:
        """Each one's camera's sightings a millisecond, on the busier side of it."""
        earlier, later = self._counts(RATE_SPAN, 0), self._counts(0, RATE_SPAN)
        rates: Numbers = (np.maximum(earlier, later) + (earlier + later) / 2) / (2 * RATE_SPAN)
        # A shorter recording has seen only part of that span's traffic.
        is_first = np.diff(self.times, prepend=-np.inf) > HOUR
        lengths = self.times[np.roll(is_first, -1)] - self.times[is_first]
        rates *= RATE_SPAN / lengths.clip(LEAST_SPAN, RATE_SPAN)[is_first.cumsum() - 1]
        return rates

    @cached_property
    def ties(self) -> Indices:
        """The others on each one's camera that have its very time, as after `add --start`."""
        return self._counts(0, 0) - 1

    def _counts(self, before: float, after: float) -> Indices:
        counts = np.empty(len(self), np.intp)
        for own in np.split(self.by_camera, self.sizes.cumsum()[:-1]):
            at = self.times[own]
            counts[own] = at.searchsorted(at + after, "right") - at.searchsorted(at - before)
        return counts
