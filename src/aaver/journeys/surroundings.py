"""Measuring each sighting against the traffic around it, not against the whole gallery.

So a day links the same whatever else is stored, and night is not judged by day.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aaver.inference.card import Card
from aaver.journeys.stops import HOUR
from aaver.journeys.travel import Passings
from aaver.retrieval.distances import TILE, Indices, Vectors
from aaver.retrieval.evidence import Numbers
from aaver.retrieval.judging import CARD_SPREAD, Judge, Looks
from aaver.retrieval.site import Site

PAUSE, LONGEST = 2 * HOUR, 6 * HOUR  # a period ends at such a pause, or after so long
LEAST_SIGHTINGS = 100  # of a period, and of a camera that is measured by itself
MOST_PLACES = 500  # each keeps a sample of vectors


class Surroundings:
    """`vectors` (N, D) are centred in place."""

    def __init__(
        self, passings: Passings, vectors: Vectors, facings: Numbers, rows: Indices, card: Card
    ) -> None:
        self.judge = Judge.of(card, _site(vectors, passings.cameras, rows)[0])
        card = replace(card, spread=card.spread or self.judge.spread / CARD_SPREAD)
        self.judges, self.places = list[Judge](), np.zeros(len(vectors), np.intp)
        for measured, own in _places(passings, rows):
            site, numbers = _site(vectors, passings.cameras, measured)
            for part in np.array_split(own, 1 + len(own) // TILE):
                vectors[part] = site.centre(vectors[part], numbers[passings.cameras[part]])
            self.places[own] = len(self.judges)
            self.judges.append(Judge.of(card, site))
        usual = np.array([judge.spread for judge in self.judges])[self.places]
        self.looks = Looks(vectors, usual.copy(), usual, facings)
        for part in np.array_split(rows, 1 + len(rows) // (16 * TILE)):
            self.looks.spreads[part] = self.spreads(vectors[part], part)

    def spreads(self, vectors: Vectors, rows: Indices) -> Numbers:
        """Measure centred vectors where these rows are."""
        spreads, places = np.empty(len(rows)), self.places[rows]
        for place in np.unique(places):
            spreads[places == place] = self.judges[place].spreads(vectors[places == place])
        return spreads


def _site(vectors: Vectors, cameras: Indices, rows: Indices) -> tuple[Site, Indices]:
    """Return the site of these rows, and each camera's number there."""
    site, numbers = Site.from_vectors(vectors, cameras[rows].tolist(), rows)
    by_camera = np.zeros(cameras.max() + 1, np.intp)
    by_camera[cameras[rows]] = numbers
    return site, by_camera


def _places(passings: Passings, rows: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield the rows that are measured together, and those of them that are judged by it."""
    least = max(LEAST_SIGHTINGS, len(rows) // MOST_PLACES)
    for period in _periods(passings.times, rows, least):
        cameras = passings.cameras[period]
        sizes = np.bincount(cameras)
        # This one comes first, since the others are centred as they go.
        if len(quiet := period[sizes[cameras] < least]):
            yield quiet if len(quiet) >= least else period, quiet
        for camera in np.flatnonzero(sizes >= least):
            yield period[cameras == camera], period[cameras == camera]


def _periods(times: Numbers, rows: Indices, least: int) -> list[Indices]:
    """Sightings without a time come last, as after a long pause."""
    rows = rows[np.argsort(times[rows], kind="stable")]
    at = np.nan_to_num(times[rows], nan=np.nan_to_num(times[rows]).max() + LONGEST)
    is_first = np.diff(at, prepend=-np.inf) > PAUSE
    since = at - at[is_first][is_first.cumsum() - 1]
    cuts = [0]
    for cut in np.flatnonzero(is_first | (np.diff(since // LONGEST, prepend=0) > 0)):
        cuts += [int(cut)] if cuts[-1] + least <= cut <= len(rows) - least else []
    return [np.sort(period) for period in np.split(rows, cuts[1:])]
