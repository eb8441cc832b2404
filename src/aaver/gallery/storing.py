"""Writing new sightings, each at most once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from aaver import times
from aaver.attributes import ATTRIBUTES
from aaver.errors import AaverError
from aaver.gallery import schema
from aaver.gallery.cameras import camera_key, ensure_cameras
from aaver.gallery.database import Connection
from aaver.gallery.models import require_model
from aaver.gallery.schema import cameras, sightings
from aaver.gallery.site import update_means
from aaver.images import Box
from aaver.inference.embedder import Description


class Trajectory(NamedTuple):
    frame_size: tuple[int, int]
    points: NDArray[np.int64]  # (N, 5): the time since the first, then left, top, right, bottom
    last_clip: int


class CropPlace(NamedTuple):
    clip: int
    position: int
    box: Box


@dataclass(frozen=True)
class NewSighting:
    """The columns of `schema.sightings`. `time` is by the camera's own clock."""

    digest: bytes
    camera: str
    path: str
    described: Description
    crops: list[bytes]
    side: int
    time: int | None = None
    length: int = 0
    vehicle: str | None = None
    track: str | None = None
    scene: bytes | None = None
    position: int = 0
    trajectory: Trajectory | None = None
    places: Mapping[int, CropPlace] = field(default_factory=dict)  # by the crop's rank


@dataclass
class AddedCounts:
    """What `add --json` prints."""

    added: int
    present: int
    failed: int
    errors: list[str]
    notes: list[str]


@dataclass
class Added:
    """Counts of sightings, the inputs that were left out, and what else is worth knowing."""

    added: int = 0
    present: int = 0
    failed: list[AaverError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        errors = list(map(str, self.failed))
        return vars(AddedCounts(self.added, self.present, len(errors), errors, self.notes))


def store(connection: Connection, model: str, new: Sequence[NewSighting], result: Added) -> None:
    """Insert those of the sightings that are not there yet, and count both kinds in `result`.

    A track that is there has gone on since, so it is written again under its number.
    """
    number, now = require_model(connection, model).last_id, times.now()
    known = ensure_cameras(connection, (each.camera for each in new))
    query = sql.select(sightings.c.camera, sightings.c.digest, sightings.c.id)
    found = connection.execute(query.where(sightings.c.digest.in_([each.digest for each in new])))
    numbers = {(camera, digest): stored for camera, digest, stored in found}
    rows, written = [], {}
    for each in new:
        camera = known[camera_key(each.camera)]
        if (stored := numbers.get((camera.id, each.digest))) is None:
            stored = numbers[camera.id, each.digest] = number = number + 1
            time = None if each.time is None else each.time + camera.offset
            rows.append(
                vars(each) | {"id": number, "camera": camera.id, "time": time, "added": now}
            )
        elif each.trajectory is None:
            result.present += 1
            continue
        else:
            _clear(connection, stored, each)
        written[stored] = each
    if rows:
        connection.execute(sightings.insert(), rows)
        connection.execute(schema.state.update().values(last_id=number))
        connection.execute(
            cameras.update()
            .where(cameras.c.id == sql.bindparam("camera"))
            .values(sightings=cameras.c.sightings + sql.bindparam("more")),
            [{"camera": n, "more": k} for n, k in Counter(row["camera"] for row in rows).items()],
        )
    if written:
        _write_parts(connection, written)
        touched = {known[camera_key(each.camera)].id for each in written.values()}
        update_means(connection, touched, first_new=min(written))
    result.added += len(rows)


def write_descriptions(
    connection: Connection, described: Mapping[int, Description], tables: schema.Described
) -> None:
    basics, attributes, words = [], [], []
    for number, each in described.items():
        own, keypoints = {"sighting": number}, each.keypoints
        basics.append(
            {
                **own,
                "vector": each.vector.astype("<f4").tobytes(),
                "keypoints": None if keypoints is None else keypoints.astype("<f2").tobytes(),
                "orientation": each.orientation,
                "selected": bytes(each.selected),
            }
        )
        if each.attributes:
            attributes.append({**own, **{name: each.likeliest(name) for name in ATTRIBUTES}})
        if each.words is not None:
            words.append({**own, "vector": each.words.astype("<f2").tobytes()})
    _insert(connection, zip(tables, (basics, attributes, words), strict=True))


def _write_parts(connection: Connection, new: Mapping[int, NewSighting]) -> None:
    write_descriptions(connection, {n: each.described for n, each in new.items()}, schema.described)
    crops, places, trajectories = [], [], []
    for number, each in new.items():
        own = {"sighting": number}
        crops += [{**own, "rank": rank, "jpeg": jpeg} for rank, jpeg in enumerate(each.crops)]
        places += [
            {**own, "rank": rank, "recording": clip, "position": position, "box": box}
            for rank, (clip, position, box) in each.places.items()
        ]
        if each.trajectory:
            (width, height), points, last = each.trajectory
            row = {"width": width, "height": height, "points": points.astype("<i8").tobytes()}
            trajectories.append({**own, **row, "last_recording": last})
    tables = (schema.crops, schema.crop_places, schema.trajectories)
    _insert(connection, zip(tables, (crops, places, trajectories), strict=True))


def _insert(connection: Connection, parts: Iterable[tuple[sql.Table, Sequence[Any]]]) -> None:
    for table, rows in parts:
        if rows:
            connection.execute(table.insert(), rows)


def _clear(connection: Connection, number: int, new: NewSighting) -> None:
    """Its reviews and links stay."""
    longer = sightings.update().values(length=new.length, side=new.side)
    connection.execute(longer.where(sightings.c.id == number))
    for table in schema.PARTS:
        connection.execute(table.delete().where(table.c.sighting == number))


def stored_pictures(connection: Connection, key: bytes) -> dict[int, int]:
    """Return each camera's count of the sightings whose digests begin with a picture's key."""
    return dict(connection.execute(_OF_PICTURE, {"first": key, "last": key + b"\xff\xff"}).all())


_OF_PICTURE = (
    sql.select(sightings.c.camera, sql.func.count())
    .where(sightings.c.digest.between(sql.bindparam("first"), sql.bindparam("last")))
    .group_by(sightings.c.camera)
)
