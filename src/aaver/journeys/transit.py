"""How many of a camera's vehicles reach each other camera next, and how long they take.

A *way* leads from one camera to another. Times fall into bins that are a tenth of their length
wide, so one smoothing suits a junction and a ring road.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.journeys.stops import Stops
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import SIDE_ON, Numbers

UNIT, BINS_A_UNIT = 6000, 10  # below about this many milliseconds, the bins are equally wide
NARROW, WIDE = 1.5, 7.0  # in bins: how far a trip speaks for other lengths
FEW_TRIPS = 4  # a way with so many is smoothed half narrowly and half widely
LEAST_BLUR = 0.08  # some vehicles stop on the way
WAY_BACK = 0.03  # what a trip counts for the opposite direction
UNSEEN_TRIPS = 0.1  # each way is taken to have so many more
FLAT_SHARE = 0.1  # of those take any time at all, and the rest what the site's trips take
LEAST_TRIPS = 0.05  # a way with fewer, there and back, has only those
HOUR_TRIPS = 10  # an hour with so many trips on a way is trusted as much as all hours together
END_SIGHTINGS = 5  # the same for the share of a camera's sightings that begin or end a trip
VIEW_TRIPS = 4  # and for the side of the vehicles that take a way
LEAST_END = 0.03
FIRST_GUESS = 1 / 16  # of a camera's vehicles take each way, before anything is known


def bins_of(lengths: NDArray[np.floating]) -> Indices:
    bins: Indices = (np.arcsinh(lengths / UNIT) * BINS_A_UNIT).astype(np.intp)
    return bins


def shrunk(keys: Indices, values: Numbers, weights: Numbers, strength: float) -> Numbers:
    """Return for each value the weighted mean of the others with its key, drawn towards 0.

    Leaving its own out keeps a chance match from vouching for itself.
    """
    sums, counts = np.bincount(keys, weights * values), np.bincount(keys, weights)
    means: Numbers = (sums[keys] - weights * values) / (counts[keys] - weights + strength)
    return means


class Timetable(NamedTuple):
    """The log-share of a camera's vehicles that take a way, for each millisecond of its length."""

    rows: Indices  # (C, C): each way's row
    shares: NDArray[np.float32]  # (rows, bins)

    @classmethod
    def guess(cls, stops: Stops) -> "Timetable":
        widths, count = _widths(stops), len(stops.sizes)
        shares = np.log(FIRST_GUESS / len(widths) / widths, dtype=np.float32)
        return cls(np.zeros((count, count), np.intp), shares[None])


class _Smoothed(NamedTuple):
    rows: Indices  # each way's; the last is for all that have next to no trips
    trips: NDArray[np.float32]  # (rows, bins)
    own: NDArray[np.float32]  # (rows, bins): what a trip there gives to its own bin
    unseen: Numbers  # (bins,)


