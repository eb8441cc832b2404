"""Removing sightings, and every trace of them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql

from aaver import times
from aaver.errors import NotFoundError, StorageError, UsageError
from aaver.files import PathLike, digest, source_name
from aaver.gallery import schema
from aaver.gallery.cameras import camera_ids, drop_camera, recount
from aaver.gallery.database import Connection, Database, read_state
from aaver.gallery.schema import cameras, recordings, sightings, state
from aaver.gallery.sightings import IDS_AT_ONCE, Condition, count_where, require
from aaver.gallery.site import update_means
from aaver.video.clip import DIGEST_BYTES


@dataclass(frozen=True)
class Removal:
    """The sightings that meet all that is given. It never reaches those added after it was made."""

    count: int
    sightings: list[Condition]
    recordings: list[Condition]
    cameras: Sequence[int] = ()  # to be forgotten, with their clocks, if nothing is left of them


def plan_removal(
    connection: Connection,
    ids: Sequence[int],
    camera_names: Sequence[str],
    older_than: times.Length | None,
    videos: Sequence[PathLike],
) -> Removal:
    if not (ids or camera_names or videos or older_than is not None):
        raise UsageError("say what to remove: sightings, a camera, a recording or an age")
    if len(ids) > IDS_AT_ONCE:
        raise UsageError(f"at most {IDS_AT_ONCE} sightings can be named at once")
    now, numbers = times.now(), camera_ids(connection, camera_names)
    where: list[Condition] = [sightings.c.id <= read_state(connection).last_id]
    clips: list[Condition] = [recordings.c.added <= now]
    if ids:
        require(connection, ids)
        where.append(sightings.c.id.in_(ids))
        clips.append(sql.false())
    if numbers:
        where.append(sightings.c.camera.in_(numbers))
        clips.append(recordings.c.camera.in_(numbers))
    if videos:
        named = _clips_named(connection, videos)
        where.append(_seen_in(named))
        clips.append(recordings.c.id.in_(named))
    if older_than is not None:
        if (age := times.to_milliseconds(older_than)) < 0:
            raise UsageError(f"an age cannot be negative, as '{older_than}' is")
        ended = recordings.c.time + recordings.c.length
        where.append(sql.func.coalesce(sightings.c.time, sightings.c.added) <= now - age)
        clips.append(sql.func.coalesce(ended, recordings.c.added) <= now - age)
    is_whole = not (ids or videos or older_than is not None)
    return Removal(count_where(connection, *where), where, clips, numbers if is_whole else ())


def _clips_named(
    connection: Connection, videos: Sequence[PathLike]
) -> sql.BindParameter[list[int]]:
    """A video is named by its stored path, a folder above that, or its content."""
    by_name: dict[object, list[int]] = {}
    for number, path, content in connection.execute(
        sql.select(recordings.c.id, recordings.c.path, recordings.c.digest)
    ).all():
        for name in (content, Path(path), *Path(path).parents):
            by_name.setdefault(name, []).append(number)
    found: set[int] = set()
    for path in map(Path, videos):
        # A recorder may have used the name again, so the content comes first.
        own = by_name.get(digest(path, DIGEST_BYTES)) if path.is_file() else None
        if not (own := own or by_name.get(Path(source_name(path)))):
            raise NotFoundError(f"{path}: the gallery has no such recording")
        found.update(own)
    # Written into the statement, since a folder may hold more than a statement takes parameters.
    return sql.bindparam("clips", sorted(found), expanding=True, literal_execute=True, unique=True)


def _seen_in(clips: sql.BindParameter[list[int]]) -> Condition:
    """A vehicle that crosses a cut goes with either file, so adding that again counts it once."""
    scenes = sql.select(recordings.c.camera, recordings.c.digest).where(recordings.c.id.in_(clips))
    ending = sql.select(schema.trajectories.c.sighting).where(
        schema.trajectories.c.last_recording.in_(clips)
    )
    return sql.tuple_(sightings.c.camera, sightings.c.scene).in_(scenes) | sightings.c.id.in_(
        ending
    )


def remove(database: Database, removal: Removal) -> int:
    with database.keeping_copies_close():
        with database.writing() as connection:
            count = _delete(database, connection, removal)
            before = read_state(connection)
        if not before.scrubbed:  # also after an earlier removal that was cut short here
            try:
                database.scrub()
            except StorageError as error:
                raise StorageError(
                    f"{error}. The sightings are removed, but traces of them may be left on the "
                    "disk; run the same command again"
                ) from None
            with database.writing() as connection:
                done = state.update().where(state.c.generation == before.generation)
                connection.execute(done.values(scrubbed=True))
    return count


def _delete(database: Database, connection: Connection, removal: Removal) -> int:
    by_camera = sql.select(sightings.c.camera, sql.func.count()).group_by(sightings.c.camera)
    counts = dict(connection.execute(by_camera.where(*removal.sightings)).all())
    if counts:
        forget_index(database, connection, whole=False)
        # A checkpoint holds the crops of open tracks, and a small picture of the road.
        digests = sql.select(sightings.c.digest).where(*removal.sightings)
        connection.execute(
            schema.open_tracks.delete().where(schema.open_tracks.c.digest.in_(digests))
        )
        own = sql.select(recordings.c.id).where(recordings.c.camera.in_(counts))
        blind = schema.checkpoints.update().where(schema.checkpoints.c.recording.in_(own))
        connection.execute(blind.values(detection=None))
        connection.execute(sightings.delete().where(*removal.sightings))
        recount(connection, counts)
        update_means(connection, counts)
    if connection.execute(recordings.delete().where(*removal.recordings)).rowcount or counts:
        connection.execute(state.update().values(scrubbed=False))
    is_empty = (cameras.c.sightings == 0) & ~sql.exists().where(recordings.c.camera == cameras.c.id)
    empty = sql.select(cameras.c.id).where(cameras.c.id.in_(removal.cameras), is_empty)
    for number in connection.scalars(empty).all():
        drop_camera(connection, number)
    return sum(counts.values())


def forget_index(database: Database, connection: Connection, whole: bool) -> None:
    """Call this, while writing, whenever some stored vectors go or, `whole`, all of them change."""
    connection.execute(state.update().values(generation=uuid.uuid4().hex))
    database.drop_index(connection, whole)
