"""A large SQLite gallery's index: a file beside it, which is only a cache.

The file holds a checksum, a line of JSON that says what it covers, and the faiss index.
"""

import json
import math
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import faiss
import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.errors import StorageError
from aaver.gallery.database import Database, index_files, read_state
from aaver.gallery.schema import sightings
from aaver.gallery.sightings import (
    IDS_AT_ONCE,
    VECTORS,
    Condition,
    Rows,
    read_rows,
    stream_rows,
    to_rows,
)
from aaver.retrieval.approximate import SAMPLE_PER_CLUSTER, probe, trained_index
from aaver.retrieval.distances import Vectors

# A vehicle seen from another side lies far off, so a large share of the clusters is searched.
PROBED_SHARE = 0.3
LEAST_PROBED = 150_000  # sightings
MOST_ASKED = 20 * IDS_AT_ONCE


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
                index.faiss_index.add_with_ids(rows.vectors, rows.ids)
                index.last = int(rows.ids[-1])
                bar.update(task, completed=index.count)
        with suppress(OSError, StorageError):  # where it cannot be kept, it serves from memory
            index._write(database, _stamp(connection, index.last))
        return index

    def nearest(
        self, connection: Connection, query: Vectors, where: list[Condition], count: int
    ) -> Rows | None:
        """Return about the `count` nearest that pass the filter, or None if too few are near."""
        clusters = faiss.extract_index_ivf(self.faiss_index).nlist
        probes, asked = math.ceil(clusters * max(PROBED_SHARE, LEAST_PROBED / self.count)), count
        while asked <= MOST_ASKED:
            asked *= 3 if where else 1
            (ids,) = probe(self.faiss_index, query[None], asked, probes)
            rows = read_rows(connection, ids.tolist(), where, count)
            if len(rows.ids) >= count:
                return rows
            asked, probes = asked * max(2, count // (1 + len(rows.ids)) // 2), 2 * probes
        return None

    @classmethod
    def _read(cls, database: Database, connection: Connection) -> Self | None:
        with suppress(OSError, RuntimeError), index_files(database)[0].open("rb") as file:
            checksum, header, body = file.read(4), file.readline(1000), file.read()
            if checksum == _checksum(header, body):
                trained_at, last, stamp = json.loads(header)
                if stamp == _stamp(connection, last):
                    index = faiss.deserialize_index(np.frombuffer(body, np.uint8))
                    return cls(index, trained_at, last)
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
                        file.writelines([_checksum(header, body), header, body])
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)


def _checksum(header: bytes, body: bytes | memoryview) -> bytes:
    return zlib.crc32(body, zlib.crc32(header)).to_bytes(4)


def _stamp(connection: Connection, last: int) -> list[object]:
    """A gallery restored from a backup uses numbers again, but not at the same millisecond."""
    added = connection.scalar(sql.select(sightings.c.added).where(sightings.c.id == last))
    return [read_state(connection).generation, added]
