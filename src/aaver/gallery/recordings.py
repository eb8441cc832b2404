"""The video files that a gallery knows, and how far each has been watched."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.console import progress_bar
from aaver.errors import AaverError
from aaver.gallery.database import Database
from aaver.gallery.filming import Progress, Stretch
from aaver.gallery.schema import recordings, sightings
from aaver.gallery.sightings import camera_key, count_where
from aaver.gallery.storing import Added, ensure_cameras, source_name, store
from aaver.inference.embedder import Embedder
from aaver.video.recording import SLACK, Clip, follows


def plan_stretches(
    database: Database, cameras: dict[str, list[Clip]], result: Added, everything: bool
) -> list[Stretch]:
    """Register the files. Return what is left to watch, or with `everything`, all of it."""
    stretches = []
    with database.writing() as connection:
        for camera, clips in cameras.items():
            row = ensure_cameras(connection, [camera])[camera_key(camera)]
            stored = _register(connection, row.id, row.offset, clips)
            scenes = sightings.c.scene.in_([clip.digest for clip in clips])
            result.present += count_where(connection, sightings.c.camera == row.id, scenes)
            runs: list[list[Clip]] = []
            for clip in clips:
                if everything or stored[clip.digest].resume_at <= stored[clip.digest].length:
                    if not (runs and follows(runs[-1][-1], clip)):
                        runs.append([])
                    runs[-1].append(clip)
            for run in runs:
                resume_at = run[0].origin + (0 if everything else stored[run[0].digest].resume_at)
                until = {clip.digest: stored[clip.digest].stored_until for clip in run}
                stretches.append(Stretch(camera, run, resume_at, until))
    return stretches


def store_all(
    database: Database,
    embedder: Embedder,
    stretches: list[Stretch],
    watching: Iterator[Progress],
    result: Added,
) -> None:
    watched: dict[tuple[str, int], int] = {}
    with progress_bar() as bar:
        total = sum(stretch.clips[-1].end - stretch.resume_at for stretch in stretches)
        task = bar.add_task("Seconds of video", total=total // 1000)
        for progress in watching:
            stretch = progress.stretch
            # The sightings and the place that they were complete at are stored together.
            with database.writing() as connection:
                store(connection, embedder.file.digest, progress.sightings, result)
                _advance(connection, progress)
            result.notes += progress.notes
            done = min(progress.at, stretch.clips[-1].end) - stretch.resume_at
            watched[stretch.camera, stretch.resume_at] = done
            bar.update(task, completed=sum(watched.values()) // 1000)


def _register(
    connection: Connection, camera: int, offset: int, clips: list[Clip]
) -> dict[bytes, sql.Row[*tuple[Any, ...]]]:
    own = sql.select(recordings).where(recordings.c.camera == camera)
    stored = {row.digest: row for row in connection.execute(own).all()}
    number = connection.scalar(sql.select(sql.func.max(recordings.c.id))) or 0
    for clip in clips:
        time = None if clip.time is None else clip.time + offset
        if clip.digest in stored:
            if time is not None and stored[clip.digest].time != time:
                raise AaverError(
                    f"{clip.path}: it was added before, with another time or none; correct the "
                    "camera's clock with 'aaver gallery clock', or remove its sightings first"
                )
            continue
        if time is not None:
            overlaps = (recordings.c.time < time + clip.length - SLACK) & (
                recordings.c.time + recordings.c.length > time + SLACK
            )
            if other := connection.execute(own.where(overlaps)).first():
                raise AaverError(
                    f"{clip.path}: this camera's {other.path} covers the same time, so vehicles "
                    "would count twice; give another --camera or --start"
                )
        number += 1
        row = {"id": number, "camera": camera, "digest": clip.digest, "time": time}
        row |= {"path": source_name(str(clip.path), is_kept=True), "length": clip.length}
        connection.execute(
            recordings.insert(), row | {"added": times.now(), "stored_until": 0, "resume_at": 0}
        )
    return {row.digest: row for row in connection.execute(own).all()}


def _advance(connection: Connection, progress: Progress) -> None:
    camera = ensure_cameras(connection, [progress.stretch.camera])[
        camera_key(progress.stretch.camera)
    ]
    places = [
        {
            "clip": clip.digest,
            "at": progress.at - clip.origin,
            "resume": progress.resume_at - clip.origin,
        }
        for clip in progress.stretch.clips
        if clip.origin <= progress.at
    ]
    own = recordings.update().where(
        recordings.c.camera == camera.id, recordings.c.digest == sql.bindparam("clip")
    )
    for column, name in ((recordings.c.stored_until, "at"), (recordings.c.resume_at, "resume")):
        later = own.where(column < sql.bindparam(name), column <= recordings.c.length)
        connection.execute(later.values({column: sql.bindparam(name)}), places)
    for digest, length in progress.shortened.items():
        connection.execute(own.values(length=length), {"clip": digest})
