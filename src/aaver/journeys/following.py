"""Finding each sighting's successor and the site's travel times together.

This is expectation-maximisation: the steps' probabilities give the times and the looks of true
matches, and those give better probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aaver.journeys.likeness import Likeness
from aaver.journeys.proposing import Proposed, Proposer
from aaver.journeys.steps import Steps
from aaver.journeys.stops import Stops
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.transit import Timetable, Transit
from aaver.journeys.travel import Mask
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers

ROUNDS = 4  # of proposing, each with what the one before has learned
MOST_FITS, SWEEPS, LAST_SWEEPS = 40, 2, 30
SETTLED = 0.0005  # fitting ends when the probabilities move by less than this for each stop
SURE = 0.35  # a step this likely gives its context to the next round
FEW_CHANGES = 0.002  # a round that changes fewer such steps for each stop is the last
HIGHEST_LOG_ODDS = 20


@dataclass
class Contest:
    """Steps that compete, since a stop has one successor and one predecessor at most."""

    first: Indices
    second: Indices
    log_odds: Numbers
    free: Numbers | float = 1.0  # how likely each step's end is not taken by another

    def chances(self, sweeps: int) -> Numbers:
        """Belief propagation (Williams and Lau, 2014). A later call goes on from this one."""
        odds = np.exp(np.minimum(self.log_odds, HIGHEST_LOG_ODDS))
        for _ in range(sweeps):
            offers = odds / _others(self.first, odds * self.free)
            self.free = 1 / _others(self.second, offers)
        wanted = odds * self.free
        chances: Numbers = wanted / (wanted + _others(self.first, wanted))
        return chances

    def steps(self) -> Steps:
        return Steps(self.first, self.second, self.chances(LAST_SWEEPS))


def _others(ends: Indices, odds: Numbers) -> Numbers:
    total: Numbers = 1 + np.bincount(ends, odds)[ends] - odds
    return total


def follow(
    stops: Stops,
    around: Surroundings,
    possible: Callable[[Indices, Indices], Mask],
    gain: float = 1,
    rounds: int = ROUNDS,
) -> Contest:
    """Return the steps between rows that are worth a thought, of those that are `possible`."""
    sure = Steps.joined()
    contest, timetable = Contest(*sure), Timetable.guess(stops)
    for _ in range(rounds if len(stops) > 1 else 0):
        found = Proposer(stops, around, sure).propose(timetable)
        kept = possible(stops.rows[found.first], stops.rows[found.second])
        if not kept.any():
            break
        found = Proposed._make(array[kept] for array in found)
        transit = Transit(
            stops, found.first, found.second, timetable, around.looks.facings[stops.rows]
        )
        likeness = Likeness(stops, found, transit.ways, around, gain)
        contest = Contest(found.first, found.second, transit.log_odds + likeness.evidence)
        chances = contest.chances(SWEEPS)
        for _ in range(MOST_FITS):
            transit.fit(chances)
            likeness.fit(chances)
            contest.log_odds = transit.log_odds + likeness.evidence
            before, chances = chances, contest.chances(SWEEPS)
            if np.abs(chances - before).sum() < SETTLED * len(stops):
                break
        timetable = transit.timetable()
        known, sure = sure.keys, Steps(found.first, found.second, chances).take(chances >= SURE)
        if len(np.setxor1d(known, sure.keys, assume_unique=True)) <= FEW_CHANGES * len(stops):
            break
        del found, transit, likeness  # before the next round's take as much again
    contest.first, contest.second = stops.rows[contest.first], stops.rows[contest.second]
    return contest
