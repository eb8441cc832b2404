"""Linking: crops into passes, passes into trips, and trips into vehicles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aaver.inference.card import Card
from aaver.journeys.following import follow
from aaver.journeys.passes import bursts, tracked
from aaver.journeys.returning import look_alikes
from aaver.journeys.steps import Steps
from aaver.journeys.stops import Stops
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.travel import Mask, Passings
from aaver.journeys.vehicles import Review, Vehicles
from aaver.parallel import batched
from aaver.retrieval.distances import TILE, Indices, Vectors
from aaver.retrieval.evidence import Numbers

# Within a pass or a trip, the lowest that keeps 97 % of held-out vehicles' legs right. Then without
# times, as for `same`; and from one trip to another, where a join changes no table.
JOINED_FROM, UNTIMED_FROM, RETURNED_FROM = 0.65, 0.85, 0.95
ASKED_FROM, ASKED_UP_TO = 0.1, 0.95
LEAST_CHANCE = 0.01  # a less likely step is left out of the estimates
# Without times, two groups are joined only if their mean cosine is this share of their best.
COHESION = 0.5
RETURN_COSINE = 0.92
CHECKED_MEMBERS = 32  # of each group, which bounds the work for a bus that passes all day


class Linked(NamedTuple):
    """All in rows."""

    heads: Indices  # for each sighting, one of its vehicle
    joins: Steps  # to each sighting from the one before it, in its pass or its vehicle
    steps: Steps  # from a pass to the next of its trip, joined or not
    doubts: Steps  # worth a person's look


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
        if np.isnan(around.looks.usual).any():  # there is too little to go on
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
            self._join_look_alikes(around, rows, least)
            if len(rows) == len(np.unique(self.vehicles.heads()[before])):
                break

    def result(self) -> Linked:
        vehicles, passings = self.vehicles, self.passings
        heads = vehicles.heads()
        passes = passings.passes(heads)
        joins = vehicles.in_order()
        between = joins.take(passes[joins.first] != passes[joins.second])
        legs = between.take(passings.one_trip(between.first, between.second, self.gap))
        steps = self.steps.take(self._is_open(self.steps)).between(passes).agreeing_with(legs)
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
        contest.log_odds[
            ~self._is_open(Steps(contest.first, contest.second, contest.log_odds))
        ] = -np.inf
        steps = contest.steps()
        self.steps = steps.take(steps.chances >= LEAST_CHANCE)
        self.vehicles.join(steps.take(steps.chances >= JOINED_FROM))
        # Two parts of a trip may surely belong together, although it is open where they meet.
        parts = self.steps.summed(self.vehicles.heads())
        self.vehicles.join(parts.take(parts.chances >= JOINED_FROM))

    def _is_open(self, steps: Steps) -> Mask:
        """Tell the steps that no review rules out."""
        heads, is_open = self.vehicles.heads(), np.ones(len(steps.first), bool)
        ends = np.isin(heads[np.stack(steps[:2])], heads[self.reviewed])
        for place in np.flatnonzero(ends.all(axis=0)):
            pair = int(steps.first[place]), int(steps.second[place])
            is_open[place] = self.vehicles.groups.verdict(*pair) is not False
        return is_open

    def _join_look_alikes(self, around: Surroundings, rows: Indices, least: float) -> None:
        passings, heads, looks = self.passings, self.vehicles.heads(), around.looks
        spans = np.full((len(heads), 2), np.nan)
        np.fmin.at(spans[:, 0], heads, passings.times)
        np.fmax.at(spans[:, 1], heads, passings.times)
        found = look_alikes(
            looks,
            rows,
            passings.cameras[rows],
            spans[heads[rows]],
            np.bincount(heads)[heads[rows]] > 1,
            self.gap,
            around.judge,
        )
        found = found.take(~passings.too_slow(found.first, found.second))
        is_timed = np.isfinite(spans[heads[np.stack(found[:2])], 0]).all(axis=0)
        stands_in = np.zeros(len(heads), bool)
        stands_in[rows] = True

        def allows(ours: Indices, theirs: Indices) -> bool:
            """Keep chains of look-alikes from growing into one vehicle, or into a trip."""
            is_trip = passings.one_trip(ours[:, None], theirs, self.gap).any()
            ours, theirs = (each[stands_in[each]][:CHECKED_MEMBERS] for each in (ours, theirs))
            cosines = looks.vectors[ours] @ looks.vectors[theirs].T
            is_untimed = np.isnan(passings.times[ours, None] + passings.times[theirs])
            shared = cosines[
                is_untimed & (passings.cameras[ours, None] == passings.cameras[theirs])
            ]
            # Look-alikes are most alike on one camera, and time has spoken against a trip.
            strict = cosines if is_trip else shared
            returns = not strict.size or strict.max() >= RETURN_COSINE
            return bool(returns and cosines.mean() >= COHESION * cosines.max())

        is_sure = found.chances >= np.where(is_timed, RETURNED_FROM, least)
        self.vehicles.join(found.take(is_sure), allows)
        self.doubts = Steps.joined(self.doubts, found.take(found.chances >= ASKED_FROM))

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
