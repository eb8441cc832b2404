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

    def fit(self, chances: Numbers) -> Timetable:
        """Learn from the steps' probabilities."""
        cells, shape = self.ways * len(self.widths) + self.bins, (len(self.keys), len(self.widths))
        counts = np.bincount(cells, chances, shape[0] * shape[1]).reshape(shape)
        totals, (origins, destinations) = counts.sum(axis=1), np.divmod(self.keys, self.count)
        backwards = destinations * self.count + origins
        places = self.keys.searchsorted(backwards).clip(max=len(self.keys) - 1)
        back = counts[places] * (self.keys[places] == backwards)[:, None]
        (narrow, narrow_back), (wide, wide_back) = (_kernels(shape[1], s) for s in (NARROW, WIDE))
        blur = (1 / (1 + (totals / FEW_TRIPS) ** 2))[:, None].clip(LEAST_BLUR)
        smooth = (1 - blur) * (counts @ narrow + back @ narrow_back)
        smooth += blur * (counts @ wide + back @ (wide_back + WAY_BACK * wide))
        own = ((1 - blur) * narrow.diagonal() + blur * wide.diagonal()).ravel()[cells] * chances
        usual = counts.sum(axis=0) @ wide + 1 / shape[1]
        unseen = FLAT_SHARE / shape[1] + (1 - FLAT_SHARE) * usual / usual.sum()
        unseen *= UNSEEN_TRIPS
        sent = self.stops.sizes + UNSEEN_TRIPS
        trips = np.maximum(smooth.ravel()[cells] - own, 0) + unseen[self.bins]
        # Flows turn round between morning and evening.
        seen = np.bincount(self.hours, chances)[self.hours] - chances
        due = (totals[self.ways] - chances) * self.hour_shares
        trips *= (seen + HOUR_TRIPS) / (due + HOUR_TRIPS)
        # The side that a camera sees of a vehicle tells which way it goes.
        for cells, usual in self.views:
            seen = np.bincount(cells, chances)[cells] - chances
            trips *= (seen / usual + VIEW_TRIPS) / (totals[self.ways] - chances + VIEW_TRIPS)
        ends, starts = (self._without(each, chances)[each] for each in (self.first, self.second))
        rivals = sent[origins][self.ways] * self.widths[self.bins] * self.arrivals
        self.log_odds = np.log(trips / (rivals * ends * starts))

        rows = np.repeat(len(self.keys) + np.arange(self.count), self.count)
        rows[self.keys] = np.arange(len(self.keys))
        table = np.concatenate([(smooth + unseen) / sent[origins, None], unseen / sent[:, None]])
        shares = np.log(table / self.widths, dtype=np.float32)
        return Timetable(rows.reshape(self.count, self.count), shares)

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


def _kernels(count: int, width: float) -> tuple[Numbers, Numbers]:
    """Return what a trip in each bin gives to each bin, of its own way and of the way back.

    Where two cameras overlap, a vehicle may be seen by either first.
    """
    middles = np.arange(count) + 0.5
    ahead, behind = (
        np.exp(-0.5 * ((middles[:, None] - sign * middles) / width) ** 2) for sign in (1, -1)
    )
    total = width * (2 * np.pi) ** 0.5
    return ahead / total, behind / total
