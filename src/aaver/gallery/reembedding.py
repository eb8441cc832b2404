"""Giving a gallery another model. The old one serves until the last sighting has its new vector."""

from collections.abc import Iterator
from functools import partial

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.errors import StorageError
from aaver.gallery.database import Database, read_state
from aaver.gallery.removing import forget_index
from aaver.gallery.schema import cameras, descriptions, models, next_descriptions, sightings, state
from aaver.gallery.sightings import count_where, read_crops, to_columns
from aaver.gallery.site import update_means
from aaver.images import Encoded
from aaver.inference.embedder import Embedder, merge
from aaver.inference.model_file import ModelFile
from aaver.parallel import batched, ordered_map

COMMITTED_TOGETHER = 128

_WAITING = ~sql.exists().where(next_descriptions.c.sighting == sightings.c.id)


def insert_model(connection: Connection, model: ModelFile) -> None:
    row = {"digest": model.digest, "name": model.card.name, "content": model.content}
    connection.execute(models.insert(), row)


def reembed(database: Database, old: ModelFile, embedder: Embedder) -> int:
    """Return how many sightings were embedded by this call."""
    new, done = embedder.file, 0
    if new.digest == old.digest:
        return 0
    with database.writing() as connection:
        if not _is_stored(connection, new):
            connection.execute(next_descriptions.delete())
            connection.execute(
                models.delete().where(models.c.digest != read_state(connection).model)
            )
            insert_model(connection, new)
        if read_state(connection).model == old.digest and _same_network(old, new):
            _take_over(connection, new)  # only the card differs, as after `model calibrate`
            return 0
    while True:  # until no sighting has been added meanwhile
        done += _embed_waiting(database, embedder)
        with database.writing() as connection:
            _require_unchanged(connection, new)
            if not count_where(connection, _WAITING):
                forget_index(database, connection, whole=True)
                connection.execute(descriptions.delete())
                connection.execute(
                    descriptions.insert().from_select(
                        descriptions.c.keys(), next_descriptions.select()
                    )
                )
                connection.execute(next_descriptions.delete())
                update_means(connection, connection.scalars(sql.select(cameras.c.id)).all())
                _take_over(connection, new)
                return done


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
        for rows in batched((row for result in results for row in result), COMMITTED_TOGETHER):
            with database.writing() as connection:
                _require_unchanged(connection, embedder.file)
                among = sightings.c.id.in_([row["sighting"] for row in rows])
                wanted = set(connection.scalars(sql.select(sightings.c.id).where(among, _WAITING)))
                if rows := [row for row in rows if row["sighting"] in wanted]:
                    connection.execute(next_descriptions.insert(), rows)
    return len(ids)


def _describe(embedder: Embedder, crops: dict[int, list[Encoded]]) -> list[dict[str, object]]:
    views = iter(embedder.describe([crop for own in crops.values() for crop in own]).each())
    return [
        {"sighting": number, **to_columns(merge([next(views) for _ in own]))}
        for number, own in crops.items()
    ]


def _is_stored(connection: Connection, model: ModelFile) -> bool:
    return model.digest in connection.scalars(sql.select(models.c.digest)).all()


def _require_unchanged(connection: Connection, new: ModelFile) -> None:
    if not _is_stored(connection, new) or read_state(connection).model == new.digest:
        raise StorageError("another command has embedded the gallery again meanwhile")


def _take_over(connection: Connection, new: ModelFile) -> None:
    connection.execute(state.update().values(model=new.digest))
    connection.execute(models.delete().where(models.c.digest != new.digest))


def _same_network(first: ModelFile, second: ModelFile) -> bool:
    import onnx  # slow to import

    return bool(
        onnx.load_from_string(first.content).graph == onnx.load_from_string(second.content).graph
    )
