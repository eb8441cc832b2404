"""The video files that a gallery knows, and how far each has been watched."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from aaver import times
from aaver.errors import StorageError
from aaver.files import source_name
from aaver.gallery.cameras import Camera
from aaver.gallery.database import Connection
from aaver.gallery.schema import (
    cameras,
    checkpoints,
    open_tracks,
    recording_details,
    recordings,
    sightings,
)
from aaver.gallery.sightings import IDS_AT_ONCE, count_where
from aaver.parallel import batched
from aaver.video.clip import SLACK, Beginning, Clip
from aaver.video.ordering import may_follow

FINISHED = 30_000  # past a clip's length, a position stands for all of it


@dataclass(frozen=True)
class StoredClip(Clip):
    """Its time is by its camera's own clock. Format 1 kept no beginning and no settings."""

    camera: str = ""
    stored_until: int = 0  # tracks that end before this are stored
    resume_at: int = 0  # and without a checkpoint, none of the others begins before this
    settings: Mapping[str, Any] | None = field(default=None, compare=False)

    @property
    def is_finished(self) -> bool:
        return self.resume_at > self.length


class Checkpoint(NamedTuple):
    """All that watching needs to go on from some place in a clip, as plain values."""

    clip: int
    origin: int  # of that clip
    tracker: dict[str, Any]
    tracks: dict[bytes, dict[str, Any]]  # the open ones, by the digest that their sighting takes
    detection: dict[str, Any] | None


class Timeline:
    """One camera's timed clips, for finding another's neighbours."""

    def __init__(self, clips: Iterable[StoredClip]) -> None:
        self._clips = sorted((clip for clip in clips if clip.time is not None), key=_time)

    def before(self, clip: Clip) -> StoredClip | None:
        place = bisect(self._clips, _time(clip) - 1, key=_time)
        return self._clips[place - 1] if place and clip.time is not None else None

    def starting_with(self, clip: Clip) -> list[StoredClip]:
        return [other for other in self._around(clip) if other.time == clip.time]

    def clash(self, clip: Clip) -> StoredClip | None:
        """Return a clip that covers too much of the same time."""
        pairs = ((other, sorted([other, clip], key=_time)) for other in self._around(clip))
        return next((other for other, pair in pairs if not may_follow(*pair)), None)

    def _around(self, clip: Clip) -> list[StoredClip]:
        place = bisect(self._clips, _time(clip), key=_time)
        return [] if clip.time is None else self._clips[max(place - 1, 0) : place + 1]


def _time(clip: Clip) -> int:
    return clip.time or 0


_CLIPS = (
    sql.select(recordings, recording_details, cameras.c.name, cameras.c.offset)
    .select_from(recordings.join(cameras).outerjoin(recording_details))
    .order_by(recordings.c.id)
)


def read_clips(connection: Connection, camera: int | None = None) -> list[StoredClip]:
    query = _CLIPS if camera is None else _CLIPS.where(recordings.c.camera == camera)
    return list(map(_to_clip, connection.execute(query).all()))


def read_numbered(connection: Connection, numbers: Iterable[int]) -> dict[int, StoredClip]:
    rows = connection.execute(_CLIPS.where(recordings.c.id.in_([*numbers]))).all()
    return {row.id: _to_clip(row) for row in rows}


def _to_clip(row: sql.Row[*tuple[Any, ...]]) -> StoredClip:
    return StoredClip(
        Path(row.path),
        row.digest,
        row.length,
        beginning=Beginning(row.packets or 0, row.beginning or b""),
        time=None if row.time is None else row.time - row.offset,
        number=row.id,
        camera=row.name,
        stored_until=row.stored_until,
        resume_at=row.resume_at,
        settings=row.settings,
    )


def insert_clip(connection: Connection, camera: Camera, clip: Clip, settings: object) -> int:
    """Return its number."""
    number: int = 1 + (connection.scalar(sql.select(sql.func.max(recordings.c.id))) or 0)
    time = None if clip.time is None else clip.time + camera.offset
    row = {"id": number, "camera": camera.id, "time": time, "added": times.now()}
    connection.execute(recordings.insert(), row | _content(clip, 0))
    connection.execute(recording_details.insert(), {"recording": number} | _details(clip, settings))
    return number