class Transit:
    """The odds, by time and place alone, of given steps between `stops`."""

    def __init__(
        self, stops: Stops, first: Indices, second: Indices, known: Timetable, facings: Numbers
    ) -> None:
        self.stops, self.first, self.second = stops, first, second
        self.widths, self.count = _widths(stops), len(stops.sizes)
        origins, destinations = stops.cameras[first], stops.cameras[second]
        self.bins = bins_of(stops.times[second] - stops.times[first])
        self.keys, self.ways = np.unique(origins * self.count + destinations, return_inverse=True)
        hours = stops.hours[first] * self.count + destinations
        self.hours = np.unique(hours, return_inverse=True)[1]
        self.hour_shares = np.bincount(stops.hours)[stops.hours[first]] / stops.sizes[origins]
        views = np.sign(np.nan_to_num(facings - SIDE_ON)).astype(np.intp) + 1  # front, side, rear
        cells = stops.cameras * 3 + views
        usual = np.bincount(cells)[cells] / stops.sizes[stops.cameras]
        self.views = [(self.ways * 3 + views[end], usual[end]) for end in (first, second)]
        self.arrivals = np.maximum(stops.rates[second], stops.ties[second] / self.widths[self.bins])
        self.log_odds = known.shares[known.rows[origins, destinations], self.bins] - np.log(
            self.arrivals
        )

    def fit(self, chances: Numbers) -> None:
        """Learn from the steps' probabilities."""
        totals = np.bincount(self.ways, chances).astype(float)
        self.smoothed = smoothed = self._smooth(chances, totals)
        cells = smoothed.rows[self.ways] * len(self.widths) + self.bins
        others = smoothed.trips.ravel()[cells] - smoothed.own.ravel()[cells] * chances
        trips = np.maximum(others, 0) + smoothed.unseen[self.bins]
        # Flows turn round between morning and evening.
        seen = np.bincount(self.hours, chances)[self.hours] - chances
        due = (totals[self.ways] - chances) * self.hour_shares
        trips *= (seen + HOUR_TRIPS) / (due + HOUR_TRIPS)
        # The side that a camera sees of a vehicle tells which way it goes.
        for cells, usual in self.views:
            seen = np.bincount(cells, chances)[cells] - chances
            trips *= (seen / usual + VIEW_TRIPS) / (totals[self.ways] - chances + VIEW_TRIPS)
        ends, starts = (self._without(each, chances)[each] for each in (self.first, self.second))
        sent = self.stops.sizes[self.stops.cameras[self.first]] + UNSEEN_TRIPS
        rivals = sent * self.widths[self.bins] * self.arrivals
        self.log_odds = np.log(trips / (rivals * ends * starts))

    def timetable(self) -> Timetable:
        """Return what the last fit has learned."""
        places, trips, _, unseen = self.smoothed
        keys, sent = self.keys[places < len(trips) - 1], self.stops.sizes[:, None] + UNSEEN_TRIPS
        rows = np.repeat(len(keys) + np.arange(self.count), self.count)
        rows[keys] = np.arange(len(keys))
        table = np.concatenate([(trips[:-1] + unseen) / sent[keys // self.count], unseen / sent])
        shares = np.log(table / self.widths, dtype=np.float32)
        return Timetable(rows.reshape(self.count, self.count), shares)

    def _smooth(self, chances: Numbers, totals: Numbers) -> _Smoothed:
        backwards = self.keys % self.count * self.count + self.keys // self.count
        opposite = self.keys.searchsorted(backwards).clip(max=len(self.keys) - 1)
        has_back = self.keys[opposite] == backwards
        is_used = totals + has_back * totals[opposite] >= LEAST_TRIPS
        used, bins = int(is_used.sum()), len(self.widths)
        rows = np.where(is_used, is_used.cumsum() - 1, used)
        cells = rows[self.ways] * bins + self.bins
        counts = np.bincount(cells, chances, (used + 1) * bins).reshape(-1, bins).astype(np.float32)
        (narrow, narrow_back), (wide, wide_back) = (_kernels(bins, s) for s in (NARROW, WIDE))
        usual = counts.sum(axis=0) @ wide + 1 / bins
        unseen = UNSEEN_TRIPS * (FLAT_SHARE / bins + (1 - FLAT_SHARE) * usual / usual.sum())
        counts[used] = 0
        back = counts[np.append(np.where(has_back, rows[opposite], used)[is_used], used)]
        blur = (1 / (1 + (counts.sum(axis=1, keepdims=True) / FEW_TRIPS) ** 2)).clip(LEAST_BLUR)
        trips = (1 - blur) * (counts @ narrow + back @ narrow_back)
        trips += blur * (counts @ wide + back @ (wide_back + WAY_BACK * wide))
        own = (1 - blur) * narrow.diagonal() + blur * wide.diagonal()
        return _Smoothed(rows, trips, own, unseen)

    def _without(self, ends: Indices, chances: Numbers) -> Numbers:
        """Return for each stop the share of those like it that are this end of no step."""
        ones = np.ones(len(self.stops))
        lacking: Numbers = ones - np.bincount(ends, chances, len(ones))
        shares = 0.5 + shrunk(self.stops.cameras, lacking - 0.5, ones, END_SIGHTINGS)
        shares += shrunk(self.stops.hours, lacking - shares, ones, 4 * END_SIGHTINGS)
        return shares.clip(LEAST_END, 1)


def _widths(stops: Stops) -> Numbers:
    count = int(bins_of(np.array(float(stops.longest)))) + 2
    return np.diff(UNIT * np.sinh(np.arange(count + 1) / BINS_A_UNIT))


def _kernels(count: int, width: float) -> NDArray[np.float32]:
    """Return what a trip in each bin gives to each bin, of its own way and of the way back.

    Where two cameras overlap, a vehicle may be seen by either first.
    """
    middles = np.arange(count) + 0.5
    ahead, behind = (
        np.exp(-0.5 * ((middles[:, None] - sign * middles) / width) ** 2) for sign in (1, -1)
    )
    total = width * (2 * np.pi) ** 0.5
    return np.array(np.round([ahead / total, behind / total], 9), np.float32)
