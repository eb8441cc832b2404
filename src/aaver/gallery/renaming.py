"""Giving a camera another name, or merging it into the camera that has that name."""

import sqlalchemy as sql

from aaver.errors import AaverError, UsageError, command
from aaver.gallery import schema
from aaver.gallery.cameras import (
    Camera,
    camera_key,
    check_camera,
    drop_camera,
    find_cameras,
    known_cameras,
    recount,
    set_clock,
)
from aaver.gallery.database import Connection, Database
from aaver.gallery.recordings import Timeline, read_clips
from aaver.gallery.removing import forget_index
from aaver.gallery.schema import cameras, recordings, reviews, sightings
from aaver.gallery.site import update_means


def rename(database: Database, old_name: str, new_name: str) -> int:
    """Return how many sightings the two cameras both had, and now have once."""
    if not (new_name := check_camera(new_name)):
        raise UsageError("a camera's new name cannot be empty")
    with database.writing() as connection:
        (old,) = find_cameras(connection, [old_name])
        new = known_cameras(connection).get(camera_key(new_name), old)
        if new.id == old.id:
            connection.execute(cameras.update().where(cameras.c.id == old.id).values(name=new_name))
            return 0
        if old.offset not in (0, new.offset):
            same = command("gallery", "clock", database.name, new.name, f"{old.offset / 1000}s")
            raise AaverError(
                f"the clocks of {old.name} and {new.name} have other offsets; first give both the "
                f"right one, as with {same}"
            )
        set_clock(connection, old.name, new.offset)
        doubles = _drop_double_videos(database, connection, old, new) + _drop_doubles(
            connection, old, new
        )
        for table in (schema.lines, schema.sources):
            taken = sql.select(table.c.name).where(table.c.camera == new.id)
            connection.execute(
                table.delete().where(table.c.camera == old.id, table.c.name.in_(taken))
            )
        for table in (sightings, recordings, schema.lines, schema.sources):
            connection.execute(table.update().where(table.c.camera == old.id).values(camera=new.id))
        drop_camera(connection, old.id, new.id)
        recount(connection, [new.id])
        update_means(connection, [new.id])
        forget_index(database, connection, whole=False)
    return doubles


def _drop_double_videos(
    database: Database, connection: Connection, old: Camera, new: Camera
) -> int:
    kept = read_clips(connection, new.id)
    timeline, digests, count = Timeline(kept), {clip.digest for clip in kept}, 0
    for clip in read_clips(connection, old.id):
        if clip.digest in digests:
            own = sightings.delete().where(
                sightings.c.camera == old.id, sightings.c.scene == clip.digest
            )
            count += connection.execute(own).rowcount
            connection.execute(recordings.delete().where(recordings.c.id == clip.number))
        elif other := timeline.clash(clip):
            undo = command(
                "remove", database.name, "--camera", old.name, "--recording", clip.path, "--yes"
            )
            raise AaverError(
                f"{clip.path} and {other.path} cover the same time, so {old.name} and "
                f"{new.name} are not one camera; if they are, first erase one with {undo}"
            )
    return count


def _drop_doubles(connection: Connection, old: Camera, new: Camera) -> int:
    """A review of a picture that goes passes to its twin."""
    twin = sightings.alias()
    same = (twin.c.digest == sightings.c.digest) & (twin.c.camera == new.id)
    query = (
        sql.select(sightings.c.id, twin.c.id).join(twin, same).where(sightings.c.camera == old.id)
    )
    twins: dict[int, int] = dict(connection.execute(query).all())
    decided = {(row.first, row.second): row for row in connection.execute(reviews.select()).all()}
    for row in [*decided.values()]:
        first, second = sorted(twins.get(end, end) for end in (row.first, row.second))
        if (
            first != second
            and decided.setdefault((first, second), row) is row
            and row[:2] != (first, second)
        ):
            connection.execute(reviews.insert(), row._asdict() | {"first": first, "second": second})
    connection.execute(
        sightings.delete().where(sightings.c.camera == old.id, sql.exists().where(same))
    )
    return len(twins)
