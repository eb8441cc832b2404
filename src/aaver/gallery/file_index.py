"""A large SQLite gallery's index: a file beside it, which is only a cache.

The file holds a checksum, a line of JSON that says what it covers, and the faiss index.
"""

import json
import math
import shutil
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import IO, Any, NamedTuple, Self

import numpy as np
import sqlalchemy as sql

from aaver.console import progress_bar
from aaver.errors import StorageError
from aaver.gallery.database import Connection, read_state
from aaver.gallery.schema import descriptions, sightings
from aaver.gallery.sightings import (
    IDS_AT_ONCE,
    VECTORS,
    Condition,
    Rows,
    by_centred_score,
    count_where,
    stream_rows,
    to_rows,
    unindexed,
)
from aaver.gallery.sqlite import SqliteDatabase
from aaver.parallel import batched
from aaver.retrieval.approximate import SAMPLE_PER_CLUSTER, load_faiss, probe, trained_index
from aaver.retrieval.distances import Vectors

# A vehicle seen from another side lies far off, so a large share of the clusters is searched.
PROBED_SHARE = 0.45
LEAST_PROBED = 150_000  # sightings
MOST_ASKED = 20 * IDS_AT_ONCE
# Reading a row costs far more than ranking one, so so many times more are ranked than read.
RANKED = 4
CAMERAS = 2**24  # an id in the index is a sighting's number times this, plus its camera's

# One JSON list binds several times faster than a parameter for each number.
_IDS = sql.select(sql.func.json_each(sql.bindparam("ids")).table_valued("value"))
_VECTORS = sql.select(descriptions.c.sighting, descriptions.c.vector).where(
    descriptions.c.sighting.in_(_IDS)
)


class Header(NamedTuple):
    trained_at: int  # the gallery's size then
    last: int  # it holds the sightings up to this number
    stamp: list[object]


class FileIndex:
    """Only the header is read until a search needs the rest."""

    def __init__(self, database: SqliteDatabase, last: int, count: int, body: Any = None) -> None:
        self.last, self.count = last, count
        self._database, self._body, self._lock = database, body, threading.Lock()

    @classmethod
    def open(cls, database: SqliteDatabase, connection: Connection, count: int, spare: int) -> Self:
        """Return an index that lacks at most `spare` of the gallery's `count` sightings."""
        with suppress(OSError), database.side_file(".index").open("rb") as file:
            header = _read_header(file, connection)
            if (
                header
                and (lacking := count_where(connection, sightings.c.id > header.last)) <= spare
            ):
                return cls(database, header.last, count - lacking)
        last = connection.execute(sql.select(sql.func.max(sightings.c.id))).scalar_one()
        return cls(database, last, count, _body_up_to(database, connection, last, count))

    def nearest(
        self,
        connection: Connection,
        query: Vectors,
        handicaps: Vectors,
        where: list[Condition],
        count: int,
    ) -> Rows | None:
        with self._lock:
            if self._body is None:
                self._body = _body_up_to(self._database, connection, self.last, self.count)
        clusters = load_faiss().extract_index_ivf(self._body).nlist
        probes = math.ceil(clusters * max(PROBED_SHARE, LEAST_PROBED / self.count))
        asked, probes = RANKED * count * (1 + bool(where)), probes * (1 + bool(where))
        while asked <= MOST_ASKED:
            (scores,), (found,) = probe(self._body, query[None], asked, probes)
            kept = (found >= 0) & (found // CAMERAS <= self.last)  # the file may have grown since
            ids, cameras = np.divmod(found[kept], CAMERAS)
            camera_of = by_centred_score(ids, cameras, scores[kept], handicaps)
            passing = _passing(connection, camera_of, where, count) if where else camera_of
            first = list(islice(passing, count))
            stored = connection.execute(_VECTORS, {"ids": json.dumps(first)}).all()
            rows = to_rows([(number, camera_of[number], vector) for number, vector in stored])
            if len(rows.ids) >= count:
                return rows
            asked, probes = asked * 2 * max(2, count // (1 + len(rows.ids))), 2 * probes
        return None


def _body_up_to(database: SqliteDatabase, connection: Connection, last: int, count: int) -> Any:
    """Return a faiss index of the `count` sightings up to `last`: read, extended or built anew."""
    body: Any
    header, body = _read(database, connection) or (Header(0, 0, []), None)
    if header.last >= last:
        return body
    if count > 2 * header.trained_at:
        clusters = math.isqrt(count)
        sample = VECTORS.order_by(sightings.c.digest).limit(SAMPLE_PER_CLUSTER * clusters)
        vectors = to_rows(connection.execute(sample).all()).vectors
        header, body = Header(count, 0, []), trained_index(vectors, clusters)
    with progress_bar() as bar:
        task = bar.add_task("Indexing", total=count)
        for rows in stream_rows(connection, sightings.c.id > header.last, sightings.c.id <= last):
            body.add_with_ids(rows.vectors, rows.ids * CAMERAS + rows.cameras)
            bar.update(task, completed=body.ntotal)
    with suppress(OSError, StorageError):  # where it cannot be kept, it serves from memory
        _write(database, Header(header.trained_at, last, _stamp(connection, last)), body)
    return body


def _read_header(file: IO[bytes], connection: Connection) -> Header | None:
    """Return None if it is not of this gallery as it is now."""
    with suppress(ValueError, TypeError, OverflowError):
        file.seek(4)
        header = Header(*json.loads(file.readline(1000)))
        return header if header.stamp == _stamp(connection, int(header.last)) else None
    return None


def _read(database: SqliteDatabase, connection: Connection) -> tuple[Header, Any] | None:
    with suppress(OSError, RuntimeError), database.side_file(".index").open("rb") as file:
        # Read twice, in pieces: whole copies in memory would take longer than that.
        is_whole = file.read(4) == _checksum(iter(lambda: file.read(2**20), b""))
        if is_whole and (header := _read_header(file, connection)):
            faiss = load_faiss()
            return header, faiss.read_index(faiss.PyCallbackIOReader(file.read))
    return None


def _write(database: SqliteDatabase, header: Header, body: Any) -> None:
    path, partial = database.side_file(".index"), database.side_file(".index-partial")
    pieces = [json.dumps(header).encode() + b"\n", load_faiss().serialize_index(body).data]
    # `remove` deletes these files under the same lock, so nothing removed can come back.
    with database.writing() as connection:
        if header.stamp == _stamp(connection, header.last):
            try:
                with partial.open("wb") as file:
                    shutil.copymode(str(database.path), partial)
                    file.writelines([_checksum(pieces), *pieces])
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _passing(
    connection: Connection, ids: Iterable[int], where: list[Condition], step: int
) -> Iterator[int]:
    query = sql.select(sightings.c.id).where(sightings.c.id.in_(_IDS), *unindexed(where))
    for some in batched(ids, step):
        kept = set(connection.scalars(query, {"ids": json.dumps(some)}).all())
        yield from (number for number in some if number in kept)


def _checksum(pieces: Iterable[bytes | memoryview]) -> bytes:
    return reduce(lambda before, piece: zlib.crc32(piece, before), pieces, 0).to_bytes(4)


def _stamp(connection: Connection, last: int) -> list[object]:
    """A gallery restored from a backup uses numbers again, but not at the same millisecond."""
    added = connection.scalar(sql.select(sightings.c.added).where(sightings.c.id == last))
    return [read_state(connection).generation, added]
