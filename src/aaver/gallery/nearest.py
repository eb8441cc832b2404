"""The nearest-neighbour step: exact among the newest sightings, by an index among the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import sqlalchemy as sql

from aaver.errors import needs_extra
from aaver.gallery.database import Connection, Database, State
from aaver.gallery.file_index import FileIndex
from aaver.gallery.postgres import PostgresDatabase
from aaver.gallery.schema import cameras, open_tracks, sightings
from aaver.gallery.sightings import VECTORS, Condition, Rows, stream_rows, to_rows, unindexed
from aaver.gallery.site import read_site
from aaver.gallery.sqlite import SqliteDatabase
from aaver.inference.card import Card
from aaver.retrieval.distances import Vectors
from aaver.retrieval.judging import Judge
from aaver.retrieval.site import Site

# So many sightings are searched exactly, in memory. A gallery of no more has no index.
MOST_UNINDEXED = 10_000
# If a filter keeps no more than this, reading them all is faster than asking the index.
NARROW = 3000


class Index(Protocol):
    @property
    def last(self) -> int: ...
    @property
    def count(self) -> int: ...
    def nearest(
        self,
        connection: Connection,
        query: Vectors,
        handicaps: Vectors,
        where: list[Condition],
        count: int,
    ) -> Rows | None:
        """Return at least `count` that pass the filter, about the nearest, or None if it cannot.

        Centring will take `handicaps` off the scores of each camera's sightings.
        """


def open_index(database: Database, connection: Connection) -> Index | None:
    """Return the index, built or brought up to date if need be, or None if none is needed."""
    count = _count(connection)
    if count <= MOST_UNINDEXED or database.is_temporary:
        return None
    if isinstance(database, PostgresDatabase):
        with needs_extra("postgres"):
            from aaver.gallery.postgres_index import PostgresIndex
        return PostgresIndex.open(database, connection, count, MOST_UNINDEXED)
    assert isinstance(database, SqliteDatabase)
    return FileIndex.open(database, connection, count, MOST_UNINDEXED)


@dataclass(frozen=True)
class View:
    """What searches need of one revision of a gallery. Threads share it."""

    state: State
    site: Site
    index: Index | None
    recent: Rows  # the sightings that the index lacks
    unsettled: Sequence[int]  # those of them whose tracks may yet go on, and change their vectors
    _judges: list[Judge] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        database: Database,
        connection: Connection,
        state: State,
        before: Self | None,
    ) -> Self | None:
        """Return None for an empty gallery. What still holds of `before` is not read again."""
        if not _count(connection):
            return None
        site = read_site(connection)
        if (
            before is not None
            and before.state.generation == state.generation
            and before.state.last_id <= state.last_id
            and site.count - (before.index.count if before.index else 0) <= MOST_UNINDEXED
        ):
            index, kept, after = before.index, before.recent, before.state.last_id
            if before.unsettled:
                again = stream_rows(connection, sightings.c.id.in_(before.unsettled))
                kept = Rows.joined([kept.take(~np.isin(kept.ids, before.unsettled)), *again])
        else:
            index, kept = open_index(database, connection), to_rows([], site.centres.shape[1])
            after = index.last if index else 0
        recent = Rows.joined([kept, *stream_rows(connection, sightings.c.id > after)])
        is_open = sightings.c.digest.in_(sql.select(open_tracks.c.digest))
        is_recent = sightings.c.id > (index.last if index else 0)
        unsettled = connection.scalars(
            sql.select(sightings.c.id).where(is_open, *unindexed([is_recent]))
        )
        return cls(state, site, index, recent, unsettled.all())

    def judge(self, card: Card) -> Judge:
        """The card is that of the gallery's model, so it is the same at every call."""
        if not self._judges:
            self._judges.append(Judge.of(card, self.site))
        return self._judges[0]

    def shortlist(
        self,
        connection: Connection,
        query: Vectors,
        where: list[Condition],
        count: int,
        centre: bool,
    ) -> Rows:
        """Return up to `count` sightings, nearest first. `centre` centres their vectors."""

        def best(rows: Rows) -> Rows:
            return (self._centred(rows) if centre else rows).nearest(query, count)

        recent = self._centred_recent if centre else self.recent
        if where and self.index and _is_narrow(connection, where):
            return best(to_rows(connection.execute(VECTORS.where(*where)).all(), len(query)))
        if where and len(recent.ids):
            since = sightings.c.id >= int(recent.ids.min())
            passing = sql.select(sightings.c.id).where(since, *unindexed(where))
            kept = np.isin(recent.ids, connection.scalars(passing).all())
            recent = recent.take(kept)
        parts = [recent.nearest(query, count)]
        if self.index:
            handicaps = self.site.centres @ query * centre
            near = self.index.nearest(connection, query, handicaps, where, count)
            older = stream_rows(connection, sightings.c.id <= self.index.last, *unindexed(where))
            parts += map(best, older if near is None else [near])
        return Rows.joined(parts).nearest(query, count)

    @cached_property
    def _centred_recent(self) -> Rows:
        return self._centred(self.recent)

    def _centred(self, rows: Rows) -> Rows:
        return rows._replace(vectors=self.site.centre(rows.vectors, rows.cameras))


def _count(connection: Connection) -> int:
    return int(connection.scalar(sql.select(sql.func.sum(cameras.c.sightings))) or 0)


def _is_narrow(connection: Connection, where: list[Condition]) -> bool:
    beyond = sql.select(sightings.c.id).where(*where).offset(NARROW).limit(1)
    return connection.scalar(beyond) is None
