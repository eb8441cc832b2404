"""Reading stored sightings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.errors import NotFoundError, UsageError
from aaver.gallery.schema import cameras, crops, descriptions, links, sightings
from aaver.images import Encoded
from aaver.inference.embedder import Description
from aaver.parallel import batched
from aaver.retrieval.distances import Indices, Vectors

Condition = sql.ColumnElement[bool]

IDS_AT_ONCE = 5000  # databases limit a statement's parameters
LARGEST_ID = 2**63 - 1
LEAST_SIDE = 24
NOT_A_VEHICLE, TOO_SMALL = "not one vehicle", "too small"


@dataclass(frozen=True)
class Sighting:
    """One vehicle passing one camera."""

    id: int
    path: str
    camera: str | None
    time: datetime | None  # in the gallery's zone
    seconds: float  # for how long a video shows it
    vehicle: str | None  # the name that it was added with
    linked: int | None  # the number that `link` gave its vehicle
    orientation: str | None
    problem: str | None  # why it is never called the same as another


@dataclass(frozen=True)
class Filter:
    """Sightings from any of the cameras, from `since` up to but not including `until`."""

    cameras: Sequence[str] | str = ()
    since: times.Moment | None = None
    until: times.Moment | None = None

    def by_camera(self, connection: Connection) -> list[Condition]:
        names = [self.cameras] if isinstance(self.cameras, str) else self.cameras
        return [sightings.c.camera.in_(camera_ids(connection, names))] if names else []

    def by_time(self, zone: ZoneInfo) -> list[Condition]:
        since, until = (
            t if t is None else times.to_stored(t, zone) for t in (self.since, self.until)
        )
        if since is not None and until is not None and since >= until:
            raise UsageError(f"no time lies between '{self.since}' and '{self.until}'")
        return [
            *([] if since is None else [sightings.c.time >= since]),
            *([] if until is None else [sightings.c.time < until]),
        ]


class Rows(NamedTuple):
    ids: Indices  # (N,)
    cameras: Indices  # (N,)
    vectors: Vectors  # (N, D)

    def take(self, rows: Any) -> "Rows":
        return Rows(self.ids[rows], self.cameras[rows], self.vectors[rows])


def camera_key(name: str) -> str:
    return name.strip().casefold()


def known_cameras(connection: Connection) -> dict[str, sql.Row[*tuple[Any, ...]]]:
    rows = connection.execute(sql.select(cameras.c.id, cameras.c.name, cameras.c.offset))
    return {camera_key(row.name): row for row in rows.all()}


def camera_ids(connection: Connection, names: Iterable[str]) -> list[int]:
    known = known_cameras(connection)
    try:
        return [known[camera_key(name)].id for name in names]
    except KeyError as error:
        listed = ", ".join(sorted(row.name for row in known.values() if row.name)[:20])
        raise NotFoundError(f"no camera is named {error}; there are: {listed or 'none'}") from None


def count_where(connection: Connection, *where: Condition) -> int:
    count: int = (
        connection.scalar(sql.select(sql.func.count()).select_from(sightings).where(*where)) or 0
    )
    return count


def problem_of(described: Description, side: int, detected: bool) -> str | None:
    if not (detected or described.is_vehicle):
        return NOT_A_VEHICLE
    return TOO_SMALL if side < LEAST_SIDE else None


def to_columns(described: Description) -> dict[str, Any]:
    keypoints = described.keypoints
    return {
        "vector": described.vector.astype("<f4").tobytes(),
        "keypoints": None if keypoints is None else keypoints.astype("<f2").tobytes(),
        "orientation": described.orientation,
        "selected": bytes(described.selected),
    }


def to_description(row: sql.Row[*tuple[Any, ...]]) -> Description:
    keypoints = row.keypoints and np.frombuffer(row.keypoints, "<f2").reshape(-1, 3).astype("f4")
    return Description(
        np.frombuffer(row.vector, "<f4"), keypoints, row.orientation, (*row.selected,)
    )


VECTORS = sql.select(sightings.c.id, sightings.c.camera, descriptions.c.vector).join(descriptions)
_IN_IDS = sightings.c.id.in_(sql.bindparam("ids", expanding=True))
_DETAILS = (
    sql.select(sightings, descriptions, cameras.c.name, links.c.vehicle.label("linked"))
    .select_from(sightings.join(descriptions).join(cameras).outerjoin(links))
    .where(_IN_IDS)
)


def to_rows(found: Sequence[Sequence[Any]], length: int = 0) -> Rows:
    """Turn results of `VECTORS` into arrays. `length` shapes the vectors if there are none."""
    ids, camera_numbers, blobs = zip(*found, strict=True) if found else ((), (), ())
    vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(len(ids), -1 if ids else length)
    return Rows(np.array(ids, np.intp), np.array(camera_numbers, np.intp), vectors)


def unindexed(where: list[Condition]) -> list[Condition]:
    """Hide a filter from the planner, which would otherwise walk all that it keeps."""
    return [sql.func.coalesce(condition, False) for condition in where]


def stream_rows(connection: Connection, *where: Condition) -> Iterator[Rows]:
    """Yield the sightings in order of number, a few thousand at a time."""
    query, last = VECTORS.where(*where).order_by(sightings.c.id).limit(IDS_AT_ONCE), 0
    while found := connection.execute(query.where(sightings.c.id > last)).all():
        yield to_rows(found)
        last = found[-1].id


def read_sightings(
    connection: Connection, zone: ZoneInfo, ids: Sequence[int]
) -> list[tuple[Sighting, Description]]:
    found = {}
    for some in batched((i for i in ids if 0 < i <= LARGEST_ID), IDS_AT_ONCE):
        for row in connection.execute(_DETAILS, {"ids": some}).all():
            described = to_description(row)
            found[row.id] = (
                Sighting(
                    row.id,
                    row.path,
                    row.name or None,
                    None if row.time is None else times.from_stored(row.time, zone),
                    row.length / 1000,
                    row.vehicle,
                    row.linked,
                    row.orientation,
                    problem_of(described, row.side, row.scene is not None),
                ),
                described,
            )
    try:
        return [found[number] for number in ids]
    except KeyError as error:
        raise NotFoundError(f"there is no sighting {error}") from None


def list_ids(
    connection: Connection,
    wanted: Filter,
    zone: ZoneInfo,
    linked: int | None,
    before: int | None,
    limit: int | None,
) -> Sequence[int]:
    query = sql.select(sightings.c.id).where(*wanted.by_camera(connection), *wanted.by_time(zone))
    if linked is not None:
        query = query.join(links).where(links.c.vehicle == linked)
    if before is not None:
        query = query.where(sightings.c.id < before)
    return connection.scalars(query.order_by(sightings.c.id.desc()).limit(limit)).all()


def require(connection: Connection, ids: Sequence[int]) -> None:
    read_sightings(connection, ZoneInfo("UTC"), ids)


def read_crops(connection: Connection, ids: Sequence[int]) -> dict[int, list[Encoded]]:
    """Return each sighting's crops, the best first."""
    query = sql.select(crops).where(crops.c.sighting.in_(ids)).order_by(*crops.primary_key)
    found: dict[int, list[Encoded]] = {}
    for row in connection.execute(query).all():
        found.setdefault(row.sighting, []).append(Encoded(f"sighting {row.sighting}", row.jpeg))
    return found
