"""A large SQLite gallery's index: a file beside it, which is only a cache.

The file holds a checksum, a line of JSON that says what it covers, and the faiss index.
"""

import json
import math
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any, Self

import faiss
import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.errors import StorageError
from aaver.gallery.database import Database, index_files, read_state
from aaver.gallery.schema import descriptions, sightings
from aaver.gallery.sightings import (
    IDS_AT_ONCE,
    VECTORS,
    Condition,
    Rows,
    count_where,
    stream_rows,
    to_rows,
    unindexed,
)
from aaver.parallel import batched
from aaver.retrieval.approximate import SAMPLE_PER_CLUSTER, probe, trained_index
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


@dataclass
class FileIndex:
    faiss_index: Any
    trained_at: int  # the gallery's size then
    last: int  # it holds the sightings up to this number

    @property
    def count(self) -> int:
        return int(self.faiss_index.ntotal)

    @classmethod
    def open(cls, database: Database, connection: Connection, count: int, spare: int) -> Self:
        """Return an index that lacks at most `spare` of the gallery's `count` sightings."""
        index = cls._read(database, connection)
        if index is not None and count - index.count <= spare:
            return index
        if index is None or count > 2 * index.trained_at:
            clusters = math.isqrt(count)
            sample = VECTORS.order_by(sightings.c.digest).limit(SAMPLE_PER_CLUSTER * clusters)
            vectors = to_rows(connection.execute(sample).all()).vectors
            index = cls(trained_index(vectors, clusters), count, 0)
        with progress_bar() as bar:
            task = bar.add_task("Indexing", total=count)
            for rows in stream_rows(connection, sightings.c.id > index.last):
                index.faiss_index.add_with_ids(rows.vectors, rows.ids * CAMERAS + rows.cameras)
                index.last = int(rows.ids[-1])
                bar.update(task, completed=index.count)
        with suppress(OSError, StorageError):  # where it cannot be kept, it serves from memory
            index._write(database, _stamp(connection, index.last))
        return index

    def nearest(
        self,
        connection: Connection,
        query: Vectors,
        handicaps: Vectors,
        where: list[Condition],
        count: int,
    ) -> Rows | None:
        clusters = faiss.extract_index_ivf(self.faiss_index).nlist
        probes = math.ceil(clusters * max(PROBED_SHARE, LEAST_PROBED / self.count))
        asked, probes = RANKED * count * (1 + bool(where)), probes * (1 + bool(where))
        while asked <= MOST_ASKED:
            (scores,), (found,) = probe(self.faiss_index, query[None], asked, probes)
            ids, cameras = np.divmod(found[found >= 0], CAMERAS)
            order = np.argsort(handicaps.take(cameras, mode="clip") - scores[found >= 0])
            camera_of = dict(zip(ids[order].tolist(), cameras[order].tolist(), strict=True))
            passing = _passing(connection, camera_of, where, count) if where else camera_of
            first = list(islice(passing, count))
            stored = connection.execute(_VECTORS, {"ids": json.dumps(first)}).all()
            rows = to_rows([(number, camera_of[number], vector) for number, vector in stored])
            if len(rows.ids) >= count:
                return rows
            asked, probes = asked * 2 * max(2, count // (1 + len(rows.ids))), 2 * probes
        return None

    @staticmethod
    def seems_current(database: Database, connection: Connection, spare: int) -> bool:
        """Read only the header. A search checks the rest."""
        with suppress(OSError, ValueError, TypeError), index_files(database)[0].open("rb") as file:
            file.seek(4)
            _, last, stamp = json.loads(file.readline(1000))
            lacking = count_where(connection, sightings.c.id > int(last))
            return bool(stamp == _stamp(connection, last) and lacking <= spare)
        return False

    @classmethod
    def _read(cls, database: Database, connection: Connection) -> Self | None:
        with suppress(OSError, RuntimeError), index_files(database)[0].open("rb") as file:
            # Read twice, in pieces: whole copies in memory would take longer than that.
            if file.read(4) == _checksum(iter(lambda: file.read(2**20), b"")):
                file.seek(4)
                trained_at, last, stamp = json.loads(file.readline())
                if stamp == _stamp(connection, last):
                    reader = faiss.PyCallbackIOReader(file.read)  # type: ignore[attr-defined]
                    return cls(faiss.read_index(reader), trained_at, last)
        return None

    def _write(self, database: Database, stamp: list[object]) -> None:
        path, partial = index_files(database)
        header = json.dumps([self.trained_at, self.last, stamp]).encode() + b"\n"
        body = faiss.serialize_index(self.faiss_index).data
        # `remove` deletes these files under the same lock, so nothing removed can come back.
        with database.writing() as connection:
            if stamp == _stamp(connection, self.last):
                try:
                    with partial.open("wb") as file:
                        shutil.copymode(str(database.path), partial)
                        file.writelines([_checksum([header, body]), header, body])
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
