"""Removing sightings, and every trace of them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.errors import StorageError, UsageError
from aaver.gallery.database import Database
from aaver.gallery.schema import cameras, recordings, sightings, state
from aaver.gallery.sightings import IDS_AT_ONCE, Condition, camera_ids, count_where, require
from aaver.gallery.site import update_means


@dataclass(frozen=True)
class Removal:
    """The sightings that meet all that is given. It never reaches those added after it was made."""

    count: int
    sightings: list[Condition]
    recordings: list[Condition]


def plan_removal(
    connection: Connection,
    ids: Sequence[int],
    camera_names: Sequence[str],
    older_than: times.Length | None,
) -> Removal:
    if not (ids or camera_names or older_than is not None):
        raise UsageError("say what to remove: sightings, a camera or an age")
    if len(ids) > IDS_AT_ONCE:
        raise UsageError(f"at most {IDS_AT_ONCE} sightings can be named at once")
    now = times.now()
    where: list[Condition] = [sightings.c.id <= connection.scalar(sql.select(state.c.last_id))]
    videos: list[Condition] = [recordings.c.added <= now]
    if ids:
        require(connection, ids)
        where.append(sightings.c.id.in_(ids))
        videos.append(sql.false())
    if camera_names:
        numbers = camera_ids(connection, camera_names)
        where.append(sightings.c.camera.in_(numbers))
        videos.append(recordings.c.camera.in_(numbers))
    if older_than is not None:
        if (age := times.to_milliseconds(older_than)) < 0:
            raise UsageError(f"an age cannot be negative, as '{older_than}' is")
        ended = recordings.c.time + recordings.c.length
        where.append(sql.func.coalesce(sightings.c.time, sightings.c.added) <= now - age)
        videos.append(sql.func.coalesce(ended, recordings.c.added) <= now - age)
    return Removal(count_where(connection, *where), where, videos)


def remove(database: Database, removal: Removal) -> int:
    with database.writing() as connection:
        by_camera = sql.select(sightings.c.camera, sql.func.count()).group_by(sightings.c.camera)
        counts = dict(connection.execute(by_camera.where(*removal.sightings)).all())
        connection.execute(recordings.delete().where(*removal.recordings))
        if counts:
            forget_index(database, connection, whole=False)
            connection.execute(sightings.delete().where(*removal.sightings))
            for camera, count in counts.items():
                fewer = cameras.update().values(sightings=cameras.c.sightings - count)
                connection.execute(fewer.where(cameras.c.id == camera))
            update_means(connection, counts)
            connection.execute(state.update().values(scrubbed=False))
        is_scrubbed = connection.scalar(sql.select(state.c.scrubbed))
        generation = connection.scalar(sql.select(state.c.generation))
    if not is_scrubbed:  # also after an earlier removal that was cut short here
        try:
            database.scrub()
        except StorageError as error:
            raise StorageError(
                f"{error}. The sightings are removed, but traces of them may be left on the disk; "
                "run the same command again"
            ) from None
        with database.writing() as connection:
            done = state.update().where(state.c.generation == generation).values(scrubbed=True)
            connection.execute(done)
    return sum(counts.values())


def forget_index(database: Database, connection: Connection, whole: bool) -> None:
    """Call this, while writing, whenever some stored vectors go or, `whole`, all of them change."""
    connection.execute(state.update().values(generation=uuid.uuid4().hex))
    database.drop_index(connection, whole)