def replace_clip(
    connection: Connection, camera: Camera, old: StoredClip, clip: Clip, at: int, settings: object
) -> None:
    """Take a file that has grown for the one that it was, to be watched from `at` on."""
    connection.execute(recordings.update().where(recordings.c.id == old.number), _content(clip, at))
    own = recording_details.c.recording == old.number
    connection.execute(recording_details.update().where(own), _details(clip, settings))
    seen = sightings.update().where(
        sightings.c.camera == camera.id, sightings.c.scene == old.digest
    )
    connection.execute(seen.values(scene=clip.digest))


def _content(clip: Clip, at: int) -> dict[str, object]:
    row = {"digest": clip.digest, "path": source_name(clip.path), "length": clip.length}
    return row | {"stored_until": at, "resume_at": at}


def _details(clip: Clip, settings: object) -> dict[str, object]:
    return {
        "packets": clip.beginning.packets,
        "beginning": clip.beginning.digest,
        "settings": settings,
    }


def count_sightings_in(connection: Connection, camera: int, clips: Sequence[Clip]) -> int:
    batches = batched((clip.digest for clip in clips), IDS_AT_ONCE)
    own = sightings.c.camera == camera
    return sum(count_where(connection, own, sightings.c.scene.in_(some)) for some in batches)


def read_checkpoint(connection: Connection, clip: int) -> Checkpoint | None:
    row = connection.execute(checkpoints.select().where(checkpoints.c.recording == clip)).first()
    if row is None:
        return None
    query = sql.select(open_tracks.c.digest, open_tracks.c.track).where(
        open_tracks.c.recording == clip
    )
    return Checkpoint(
        clip, row.origin, row.tracker, dict(connection.execute(query).all()), row.detection
    )


def advance(
    connection: Connection, reached: Mapping[int, int], left: Iterable[int], checkpoint: Checkpoint
) -> None:
    """Note the position `reached` in each clip, and move the checkpoint on from those `left`."""
    moved = recordings.update().where(
        recordings.c.id == sql.bindparam("clip"), recordings.c.stored_until < sql.bindparam("at")
    )
    connection.execute(
        moved.values(stored_until=sql.bindparam("at"), resume_at=sql.bindparam("at")),
        [{"clip": clip, "at": at} for clip, at in reached.items()],
    )
    stale = checkpoints.c.recording.in_([checkpoint.clip, *reached, *left])
    connection.execute(checkpoints.delete().where(stale))
    connection.execute(checkpoints.insert(), checkpoint._asdict() | {"recording": checkpoint.clip})
    firsts = {digest: track["first"][1] for digest, track in checkpoint.tracks.items()}
    known = read_numbered(connection, firsts.values())
    rows = [
        {"recording": checkpoint.clip, "digest": digest, "began_in": firsts[digest], "track": track}
        for digest, track in checkpoint.tracks.items()
        if firsts[digest] in known
    ]
    if rows:
        connection.execute(open_tracks.insert(), rows)


def shorten(connection: Connection, clip: int, length: int) -> None:
    connection.execute(recordings.update().where(recordings.c.id == clip).values(length=length))


def require_clips(connection: Connection, numbers: Sequence[int]) -> dict[int, StoredClip]:
    if len(found := read_numbered(connection, numbers)) < len(set(numbers)):
        raise StorageError("a video was removed from the gallery while it was being added")
    return found


def watched_spans(connection: Connection) -> Iterator[tuple[str, int | None, int]]:
    """Yield each clip's camera, and the time and length of the part that is newly watched in it."""
    c = recordings.c
    query = sql.select(cameras.c.name, c.time, c.length, c.stored_until).join(cameras)
    ends: dict[str, int] = {}
    for camera, time, length, until in connection.execute(query.order_by(c.time)).all():
        watched = min(length, max(until, 0))
        if time is not None:
            overlap = ends.get(camera, time) - time
            ends[camera] = time + watched
            if overlap > SLACK:
                time, watched = time + overlap, max(watched - overlap, 0)
        yield camera, time, watched


def unfinished(connection: Connection) -> list[str]:
    query = sql.select(recordings.c.path).where(recordings.c.resume_at <= recordings.c.length)
    return list(connection.scalars(query.order_by(recordings.c.id)))
