"""Linking: crops into passes, passes into trips, and trips into vehicles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aaver.console import note
from aaver.inference.card import Card
from aaver.journeys.following import follow
from aaver.journeys.passes import bursts, tracked
from aaver.journeys.returning import RETURNED_FROM, UNTIMED_FROM, join_look_alikes
from aaver.journeys.steps import Steps
from aaver.journeys.stops import Stops
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.travel import Mask, Passings
from aaver.journeys.vehicles import CHECKED_MEMBERS, Review, Vehicles
from aaver.parallel import batched
from aaver.retrieval.distances import TILE, Indices, Vectors
from aaver.retrieval.evidence import Numbers

JOINED_FROM = 0.65  # the lowest that keeps 97 % of held-out vehicles' legs right
# A less sure step may lead into another vehicle's trip, so two parts with so many pairs of passes
# between them must also look alike as wholes.
UNCHECKED_FROM, CHECKED_PAIRS, LEAST_MEAN_STANDING = 0.9, 4, 2.5
# A way with fewer steps must keep within so many median deviations of the matches' cosines.
FEW_STEPS, FENCE, LEAST_DEVIATION = 4, 10, 0.02
ASKED_FROM, ASKED_UP_TO = 0.1, 0.95
LEAST_CHANCE = 0.01  # a less likely step is left out of the estimates


class Linked(NamedTuple):
    """All in rows."""

    heads: Indices  # for each sighting, one of its vehicle
    joins: Steps  # to each sighting from the one before it, in its pass or its vehicle
    steps: Steps  # from a pass to the next of its trip, joined or not
    doubts: Steps  # worth a person's look


def _misfits(passings: Passings, steps: Steps, vectors: Vectors) -> Indices:
    """Return where a step on a seldom taken way is far less alike than all the site's matches.

    A small site has too few matches to unlearn what is usual elsewhere, however alike they all are.
    """
    places = np.flatnonzero(steps.chances >= ASKED_FROM)
    taken = steps.take(places)
    if len(places) < FEW_STEPS * 2:
        return places[:0]
    parts = np.array_split(np.stack(taken[:2]), 1 + len(places) // TILE, axis=1)
    cosines = np.concatenate([np.vecdot(*vectors[part]) for part in parts])
    middle = np.median(cosines)
    least = middle - FENCE * max(float(np.median(np.abs(cosines - middle))), LEAST_DEVIATION)
    ways = Steps(passings.cameras[taken.first], passings.cameras[taken.second], taken.chances).keys
    _, way, counts = np.unique(ways, return_inverse=True, return_counts=True)
    odd: Indices = places[(cosines < least) & (counts[way] < FEW_STEPS)]
    return odd


def _trips(passings: Passings, steps: Steps, around: Surroundings) -> Steps:
    """Return the steps to take."""

    def look_as_one(ours: Indices, theirs: Indices) -> bool:
        pairs = map(around.looks.take, (ours[-CHECKED_MEMBERS:, None], theirs[:CHECKED_MEMBERS]))
        is_short = len(ours) * len(theirs) < CHECKED_PAIRS
        return is_short or bool(around.judge.weigh(*pairs)[0].mean() >= LEAST_MEAN_STANDING)

    trips = Vehicles(passings)
    trips.join(steps.take(steps.chances >= UNCHECKED_FROM))
    trips.join(steps.take(steps.chances >= JOINED_FROM), look_as_one)
    # Two parts of a trip may surely belong together, although it is open where they meet.
    parts = steps.summed(trips.heads())
    trips.join(parts.take(parts.chances >= JOINED_FROM), look_as_one)
    return trips.joins


class Linker:
    def __init__(self, passings: Passings, reviews: Sequence[Review], gap: int) -> None:
        self.passings, self.gap = passings, gap
        self.vehicles = Vehicles(passings, reviews)
        self.reviewed = np.array(self.vehicles.groups.mentioned(), np.intp)
        self.vehicles.join(tracked(passings))
        self.steps = self.doubts = Steps.joined()

    def link(self, vectors: Vectors, facings: Numbers, usable: Indices, card: Card) -> None:
        """Join what is sure among the `usable` rows. The `vectors` are overwritten."""
        around = Surroundings(self.passings, vectors, facings, usable, card)
        if np.isnan(around.looks.usual).any():
            note("this model needs more vehicles in the gallery before it can link any by looks")
            return
        crops = bursts(self.passings, usable, around)
        crops = Steps.joined(tracked(self.passings), crops.take(crops.chances >= JOINED_FROM))
        self.vehicles.join(crops)
        # The site is learned without the reviews, so that an answer moves only what it is about.
        rows = self._pool(around, usable, crops.components(len(vectors)))
        self._join_trips(around, rows)
        # A bus's many sightings on one camera hide those on the others at first.
        for least in (UNTIMED_FROM, RETURNED_FROM):
            before, rows = rows, self._pool(around, rows, self.vehicles.heads())
            found = join_look_alikes(self.vehicles, around, rows, self.gap, least)
            self.doubts = Steps.joined(self.doubts, found.take(found.chances >= ASKED_FROM))
            if len(rows) == len(np.unique(self.vehicles.heads()[before])):
                break

    def result(self) -> Linked:
        vehicles, passings = self.vehicles, self.passings
        heads = vehicles.heads()
        passes = passings.passes(heads)
        joins = vehicles.in_order()
        between = joins.take(passes[joins.first] != passes[joins.second])
        legs = between.take(passings.one_trip(between.first, between.second, self.gap))
        steps = self.steps.take(self._is_open(*self.steps[:2])).between(passes).agreeing_with(legs)
        ranks = np.argsort(np.argsort(passings.times, kind="stable"))
        steps = steps.take(ranks[steps.first] < ranks[steps.second])  # merged passes may make loops
        doubts = Steps.joined(self.steps.summed(heads), self.doubts).best_between(heads)
        doubts = doubts.take(doubts.chances >= ASKED_FROM)
        is_possible = list(map(vehicles.can_join, doubts.first.tolist(), doubts.second.tolist()))
        shaky = between.take(between.chances < ASKED_UP_TO)
        doubts = Steps.joined(doubts.take(np.array(is_possible, bool)), shaky)
        return Linked(heads, joins, steps.take(steps.chances >= LEAST_CHANCE), doubts)

    def _join_trips(self, around: Surroundings, rows: Indices) -> None:
        passings = self.passings
        longest = max([self.gap, *(most for _, most in passings.limits.values() if most < np.inf)])

        def possible(first: Indices, second: Indices) -> Mask:
            return passings.one_trip(first, second, self.gap) & ~passings.exclude(first, second)

        contest = follow(Stops.of(passings, rows, longest), around, possible)
        contest.log_odds[~self._is_open(contest.first, contest.second)] = -np.inf
        steps = contest.steps()
        if len(odd := _misfits(passings, steps, around.looks.vectors)):
            contest.log_odds[odd] = -np.inf
            steps = contest.steps()
        self.steps = steps.take(steps.chances >= LEAST_CHANCE)
        self.vehicles.join(_trips(passings, self.steps, around))

    def _is_open(self, first: Indices, second: Indices) -> Mask:
        """Tell the steps that no review rules out."""
        heads, is_open = self.vehicles.heads(), np.ones(len(first), bool)
        is_reviewed = np.isin(heads, heads[self.reviewed])
        for place in np.flatnonzero(is_reviewed[first] & is_reviewed[second]):
            pair = int(first[place]), int(second[place])
            is_open[place] = self.vehicles.groups.verdict(*pair) is not False
        return is_open

    def _pool(self, around: Surroundings, rows: Indices, groups: Indices) -> Indices:
        """Give the earliest of each group's `rows` the mean looks of them all. Return those."""
        looks, rows = around.looks, rows[np.lexsort((self.passings.times[rows], groups[rows]))]
        _, starts, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
        members = csr_array(
            (np.ones(len(rows), np.float32), rows, np.append(starts, len(rows))),
            (len(starts), len(groups)),
        )
        for some in batched(np.flatnonzero(sizes > 1), TILE):
            sums, heads = members[some] @ looks.vectors, rows[starts[some]]
            looks.vectors[heads] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
            looks.spreads[heads] = around.spreads(looks.vectors[heads], heads)
        return np.sort(rows[starts])
