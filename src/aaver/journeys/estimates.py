"""The true flows, matched or not, from many ways in which the uncertain steps may have gone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from aaver.journeys.steps import Steps
from aaver.journeys.travel import Mask
from aaver.retrieval.distances import TILE, Indices

DRAWS = (40, 400)  # the fewest and the most; between those, so that
DRAWN_STEPS = 5_000_000  # this many steps are drawn
PERCENTILES = (5, 95)
# The steps' odds are themselves uncertain, by a factor for the site and one for each way. These are
# the shapes of their gamma distributions. A way with no sure step may not be there at all.
# With them, the intervals hold about 90 % of the true flows of held-out vehicles.
SITE_SHAPE, WAY_SHAPES = 4, (0.4, 4)
NONE = -1

Cell = tuple[int, int, int]  # an interval, an origin and a destination


class Estimate(NamedTuple):
    estimated_trips: float
    low: int
    high: int


@dataclass(frozen=True)
class Flows:
    """`steps` lead between N passes."""

    steps: Steps
    cameras: Indices  # (N,)
    intervals: Indices  # (N,), as small numbers

    def legs(self, counted: Mask) -> dict[Cell, Estimate]:
        """Estimate the steps from one camera to another, passing over what is not `counted`."""
        return self._estimates(self._legs(later, counted) for later in self._draws())

    def trips(self, counted: Mask) -> dict[Cell, Estimate]:
        """Estimate the trips from their first `counted` pass to their last."""
        return self._estimates(self._trips(later, counted) for later in self._draws())

    def _draws(self) -> Iterator[Indices]:
        """Yield each pass's successor (N,), or NONE."""
        random, count = np.random.default_rng(0), len(self.cameras)
        first, second, chances = self.steps.take(np.argsort(self.steps.first, kind="stable"))
        ways = self.cameras[first] * (self.cameras.max() + 1) + self.cameras[second]
        ways = np.unique(ways, return_inverse=True)[1]
        shapes = (WAY_SHAPES[0] + np.bincount(ways, chances**4)).clip(max=WAY_SHAPES[1])
        ending = (1 - np.bincount(first, chances, count)).clip(0)
        for _ in range(np.clip(DRAWN_STEPS // len(first), *DRAWS)):
            factors = random.gamma(shapes, 1 / shapes) * random.gamma(SITE_SHAPE, 1 / SITE_SHAPE)
            weights = chances * factors[ways]
            own = np.bincount(first, weights, count)
            marks = random.random(count) * (own + ending)
            goes_on, later = marks < own, np.full(count, NONE)
            places = weights.cumsum().searchsorted((own.cumsum() - own + marks)[goes_on])
            later[goes_on] = second[places.clip(max=len(second) - 1)]
            yield later

    def _visits(self, later: Indices, counted: Mask) -> Indices:
        """Return each pass's next counted one, or NONE."""
        while (passed := np.flatnonzero((later != NONE) & ~counted[later])).size:
            later[passed] = later[later[passed]]
        return np.where(counted, later, NONE)

    def _legs(self, later: Indices, counted: Mask) -> tuple[Indices, Indices]:
        later = self._visits(later, counted)
        first = np.flatnonzero((later != NONE) & (self.cameras[later] != self.cameras))
        return first, later[first]

    def _trips(self, later: Indices, counted: Mask) -> tuple[Indices, Indices]:
        later = self._visits(later, counted)
        is_start = later != NONE
        moves = is_start & (self.cameras[later] != self.cameras)
        last = np.where(is_start, later, np.arange(len(later)))
        is_start[later[is_start]] = False
        while (last != last[last]).any():  # each round doubles the steps that are followed
            moves, last = moves | moves[last], last[last]
        first = np.flatnonzero(is_start & moves)
        return first, last[first]

    def _estimates(self, draws: Iterator[tuple[Indices, Indices]]) -> dict[Cell, Estimate]:
        if not len(self.steps.first):
            return {}
        shape = self.intervals.max() + 1, *[self.cameras.max() + 1] * 2
        found = [
            np.unique(
                np.ravel_multi_index((self.intervals[a], self.cameras[a], self.cameras[b]), shape),
                return_counts=True,
            )
            for a, b in draws
        ]
        keys, counts = map(np.concatenate, zip(*found, strict=True))
        keys, rows = np.unique(keys, return_inverse=True)
        columns = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
        table = coo_array((counts, (rows, columns)), (len(keys), len(found))).tocsr()
        values = list[Estimate]()
        for start in range(0, len(keys), TILE):
            part = table[start : start + TILE].toarray()
            ends = np.percentile(part, PERCENTILES, axis=1, method="nearest")
            values += map(Estimate, part.mean(axis=1).round(1).tolist(), *ends.tolist())
        cells = np.transpose(np.unravel_index(keys, shape)).tolist()
        return {(i, a, b): value for (i, a, b), value in zip(cells, values, strict=True)}
