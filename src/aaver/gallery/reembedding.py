"""Giving a gallery another model. The old one serves until the last sighting has its new vector."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.errors import StorageError
from aaver.gallery.database import Database, read_state
from aaver.gallery.models import insert_model, read_model
from aaver.gallery.removing import forget_index
from aaver.gallery.schema import cameras, described, models, next_described, sightings, state
from aaver.gallery.sightings import KIND, count_where, read_crops, stream_rows
from aaver.gallery.site import update_means
from aaver.gallery.storing import write_descriptions
from aaver.images import Encoded
from aaver.inference.embedder import Description, Embedder, merge
from aaver.inference.model_file import ModelFile
from aaver.parallel import batched, ordered_map
from aaver.retrieval.distances import Vectors, unit_vectors

COMMITTED_TOGETHER = 128

_WAITING = ~sql.exists().where(next_described.descriptions.c.sighting == sightings.c.id)


def reembed(database: Database, embedder: Embedder) -> int:
    """Return how many sightings were embedded by this call."""
    new, done = embedder.file, 0
    with database.writing() as connection:
        current = read_state(connection).model
        old = read_model(connection, current)
        if new.digest == current:
            if old is None:  # it is damaged, and this mends it
                connection.execute(models.delete().where(models.c.digest == current))
                insert_model(connection, new)
            return 0
        if not _is_stored(connection, new):
            for table in next_described:
                connection.execute(table.delete())
            connection.execute(models.delete().where(models.c.digest != current))
            insert_model(connection, new)
        if old and _same_network(old, new.content):
            _take_over(connection, new)  # only the card differs, as after `model calibrate`
            return 0
    while True:  # until no sighting has been added meanwhile
        done += _embed_waiting(database, embedder)
        with database.writing() as connection:
            _require_unchanged(connection, new)
            if not count_where(connection, _WAITING):
                forget_index(database, connection, whole=True)
                for table, waiting in zip(described, next_described, strict=True):
                    connection.execute(table.delete())
                    connection.execute(table.insert().from_select(table.c.keys(), waiting.select()))
                    connection.execute(waiting.delete())
                update_means(connection, connection.scalars(sql.select(cameras.c.id)).all())
                _take_over(connection, new)
                return done


def reproject(database: Database, generation: str, new: ModelFile, matrix: Vectors) -> None:
    """Take a model whose vectors are the present ones through a `matrix`, in one transaction."""
    descriptions = described.descriptions
    update = descriptions.update().where(descriptions.c.sighting == sql.bindparam("number"))
    with database.writing() as connection:
        if read_state(connection).generation != generation:
            raise StorageError("sightings were removed or embedded again meanwhile; try again")
        forget_index(database, connection, whole=True)
        for table in next_described:
            connection.execute(table.delete())
        for rows in stream_rows(connection):
            vectors = unit_vectors(rows.vectors @ matrix.T).astype(KIND)
            pairs = zip(rows.ids.tolist(), vectors, strict=True)
            connection.execute(update, [{"number": n, "vector": v.tobytes()} for n, v in pairs])
        update_means(connection, connection.scalars(sql.select(cameras.c.id)).all())
        insert_model(connection, new)
        _take_over(connection, new)


def _embed_waiting(database: Database, embedder: Embedder) -> int:
    with database.reading() as connection:
        ids = connection.scalars(sql.select(sightings.c.id).where(_WAITING).order_by("id")).all()

    def jobs() -> Iterator[dict[int, list[Encoded]]]:
        for some in batched(bar.track(ids, description="Embedding again"), embedder.batch):
            with database.reading() as connection:
                crops = read_crops(connection, some)
            yield crops

    with progress_bar() as bar:
        results = ordered_map(partial(_describe, embedder), jobs())
        for some in batched(chain.from_iterable(results), COMMITTED_TOGETHER):
            with database.writing() as connection:
                _require_unchanged(connection, embedder.file)
                among = sightings.c.id.in_(dict(some))
                wanted = set(connection.scalars(sql.select(sightings.c.id).where(among, _WAITING)))
                write_descriptions(
                    connection, {n: d for n, d in some if n in wanted}, next_described
                )
    return len(ids)


def _describe(embedder: Embedder, crops: dict[int, list[Encoded]]) -> list[tuple[int, Description]]:
    views = iter(embedder.describe([crop for own in crops.values() for crop in own]).each())
    return [(number, merge([next(views) for _ in own])) for number, own in crops.items()]


def _is_stored(connection: Connection, model: ModelFile) -> bool:
    return model.digest in connection.scalars(sql.select(models.c.digest)).all()


def _require_unchanged(connection: Connection, new: ModelFile) -> None:
    if not _is_stored(connection, new) or read_state(connection).model == new.digest:
        raise StorageError("another command has embedded the gallery again meanwhile")


def _take_over(connection: Connection, new: ModelFile) -> None:
    connection.execute(state.update().values(model=new.digest))
    connection.execute(models.delete().where(models.c.digest != new.digest))


def _same_network(first: bytes, second: bytes) -> bool:
    import onnx  # slow to import

    return bool(onnx.load_from_string(first).graph == onnx.load_from_string(second).graph)
