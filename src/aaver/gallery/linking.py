"""`aaver link`: joining sightings into vehicles, the surest pairs first."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.errors import StorageError
from aaver.gallery import schema
from aaver.gallery.candidates import Pairs, candidate_pairs
from aaver.gallery.database import Database, read_state
from aaver.gallery.groups import Groups
from aaver.gallery.reviews import decided
from aaver.gallery.sightings import IDS_AT_ONCE, problem_of, stream_rows, to_description
from aaver.gallery.site import Site
from aaver.gallery.travel import Passings
from aaver.inference.card import Card
from aaver.parallel import batched
from aaver.retrieval.calibration import DIFFERENT_UP_TO, Calibration, to_probability
from aaver.retrieval.distances import Indices, Vectors

# On held-out vehicles, the lowest that keeps about 95 % of the pairs right.
JOINED_FROM = 0.8
# Two groups are joined only if their members' mean cosine is this share of the joining pair's.
COHESION = 0.6
# Look-alikes are most alike on one camera, so a vehicle that returns to it must look much the same.
RETURN_COSINE = 0.92
CHECKED_MEMBERS = 32
STAND_INS = 2  # for a vehicle's sightings on one camera, in the second round


class Linker:
    """Works on rows of `passings`; `groups` holds sightings' numbers."""

    def __init__(self, vectors: Vectors, passings: Passings, groups: Groups, gap: int) -> None:
        self.vectors, self.passings, self.groups, self.gap = vectors, passings, groups, gap
        self.ids: list[int] = passings.ids.tolist()

    def link(self, rows: Indices, calibration: Calibration) -> list[tuple[int, int, float]]:
        """Join what is sure. Return the likeliest unsure pair between each two vehicles."""
        pairs = [self._round(rows, calibration)]
        # Frames of one pass, or a bus that passes all day, crowd out the other cameras' sightings.
        if len(views := self._views(rows)) < len(rows):
            stand_ins = np.sort([row for own in views for row in own[:STAND_INS]])
            pairs.append(self._round(stand_ins, calibration))
        doubts: dict[frozenset[int], tuple[int, int, float]] = {}
        for first, second, chance in chain.from_iterable(
            _above(each, DIFFERENT_UP_TO) for each in pairs
        ):
            one, other = self.ids[first], self.ids[second]
            if self.groups.verdict(one, other) is None:
                doubts.setdefault(
                    frozenset(map(self.groups.head, (one, other))), (one, other, chance)
                )
        return [doubt for doubt in doubts.values() if self._can_be_one(*map(self._rows, doubt[:2]))]

    def _round(self, rows: Indices, calibration: Calibration) -> Pairs:
        views = np.empty(len(self.ids), np.intp)
        for own in self._views(rows):
            views[own] = own[0]
        pairs = candidate_pairs(self.vectors, rows, views, self.passings, calibration)
        # Pairs within one trip go first, or a commuter's Monday might take the place of Tuesday.
        apart = np.abs(self.passings.times[pairs.first] - self.passings.times[pairs.second])
        order = np.argsort(~(apart <= self.gap), kind="stable")
        for first, second, _ in _above(Pairs._make(each[order] for each in pairs), JOINED_FROM):
            one, other = self.ids[first], self.ids[second]
            if self.groups.verdict(one, other) is None:
                ours, theirs = self._rows(one), self._rows(other)
                cosine = self.vectors[first] @ self.vectors[second]
                if self._look_as_one(ours, theirs, cosine) and self._can_be_one(ours, theirs):
                    self.groups.join(one, other)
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


def link(database: Database, card: Card, settings: dict[str, Any]) -> None:
    """Replace the stored links and unsure pairs."""
    with database.reading() as connection:
        passings, groups = Passings.read(connection, settings["limits"]), decided(connection)
        generation, doubts = read_state(connection).generation, []
        rows = np.flatnonzero(list(_are_usable(connection)))
        if len(rows) > 1:
            site = Site.read(connection)
            vectors, start = np.empty((site.count, site.centres.shape[1]), np.float32), 0
            for part in stream_rows(connection):
                vectors[start : (start := start + len(part.ids))] = site.centre(part).vectors
    if len(rows) > 1:
        calibration = Calibration.of(card.calibration, card.spread, site.scatter)
        doubts = Linker(vectors, passings, groups, settings["gap"]).link(rows, calibration)
    ids = passings.ids.tolist()
    numbers: dict[int, int] = {}  # a vehicle takes its first sighting's number
    links = [(each, numbers.setdefault(groups.head(each), each)) for each in ids]
    with database.writing() as connection:
        if read_state(connection).generation != generation:
            raise StorageError("sightings were removed or embedded again meanwhile; link again")
        for table, values in ((schema.links, links), (schema.doubts, doubts)):
            connection.execute(table.delete())
            for some in batched(values, IDS_AT_ONCE):
                connection.execute(
                    table.insert(), [dict(zip(table.c.keys(), v, strict=True)) for v in some]
                )
        connection.execute(schema.state.update().values(link_settings=settings))


def _are_usable(connection: Connection) -> Iterator[bool]:
    """Only a person can link a picture that is too small, or not one vehicle."""
    c, described = schema.sightings.c, schema.descriptions
    query = sql.select(c.side, c.scene, described).join(described).order_by(c.id)
    for row in connection.execute(query):
        yield not problem_of(to_description(row), row.side, row.scene is not None)
