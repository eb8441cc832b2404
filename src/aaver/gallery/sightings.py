"""Reading stored sightings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray

from aaver import times
from aaver.errors import NotFoundError
from aaver.gallery.database import Connection, Damage
from aaver.gallery.schema import (
    attributes,
    cameras,
    crops,
    descriptions,
    links,
    rejections,
    sightings,
)
from aaver.images import Encoded
from aaver.inference.embedder import Description
from aaver.parallel import batched
from aaver.retrieval.distances import Indices, Vectors, smallest

Condition = sql.ColumnElement[bool]
Query = sql.Select[*tuple[Any, ...]]

IDS_AT_ONCE = 5000  # databases limit a statement's parameters
LARGEST_ID = 2**63 - 1
LEAST_SIDE = 24  # a smaller crop shows little more than a colour
KIND = np.dtype("<f4")
UNIT_WITHIN = 1e-3  # float16 rounds a squared length by less
MOST_LISTED = 50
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
    type: str | None  # these two are None if the gallery's model does not give them
    colour: str | None


class Rows(NamedTuple):
    ids: Indices  # (N,)
    cameras: Indices  # (N,)
    vectors: Vectors  # (N, D)

    @classmethod
    def none(cls, length: int) -> "Rows":
        return cls(np.empty(0, np.intp), np.empty(0, np.intp), np.empty((0, length), np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def nearest(self, query: Vectors, count: int) -> "Rows":
        if not len(self.ids):
            return self
        return self.take(smallest(-(self.vectors @ query).astype(float), count))

    def take(self, rows: Any) -> "Rows":
        return Rows(self.ids[rows], self.cameras[rows], self.vectors[rows])


def count_where(connection: Connection, *where: Condition) -> int:
    count: int = (
        connection.scalar(sql.select(sql.func.count()).select_from(sightings).where(*where)) or 0
    )
    return count


def problem_of(described: Description, side: int, detected: bool) -> str | None:
    if not (detected or described.is_vehicle):
        return NOT_A_VEHICLE
    return TOO_SMALL if side < LEAST_SIDE else None


def to_description(row: sql.Row[*tuple[Any, ...]], vector: Vectors) -> Description:
    keypoints = row.keypoints and np.frombuffer(row.keypoints, "<f2").reshape(-1, 3).astype("f4")
    return Description(vector, keypoints, row.orientation, (*row.selected,))


VECTORS = sql.select(sightings.c.id, sightings.c.camera, descriptions.c.vector).join(descriptions)
_IN_IDS = sightings.c.id.in_(sql.bindparam("ids", expanding=True))
_DETAILS = (
    sql.select(sightings, descriptions, cameras.c.name, links.c.vehicle.label("linked"))
    .add_columns(attributes.c.type, attributes.c.colour, rejections.c.sighting.label("rejected"))
    .select_from(sightings.join(descriptions).join(cameras).outerjoin(links).outerjoin(attributes))
    .outerjoin(rejections, rejections.c.sighting == sightings.c.id)
    .where(_IN_IDS)
)


def whole_vectors(blobs: Sequence[bytes], kind: np.dtype[Any]) -> list[bool]:
    """Every stored vector has unit length, which damage is all but sure to change."""
    sizes = [len(blob) if isinstance(blob, bytes) else -1 for blob in blobs]
    usual = max(set(sizes), key=sizes.count, default=0)
    return [
        size == usual and size % kind.itemsize == 0 and bool(_is_unit(np.frombuffer(blob, kind)))
        for blob, size in zip(blobs, sizes, strict=True)
    ]


def _is_unit(vectors: NDArray[Any]) -> NDArray[np.bool_]:
    plain = vectors.astype(np.float32, copy=False)
    is_unit: NDArray[np.bool_] = np.abs(np.einsum("...d,...d->...", plain, plain) - 1) < UNIT_WITHIN
    return is_unit


def to_rows(found: Sequence[Sequence[Any]], length: int = 0, kind: np.dtype[Any] = KIND) -> Rows:
    """Turn results of `VECTORS` into arrays. `length` shapes the vectors if there are none."""
    if not found:
        return Rows.none(length)
    ids, camera_numbers, blobs = zip(*found, strict=True)
    with suppress(ValueError, TypeError):
        vectors = (
            np.frombuffer(b"".join(blobs), kind).reshape(len(ids), -1).astype("f4", copy=False)
        )
        if _is_unit(vectors).all():
            return Rows(np.array(ids, np.intp), np.array(camera_numbers, np.intp), vectors)
    damaged = [
        n for n, is_whole in zip(ids, whole_vectors(blobs, kind), strict=True) if not is_whole
    ]
    raise Damage(f"these sightings are damaged: {listed(damaged)}")


def listed(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - MOST_LISTED} more" if numbers[MOST_LISTED:] else ""
    return ", ".join(map(str, sorted(numbers)[:MOST_LISTED])) + more


def by_centred_score(
    ids: Indices, camera_numbers: Indices, scores: Vectors, handicaps: Vectors
) -> dict[int, int]:
    """Return an index's candidates and their cameras, in the order that centring gives."""
    order = np.argsort(handicaps.take(camera_numbers, mode="clip") - scores)
    return dict(zip(ids[order].tolist(), camera_numbers[order].tolist(), strict=True))


