"""Joining sightings into vehicles, the surest pairs first."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from aaver.journeys.groups import Groups
from aaver.journeys.pairs import Pairs, candidate_pairs
from aaver.journeys.travel import Passings
from aaver.retrieval.calibration import DIFFERENT_UP_TO, to_probability
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.judging import Judge

# On held-out vehicles, the lowest that keeps about 95 % of the pairs right.
JOINED_FROM = 0.8
# Two groups are joined only if their members' mean cosine is this share of the joining pair's.
COHESION = 0.6
# Look-alikes are most alike on one camera, so a vehicle that returns to it must look much the same.
RETURN_COSINE = 0.92
CHECKED_MEMBERS = 32  # of each group, which bounds the work for a bus that passes all day
STAND_INS = 2  # for a vehicle's sightings on one camera, in the second round


Pair = tuple[int, int, float]  # two sightings, and the probability that they are one vehicle


class Linked(NamedTuple):
    vehicles: list[tuple[int, int]]  # each sighting, and the first of its vehicle
    joins: list[Pair]
    doubts: list[Pair]  # the likeliest unsure pair between each two vehicles


class Linker:
    """Works on rows of `passings`; `groups` holds sightings' numbers."""

    vectors: Vectors

    def __init__(self, passings: Passings, groups: Groups, gap: int) -> None:
        self.passings, self.groups, self.gap = passings, groups, gap
        self.ids: list[int] = passings.ids.tolist()
        self.joins: list[Pair] = []
        self.doubts: list[Pair] = []

    def result(self) -> Linked:
        numbers: dict[int, int] = {}
        vehicles = [(each, numbers.setdefault(self.groups.head(each), each)) for each in self.ids]
        return Linked(vehicles, self.joins, self.doubts)

    def link(self, vectors: Vectors, rows: Indices, judge: Judge) -> None:
        """Join what is sure among `rows` of the centred `vectors`."""
        self.vectors = vectors
        pairs = [self._round(rows, judge)]
        # Frames of one pass, or a bus that passes all day, crowd out the other cameras' sightings.
        if len(views := self._views(rows)) < len(rows):
            stand_ins = np.sort([row for own in views for row in own[:STAND_INS]])
            pairs.append(self._round(stand_ins, judge))
        doubts: dict[frozenset[int], tuple[int, int, float]] = {}
        for first, second, chance in chain.from_iterable(
            _above(each, DIFFERENT_UP_TO) for each in pairs
        ):
            one, other = self.ids[first], self.ids[second]
            if self.groups.verdict(one, other) is None:
                doubts.setdefault(
                    frozenset(map(self.groups.head, (one, other))), (one, other, chance)
                )
        self.doubts = [
            doubt for doubt in doubts.values() if self._can_be_one(*map(self._rows, doubt[:2]))
        ]

    def _round(self, rows: Indices, judge: Judge) -> Pairs:
        views = np.empty(len(self.ids), np.intp)
        for own in self._views(rows):
            views[own] = own[0]
        pairs = candidate_pairs(self.vectors, rows, views, self.passings, judge)
        # Pairs within one trip go first, or a commuter's Monday might take the place of Tuesday.
        apart = np.abs(self.passings.times[pairs.first] - self.passings.times[pairs.second])
        order = np.argsort(~(apart <= self.gap), kind="stable")
        for first, second, chance in _above(
            Pairs._make(each[order] for each in pairs), JOINED_FROM
        ):
            one, other = self.ids[first], self.ids[second]
            if self.groups.verdict(one, other) is None:
                ours, theirs = self._rows(one), self._rows(other)
                cosine = self.vectors[first] @ self.vectors[second]
                if self._look_as_one(ours, theirs, cosine) and self._can_be_one(ours, theirs):
                    self.groups.join(one, other)
                    self.joins.append((one, other, chance))
        return pairs

    def _rows(self, sighting: int) -> Indices:
        return self.passings.ids.searchsorted(self.groups.members(sighting))

    def _look_as_one(self, ours: Indices, theirs: Indices, joining: float) -> bool:
        """Keep chains of look-alikes from growing into one vehicle."""
        ours, theirs = ours[:CHECKED_MEMBERS], theirs[:CHECKED_MEMBERS]
        cosines = self.vectors[ours] @ self.vectors[theirs].T
        shared = cosines[self.passings.cameras[ours, None] == self.passings.cameras[theirs]]
        returns = not len(shared) or shared.max() >= RETURN_COSINE
        returns = returns or self.passings.one_track(ours[:, None], theirs).any()
        return bool(returns and cosines.mean() >= COHESION * joining)

    def _can_be_one(self, ours: Indices, theirs: Indices) -> bool:
        if len(ours) == len(theirs) == 1:  # candidates are checked already
            return True
        parts = np.array_split(ours, 1 + len(ours) * len(theirs) // 10**6)
        return not any(self.passings.exclude(part[:, None], theirs).any() for part in parts)

    def _views(self, rows: Indices) -> list[list[int]]:
        """Sort rows by their vehicle and camera."""
        found: dict[tuple[int, int], list[int]] = {}
        for row, camera in zip(rows.tolist(), self.passings.cameras[rows].tolist(), strict=True):
            found.setdefault((self.groups.head(self.ids[row]), camera), []).append(row)
        return list(found.values())


def _above(pairs: Pairs, least: float) -> Iterator[tuple[int, int, float]]:
    chances = to_probability(pairs.log_odds)
    kept = chances >= least
    return zip(
        pairs.first[kept].tolist(), pairs.second[kept].tolist(), chances[kept].tolist(), strict=True
    )
