"""What linking reads, and what it leaves."""

from collections.abc import Sequence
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
from aaver.gallery.schema import attributes, cameras, descriptions, links, sightings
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
from aaver.journeys.tables import Journeys
from aaver.journeys.travel import Limits, Passings
from aaver.journeys.trips import Intervals, Passing, split_trips
from aaver.parallel import batched
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.site import Site


class Looks(NamedTuple):
    vectors: Vectors  # (N, D), centred, in order of number
    # Rows. Only a person can link a picture that is too small, or not one vehicle.
    usable: Indices


def read_passings(connection: Connection, limits: Limits) -> Passings:
    c = sightings.c
    query = sql.select(c.id, c.camera, c.time, c.length, c.scene, c.position, c.track, c.digest)
    rows = connection.execute(query.order_by(c.id)).all()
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


def read_looks(connection: Connection, site: Site) -> Looks:
    vectors, usable = np.empty((site.count, site.centres.shape[1]), np.float32), list[bool]()
    c = descriptions.c
    query = VECTORS.add_columns(
        sightings.c.side, sightings.c.scene, c.keypoints, c.orientation, c.selected
    )
    for page in pages(connection, query):
        rows = to_rows([row[:3] for row in page])
        vectors[len(usable) : len(usable) + len(page)] = site.centre(rows.vectors, rows.cameras)
        usable += [
            not problem_of(to_description(row, vector), row.side, row.scene is not None)
            for row, vector in zip(page, rows.vectors, strict=True)
        ]
    return Looks(vectors, np.flatnonzero(usable))


def replace_links(
    connection: Connection, generation: str, linked: Linked, settings: dict[str, Any]
) -> None:
    if read_state(connection).generation != generation:
        raise StorageError("sightings were removed or embedded again meanwhile; link again")
    parts: dict[sql.Table, Sequence[Sequence[object]]] = {
        links: linked.vehicles,
        schema.joins: linked.joins,
        schema.doubts: linked.doubts,
    }
    for table, values in parts.items():
        connection.execute(table.delete())
        for some in batched(values, IDS_AT_ONCE):
            rows = [dict(zip(table.c.keys(), row, strict=True)) for row in some]
            connection.execute(table.insert(), rows)
    connection.execute(schema.state.update().values(link_settings=settings))


def read_journeys(connection: Connection) -> Journeys:
    state, c = read_state(connection), sightings.c
    if (settings := state.link_settings) is None:
        raise NotFoundError("this gallery has not been linked yet; run 'aaver link'")
    query = sql.select(
        *(links.c.vehicle, c.id, c.camera, cameras.c.name, c.time, c.length, c.vehicle, c.path),
        *(attributes.c.type, attributes.c.colour),
    ).select_from(links.join(sightings).join(cameras).outerjoin(attributes))
    passings = list(map(Passing._make, connection.execute(query).all()))
    return Journeys(
        list(split_trips(passings, settings["gap"], settings["limits"])),
        Intervals(settings["interval"], ZoneInfo(state.zone)),
        [(camera, t, length) for camera, t, length in watched_spans(connection) if t is not None],
        count_where(connection) - len(passings),
        sum(1 for _ in open_doubts(connection)),
        len(unfinished(connection)),
    )