def unindexed(where: list[Condition]) -> list[Condition]:
    """Hide a filter from the planner, which would otherwise walk all that it keeps."""
    return [sql.func.coalesce(condition, False) for condition in where]


def pages(connection: Connection, query: Query) -> Iterator[Sequence[sql.Row[*tuple[Any, ...]]]]:
    """Yield a query's sightings in order of number, a few thousand at a time."""
    query, last = query.order_by(sightings.c.id).limit(IDS_AT_ONCE), 0
    while found := connection.execute(query.where(sightings.c.id > last)).all():
        yield found
        last = found[-1].id


def stream_rows(
    connection: Connection, *where: Condition, query: Query = VECTORS, kind: np.dtype[Any] = KIND
) -> Iterator[Rows]:
    return (to_rows(page, kind=kind) for page in pages(connection, query.where(*where)))


def read_sightings(
    connection: Connection, zone: ZoneInfo, ids: Sequence[int]
) -> list[tuple[Sighting, Description]]:
    found = {}
    for some in batched((i for i in ids if 0 < i <= LARGEST_ID), IDS_AT_ONCE):
        page = connection.execute(_DETAILS, {"ids": some}).all()
        vectors = to_rows([(row.id, row.camera, row.vector) for row in page]).vectors
        for row, vector in zip(page, vectors, strict=True):
            described = to_description(row, vector)
            problem = problem_of(described, row.side, row.scene is not None)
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
                    NOT_A_VEHICLE if row.rejected else problem,
                    row.type,
                    row.colour,
                ),
                described,
            )
    try:
        return [found[number] for number in ids]
    except KeyError as error:
        raise NotFoundError(f"there is no sighting {error}") from None


def read_rows(connection: Connection, ids: Sequence[int]) -> Rows:
    """Return those that are still there, in order of number."""
    query = VECTORS.where(_IN_IDS).order_by(sightings.c.id)
    parts = (connection.execute(query, {"ids": some}) for some in batched(sorted(ids), IDS_AT_ONCE))
    return to_rows([row for part in parts for row in part])


def with_several_crops(connection: Connection, ids: Sequence[int]) -> list[int]:
    query = sql.select(crops.c.sighting).where(crops.c.rank == 1).order_by(crops.c.sighting)
    parts = (query.where(crops.c.sighting.in_(some)) for some in batched(ids, IDS_AT_ONCE))
    return [number for part in parts for number in connection.scalars(part)]


def require(connection: Connection, ids: Sequence[int]) -> None:
    """It reads no vector, so that a damaged sighting can be named too."""
    for some in batched(ids, IDS_AT_ONCE):
        wanted = {"ids": [number for number in some if 0 < number <= LARGEST_ID]}
        found = set(connection.scalars(sql.select(sightings.c.id).where(_IN_IDS), wanted))
        if missing := [number for number in some if number not in found]:
            raise NotFoundError(f"there is no sighting {missing[0]}")


def read_crops(connection: Connection, ids: Sequence[int]) -> dict[int, list[Encoded]]:
    """Return each sighting's crops, the best first."""
    query = sql.select(crops).where(crops.c.sighting.in_(ids)).order_by(*crops.primary_key)
    found: dict[int, list[Encoded]] = {}
    for row in connection.execute(query).all():
        found.setdefault(row.sighting, []).append(Encoded(f"sighting {row.sighting}", row.jpeg))
    return found
