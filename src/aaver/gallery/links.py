"""What linking reads, and what it leaves."""

from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sql

from aaver.coding import codes
from aaver.errors import NotFoundError, StorageError
from aaver.gallery import schema
from aaver.gallery.database import Connection, read_state
from aaver.gallery.recordings import unfinished, watched_spans
from aaver.gallery.reviews import open_doubts
from aaver.gallery.schema import attributes, cameras, descriptions, links, rejections, sightings
from aaver.gallery.sightings import (
    IDS_AT_ONCE,
    VECTORS,
    count_where,
    pages,
    problem_of,
    to_description,
    to_rows,
)
from aaver.journeys.joining import Linked
from aaver.journeys.numbering import NO_NUMBER, numbers_of
from aaver.journeys.steps import Steps
from aaver.journeys.tables import Journeys
from aaver.journeys.travel import Limits, Passings
from aaver.journeys.trips import Intervals, Passing, split_trips
from aaver.journeys.vehicles import Review
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.evidence import Numbers, facings_of

_IS_VEHICLE = ~sql.exists().where(rejections.c.sighting == sightings.c.id)


class Pictures(NamedTuple):
    vectors: Vectors  # (N, D), in order of number
    facings: Numbers  # (N,)
    # Rows. Only a person can link a picture that is too small, or not one vehicle.
    usable: Indices


def read_passings(connection: Connection, limits: Limits) -> Passings:
    """Read every sighting but those that a person has marked as no vehicle."""
    c = sightings.c
    query = sql.select(c.id, c.camera, c.time, c.length, c.scene, c.position, c.track, c.digest)
    rows = connection.execute(query.where(_IS_VEHICLE).order_by(c.id)).all()
    ids, numbers, at, lengths, scenes, positions, tracks, digests = (
        zip(*rows, strict=True) if rows else [()] * 8
    )
    return Passings(
        np.array(ids, np.intp),
        np.array(numbers, np.intp),
        np.array(at, float),
        np.array(lengths, float),
        codes(scenes),
        np.array(positions, float),
        codes(tracks),
        codes(digests),
        {(a, b): (least or 0, np.inf if most is None else most) for a, b, least, most in limits},
    )


def read_pictures(connection: Connection, count: int) -> Pictures:
    """Read the looks of the same sightings, of which there are `count`."""
    vectors = np.empty((count, 0), np.float32)
    usable, facings, c = list[bool](), [np.empty(0)], descriptions.c
    query = VECTORS.add_columns(
        sightings.c.side, sightings.c.scene, c.keypoints, c.orientation, c.selected
    )
    for page in pages(connection, query.where(_IS_VEHICLE)):
        rows = to_rows([row[:3] for row in page])
        vectors = vectors if usable else np.empty((count, rows.vectors.shape[1]), np.float32)
        vectors[len(usable) : len(usable) + len(page)] = rows.vectors
        facings.append(facings_of(row.orientation for row in page))
        usable += [
            not problem_of(to_description(row, vector), row.side, row.scene is not None)
            for row, vector in zip(page, rows.vectors, strict=True)
        ]
    return Pictures(vectors, np.concatenate(facings), np.flatnonzero(usable))


def read_reviews(connection: Connection, ids: Indices) -> list[Review]:
    found = _read_pairs(connection, schema.reviews, ids)
    return list(zip(found[0].tolist(), found[1].tolist(), (found[2] > 0).tolist(), strict=True))


def replace_links(
    connection: Connection, generation: str, ids: Indices, linked: Linked, settings: dict[str, Any]
) -> None:
    if read_state(connection).generation != generation:
        raise StorageError("sightings were removed or embedded again meanwhile; link again")
    doubts = linked.doubts._replace(
        first=np.minimum(*linked.doubts[:2]), second=np.maximum(*linked.doubts[:2])
    )
    pairs = {schema.joins: linked.joins, schema.steps: linked.steps, schema.doubts: doubts}
    parts: dict[sql.Table, tuple[Any, ...]] = {
        links: (ids, numbers_of(ids, linked.heads, _read_numbers(connection, ids))),
        **{table: (ids[a], ids[b], chances.round(4)) for table, (a, b, chances) in pairs.items()},
    }
    for table, columns in parts.items():
        connection.execute(table.delete())
        names, order = table.c.keys(), np.argsort(columns[0], kind="stable")
        for start in range(0, len(order), IDS_AT_ONCE):
            some = (column[order[start : start + IDS_AT_ONCE]].tolist() for column in columns)
            rows = [dict(zip(names, row, strict=True)) for row in zip(*some, strict=True)]
            connection.execute(table.insert(), rows)
    connection.execute(schema.state.update().values(link_settings=settings))


def read_journeys(connection: Connection) -> Journeys:
    state, c = read_state(connection), sightings.c
    if (settings := state.link_settings) is None:
        raise NotFoundError("this gallery has not been linked yet; run 'aaver link'")
    everything = read_passings(connection, [])
    ids, numbers = everything.ids, _read_numbers(connection, everything.ids)
    is_linked = numbers != NO_NUMBER
    passes = everything.passes(np.where(is_linked, numbers, -ids))
    chances = np.full(len(ids), None)
    _, joined, joining = _read_pairs(connection, schema.joins, ids)
    chances[joined] = joining.clip(max=0.999)
    query = sql.select(
        *(links.c.vehicle, c.id, c.camera, cameras.c.name, c.time, c.length, c.vehicle, c.path),
        *(attributes.c.type, attributes.c.colour),
    ).select_from(links.join(sightings).join(cameras).outerjoin(attributes))
    rows = connection.execute(query.where(_IS_VEHICLE).order_by(c.id))
    more = zip(chances[is_linked].tolist(), (ids[passes] != ids)[is_linked].tolist(), strict=True)
    passings = [Passing._make((*row, *own)) for row, own in zip(rows, more, strict=True)]
    steps = _read_pairs(connection, schema.steps, ids)
    steps = steps.take(is_linked[steps.first] & is_linked[steps.second])
    places = is_linked.cumsum() - 1
    return Journeys(
        list(split_trips(passings, settings["gap"], settings["limits"])),
        Intervals(settings["interval"], ZoneInfo(state.zone)),
        [(camera, t, length) for camera, t, length in watched_spans(connection) if t is not None],
        count_where(connection, _IS_VEHICLE) - len(passings),
        sum(1 for _ in open_doubts(connection)),
        len(unfinished(connection)),
        passings,
        steps.between(places) if "ends" in settings else None,  # format 1 has neither
        frozenset(settings.get("ends", ())),
    )


def _read_numbers(connection: Connection, ids: Indices) -> Indices:
    found = _read_array(connection, sql.select(links), np.intp)
    found, numbers = found[np.isin(found[:, 0], ids)], np.full(len(ids), NO_NUMBER)
    numbers[ids.searchsorted(found[:, 0])] = found[:, 1]
    return numbers


def _read_pairs(connection: Connection, table: sql.Table, ids: Indices) -> Steps:
    """Return those of a table's pairs that lie among `ids`, as rows of them."""
    found = _read_array(connection, sql.select(*table.c[:3]), np.float64)
    found = found[np.isin(found[:, :2], ids).all(axis=1)]
    first, second = ids.searchsorted(found[:, :2].T)
    return Steps(first, second, found[:, 2])


def _read_array(connection: Connection, query: sql.Select[Any], kind: type) -> Any:
    values = (value for row in connection.execute(query) for value in row)
    return np.fromiter(values, kind).reshape(-1, len(query.selected_columns))
