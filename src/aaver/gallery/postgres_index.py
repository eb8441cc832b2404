"""A large PostgreSQL gallery's index: a table of half-precision vectors under pgvector's IVFFlat.

Like the index beside an SQLite file, it is only a cache, and holds the sightings up to some number.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sql
from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.gallery.database import read_state
from aaver.gallery.postgres import INDEX, PostgresDatabase
from aaver.gallery.schema import sightings
from aaver.gallery.sightings import (
    VECTORS,
    Condition,
    Rows,
    by_centred_score,
    count_where,
    stream_rows,
    to_rows,
    unindexed,
)
from aaver.retrieval.distances import Vectors

PROBED_SHARE = 0.5
RANKED = 3  # times as many rows as are read, since centring reorders them
LEAST_PROBED = 50_000  # sightings
MOST_LENGTH = 4000  # of a vector that pgvector can index

_INDEXED = sql.table(INDEX, sql.column("sighting"), sql.column("vector", HALFVEC()))
_LISTS = sql.text(
    "SELECT split_part(reloptions[1], '=', 2)::int FROM pg_class "
    f"WHERE oid = to_regclass('{INDEX}_lists')"
)


@dataclass(frozen=True)
class PostgresIndex:
    last: int
    count: int
    lists: int

    @classmethod
    def open(
        cls, database: PostgresDatabase, connection: Connection, count: int, spare: int
    ) -> Self | None:
        """Bring the index up to date for later transactions, and return it as this one sees it."""
        # First, since reading the index would take a lock that rebuilding it has to wait for.
        with database.indexing() as writer:
            if writer is not None:
                index = cls._read(writer, count)
                if index is None or count - index.count > spare:
                    _catch_up(writer, count)
        return cls._read(connection, count)

    def nearest(
        self,
        connection: Connection,
        query: Vectors,
        handicaps: Vectors,
        where: list[Condition],
        count: int,
    ) -> Rows | None:
        share = max(PROBED_SHARE, LEAST_PROBED / self.count) * (1 + bool(where))
        probes = math.ceil(self.lists * min(1, share))
        # Without an iterative scan, a filter would only thin out what the first lists hold.
        connection.exec_driver_sql(
            f"SET LOCAL ivfflat.probes = {probes}; "
            "SET LOCAL ivfflat.iterative_scan = relaxed_order; "
            "SET LOCAL enable_sort = off; SET LOCAL jit = off"
        )
        distance = _INDEXED.c.vector.max_inner_product(query)
        near = sql.select(_INDEXED.c.sighting, distance.label("distance")).where(
            _INDEXED.c.sighting + 0 <= self.last
        )
        if where:
            near = near.join(sightings, sightings.c.id == _INDEXED.c.sighting).where(
                *unindexed(where)
            )
        best = near.order_by(distance).limit(RANKED * count).subquery()
        camera = sql.select(sightings.c.camera).where(sightings.c.id == best.c.sighting)
        ranked = connection.execute(
            sql.select(best.c.sighting, camera.scalar_subquery(), -best.c.distance)
        ).all()
        connection.exec_driver_sql("RESET enable_sort")
        if len(ranked) < count:
            return None
        numbers, cameras, scores = map(np.array, zip(*ranked, strict=True))
        ids = list(by_centred_score(numbers, cameras, scores, handicaps))[:count]
        found = VECTORS.where(
            sightings.c.id == sql.any_(sql.bindparam("ids", ids, sql.ARRAY(sql.BigInteger)))
        )
        return to_rows(connection.execute(found).all())

    @classmethod
    def _read(cls, connection: Connection, count: int) -> Self | None:
        lists = connection.scalar(_LISTS)
        last = lists and connection.scalar(sql.select(sql.func.max(_INDEXED.c.sighting)))
        if not last:
            return None
        return cls(last, count - count_where(connection, sightings.c.id > last), lists)


def _catch_up(connection: Connection, count: int) -> None:
    length = to_rows(connection.execute(VECTORS.limit(1)).all()).vectors.shape[1]
    if length > MOST_LENGTH:
        return
    connection.exec_driver_sql(
        f"CREATE TABLE IF NOT EXISTS {INDEX} (sighting bigint PRIMARY KEY "
        f"REFERENCES sightings ON DELETE CASCADE, vector halfvec({length}) NOT NULL)"
    )
    last = connection.scalar(sql.select(sql.func.max(_INDEXED.c.sighting))) or 0
    with progress_bar() as bar:
        task = bar.add_task("Indexing", total=read_state(connection).last_id)
        for rows in stream_rows(connection, sightings.c.id > last):
            _insert(connection, rows)
            bar.update(task, completed=int(rows.ids[-1]))
    lists = math.isqrt(count)
    if lists >= 2 * (connection.scalar(_LISTS) or 0):
        # pgvector clusters 50 vectors a list in memory. Searches use the old lists until the end.
        megabytes = 64 + (400 * lists * length + 250 * lists**2) // 2**20
        connection.exec_driver_sql(
            f"SET LOCAL maintenance_work_mem = '{megabytes}MB'; "
            f"CREATE INDEX {INDEX}_next ON {INDEX} "
            f"USING ivfflat (vector halfvec_ip_ops) WITH (lists = {lists}); "
            f"DROP INDEX IF EXISTS {INDEX}_lists; "
            f"ALTER INDEX {INDEX}_next RENAME TO {INDEX}_lists; ANALYZE"
        )


def _insert(connection: Connection, rows: Rows) -> None:
    """COPY in pgvector's binary form, which is many times faster than vectors as text."""
    header = rows.vectors.shape[1].to_bytes(2) + bytes(2)
    with (
        connection.connection.cursor() as cursor,  # type: ignore[attr-defined]
        cursor.copy(f"COPY {INDEX} FROM STDIN (FORMAT BINARY)") as copy,
    ):
        copy.set_types(["bigint", "bytea"])
        for number, vector in zip(rows.ids.tolist(), rows.vectors.astype(">f2"), strict=True):
            copy.write_row((number, header + vector.tobytes()))
