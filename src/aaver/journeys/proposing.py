"""Proposing each stop's likeliest successors. What time rules out is masked before the ranking."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from aaver.journeys.steps import Steps
from aaver.journeys.stops import Stops
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.transit import Timetable, bins_of
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.evidence import Numbers

KEPT, MOST_STEPS = 12, 3_000_000  # for each stop, and for all of them, which bounds the memory
SLOPE, LEAST_SCORE = 1.6, -4  # evidence rises by about this with the standing; lower is hopeless
CONTEXT = 4  # so many sightings before a step, and after it, help to judge it
MOST_LATER = 20_000  # sightings after a stop are looked at, which bounds the work
BLOCK, SLAB = 128, 8192


class Proposed(NamedTuple):
    first: Indices  # stops
    second: Indices
    standings: Numbers
    contexts: Indices  # how many of a step's two ends have more sightings behind them


@dataclass(frozen=True)
class Proposer:
    """Compares a stop and those before it with a successor, and it with that one's successors.

    So a rear is known again from an earlier rear, although the camera between saw the front.
    """

    stops: Stops
    around: Surroundings
    sure: Steps  # between stops

    def propose(self, timetable: Timetable) -> Proposed:
        past, future = self._context(*self.sure[1::-1]), self._context(*self.sure[:2])
        first, second, standings = map(
            np.concatenate, zip(*self._blocks(past, future, timetable), strict=True)
        )
        longer = (np.diff(past.indptr)[first] > 1) * 1 + (np.diff(future.indptr)[second] > 1)
        return Proposed(first, second, standings.astype(float), longer)

    def _context(self, starts: Indices, ends: Indices) -> csr_array:
        """Return the matrix that sums each stop's vector and those that these steps lead on to."""
        count, rows = len(self.stops), self.stops.rows
        step = csr_array((np.ones(len(starts), np.float32), (starts, ends)), (count, count))
        reach = itself = eye_array(count, dtype=np.float32, format="csr")
        for _ in range(CONTEXT):
            reach = itself + step @ reach
        parts = reach.data, rows[reach.indices], reach.indptr
        return csr_array(parts, (count, len(self.around.places)))

    def _scaled(self, context: csr_array, span: slice) -> tuple[Vectors, Vectors]:
        """Return stops' own vectors and their contexts', whose products are standings."""
        own = self.around.looks.take(rows := self.stops.rows[span])
        alone = own.vectors * own.spreads[:, None].astype(np.float32) ** -0.5
        if not len(self.sure.first):
            return alone, alone[:, :0]
        sums = context[span] @ self.around.looks.vectors
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return alone, sums * self.around.spreads(sums, rows)[:, None].astype(np.float32) ** -0.5

    def _blocks(
        self, past: csr_array, future: csr_array, timetable: Timetable
    ) -> Iterator[tuple[Indices, Indices, Vectors]]:
        times, places = self.stops.times, np.arange(len(self.stops))
        ends = np.minimum(
            times.searchsorted(times + self.stops.longest, "right"), places + MOST_LATER
        )
        for start in range(0, len(places), SLAB):
            slab = places[start : start + SLAB]
            earlier = np.hstack(self._scaled(past, slice(start, start + SLAB))[::-1])
            later = np.hstack(self._scaled(future, slice(start, ends[slab[-1]])))
            earlier /= 2 if len(self.sure.first) else 1
            for rows in np.split(slab, range(BLOCK, len(slab), BLOCK)):
                columns = places[rows[0] : ends[rows[-1]]]
                standings = (
                    earlier[rows - start] @ later[rows[0] - start : columns[-1] - start + 1].T
                )
                scores = SLOPE * standings + self._log_odds(rows, columns, timetable)
                best = np.argpartition(scores, -min(KEPT, len(columns)), axis=1)[:, -KEPT:]
                scores = np.take_along_axis(scores, best, axis=1)
                dropped = max(scores.size - max(MOST_STEPS // len(places), 2) * len(rows), 0)
                least = max(np.partition(scores, dropped, None)[dropped], LEAST_SCORE)
                row, rank = np.nonzero(scores >= least)
                yield rows[row], columns[best[row, rank]], standings[row, best[row, rank]]

    def _log_odds(self, rows: Indices, columns: Indices, timetable: Timetable) -> Vectors:
        stops, longest = self.stops, np.float32(self.stops.longest)
        lengths = (stops.times[columns] - stops.times[rows, None]).astype(np.float32)
        is_out = (lengths > longest) | (columns <= rows[:, None])
        if stops.passings.limits:
            pairs = stops.rows[rows, None], stops.rows[columns]
            is_out |= stops.passings.too_fast(*pairs) | stops.passings.too_slow(*pairs)
        cells = (timetable.rows[stops.cameras[rows]] * timetable.shares.shape[1]).take(
            stops.cameras[columns], axis=1
        )
        cells += bins_of(lengths.clip(0, longest, out=lengths))
        odds: Vectors = timetable.shares.take(cells)
        odds -= np.log(stops.rates[columns], dtype=np.float32)
        odds[is_out] = -np.inf
        return odds
