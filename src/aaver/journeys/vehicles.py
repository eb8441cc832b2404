"""Sightings joined into vehicles, as far as time, place and reviews allow."""

from collections.abc import Callable, Iterable
from itertools import permutations

import numpy as np

from aaver.journeys.groups import Groups
from aaver.journeys.steps import Steps
from aaver.journeys.travel import Passings
from aaver.retrieval.distances import Indices

Review = tuple[int, int, bool]  # two rows, and whether they are one vehicle
PAIRS_AT_ONCE = 10**6
CHECKED_MEMBERS = 32  # of a vehicle are compared by looks, which bounds the work for a bus


class Vehicles:
    """Works on rows of `passings`. `joins` are the steps that it has taken."""

    def __init__(self, passings: Passings, reviews: Iterable[Review] = ()) -> None:
        self.passings, self.groups = passings, Groups()
        same = []
        for first, second, is_same in reviews:
            (self.groups.join if is_same else self.groups.part)(first, second)
            same += [(first, second)] * is_same
        pairs = np.array(same, np.intp).reshape(-1, 2)
        self.joins = Steps(pairs[:, 0], pairs[:, 1], np.ones(len(same)))

    def heads(self) -> Indices:
        """Return for each row one of its vehicle's, which stands for them all."""
        return np.array([self.groups.head(row) for row in range(len(self.passings.ids))], np.intp)

    def join(self, steps: Steps, allows: Callable[[Indices, Indices], bool] | None = None) -> None:
        """Take the steps, the surest first. `allows` is a further test of two vehicles' rows."""
        steps, taken = steps.take(np.argsort(-steps.chances, kind="stable")), []
        for place, pair in enumerate(zip(steps.first.tolist(), steps.second.tolist(), strict=True)):
            if self.can_join(*pair, allows):
                self.groups.join(*pair)
                taken.append(place)
        self.joins = Steps.joined(self.joins, steps.take(taken))

    def can_join(
        self, first: int, second: int, allows: Callable[[Indices, Indices], bool] | None = None
    ) -> bool:
        if self.groups.verdict(first, second) is not None:
            return False
        ours, theirs = self.groups.members(first), self.groups.members(second)
        if allows is None and len(ours) == len(theirs) == 1:  # a step is possible in itself
            return True
        rows, others = np.array(ours), np.array(theirs)
        if allows is not None and not allows(rows, others):
            return False
        step = max(1, PAIRS_AT_ONCE // len(others))
        parts = (rows[start : start + step, None] for start in range(0, len(rows), step))
        return not any(self.passings.exclude(part, others).any() for part in parts)

    def in_order(self) -> Steps:
        """Return the step to each sighting from the one before it, in its pass or its vehicle.

        One that was not joined as such has the chance of its vehicle's weakest join.
        """
        heads, times = self.heads(), self.passings.times
        passes = self.passings.passes(heads)
        order = np.lexsort((times, passes, times[passes], heads))
        first, second = order[:-1], order[1:]
        first = np.where(passes[second] == second, passes[first], first)
        weakest = np.ones(len(heads))
        np.minimum.at(weakest, heads[self.joins.first], self.joins.chances)
        steps = Steps(first, second, weakest[heads[first]]).take(heads[first] == heads[second])
        first, second, chances = self.joins
        pairs = (first, second), (passes[first], passes[second])
        known = (Steps(a, b, chances) for pair in pairs for a, b in permutations(pair))
        return steps._replace(chances=Steps.joined(*known).chances_of(steps))
