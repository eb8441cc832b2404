"""How strangers stand at a site, from pairs that are too far apart in time to be one trip."""

from typing import NamedTuple

import numpy as np

from aaver.journeys.stops import Stops
from aaver.journeys.surroundings import Surroundings
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import STRANGERS, Numbers, turns

APART = 300_000
NEARBY = 200  # a stranger is among so many sightings before or after, so in much the same light
PAIRS, PAIRS_A_STEP, PAIRS_AT_ONCE = 200_000, 40, 10_000
ENOUGH_PAIRS = 200  # so many weigh as much as what is expected beforehand
HIGHEST = 4  # a pair that stands higher counts as this for the scale
USUAL_SQUARE = 0.78  # the mean of strangers' squared standings, up to that
TAIL = np.array([1, 2, 3, 4, 5, 6.5, 30])  # the edges of the bins in which look-alikes are counted
ENOUGH_IN_BIN = 30


class Strangers(NamedTuple):
    scales: Numbers  # how widely they scatter, on each step's way and at its turn
    excess: Numbers  # (places, bins of the tail): the log of how many more there are than is usual

    def excess_at(self, standings: Numbers, places: Indices) -> Numbers:
        middles = np.minimum(TAIL[1:], TAIL[:-1] + 1) - 0.5
        at = np.interp(standings, middles, np.arange(len(middles))) + places * len(middles)
        return np.interp(at, np.arange(self.excess.size), self.excess.ravel())


def measure_strangers(
    stops: Stops, first: Indices, second: Indices, ways: Indices, around: Surroundings
) -> Strangers:
    """Stand in for the steps from `first` to `second` with other pairs of the same cameras."""
    random, looks, judge = np.random.default_rng(0), around.looks, around.judge
    chosen = random.integers(len(ways), size=min(PAIRS, PAIRS_A_STEP * len(ways)))
    ends = np.stack([_near(stops, end[chosen], random) for end in (first, second)])
    # A small camera has few pairs, however often they are drawn.
    kept = np.unique(ends[0] * len(stops) + ends[1], return_index=True)[1]
    places = around.places[stops.rows]
    is_there = (places[ends] == places[np.stack([first[chosen], second[chosen]])]).all(axis=0)
    kept = kept[is_there[kept] & (np.abs(np.subtract(*stops.times[ends[:, kept]])) > APART)]
    rows = stops.rows[ends[:, kept]]
    parts = np.array_split(rows, 1 + len(kept) // PAIRS_AT_ONCE, axis=1)
    standings = np.concatenate([judge.weigh(*map(looks.take, part))[0] for part in parts])
    turned = (turns(*looks.facings[pair]) for pair in (rows, stops.rows[np.stack([first, second])]))
    scales = np.ones(len(ways))
    for theirs, ours in ([t.astype(np.intp) for t in turned], (ways[chosen[kept]], ways)):
        excess = np.minimum(standings, HIGHEST) ** 2 / USUAL_SQUARE - 1
        sums, counts = (np.bincount(theirs, each, ours.max() + 1) for each in (excess, None))
        scale = np.sqrt(1 + sums / (counts + ENOUGH_PAIRS))
        scales, standings = scales * scale[ours], standings / scale[theirs]
    grid = np.arange(TAIL[0], TAIL[-1], 0.1) + 0.05
    usual = np.histogram(grid, TAIL, weights=0.1 * np.exp(np.interp(grid, *STRANGERS)))[0]
    edges = np.arange(len(around.judges) + 1), np.append(-np.inf, TAIL)
    found = np.histogram2d(around.places[rows[0]], standings, edges)[0]
    due = found.sum(axis=1, keepdims=True) * usual
    return Strangers(scales, np.log((found[:, 1:] + ENOUGH_IN_BIN) / (due + ENOUGH_IN_BIN)))


def _near(stops: Stops, places: Indices, random: np.random.Generator) -> Indices:
    """Draw for each stop another one of its camera."""
    cameras, ranks = stops.cameras[places], np.argsort(stops.by_camera)[places]
    ends = stops.sizes.cumsum()[cameras]
    low = np.maximum(ranks - NEARBY, ends - stops.sizes[cameras])
    drawn: Indices = stops.by_camera[random.integers(low, np.minimum(ranks + NEARBY, ends))]
    return drawn
