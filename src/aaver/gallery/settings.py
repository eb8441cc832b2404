"""What a gallery says about itself."""

from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.gallery import schema
from aaver.gallery.database import read_state
from aaver.gallery.recordings import unfinished, watched_spans
from aaver.gallery.schema import cameras, models, reviews, sightings
from aaver.gallery.sightings import count_where


def describe(connection: Connection) -> dict[str, Any]:
    state = read_state(connection)
    zone, own = ZoneInfo(state.zone), sightings.c.camera == cameras.c.id
    first, last = (
        sql.select(end(sightings.c.time)).where(own).scalar_subquery()
        for end in (sql.func.min, sql.func.max)
    )
    watched: dict[str, int] = {}
    for camera, _, length in watched_spans(connection):
        watched[camera] = watched.get(camera, 0) + length
    query = sql.select(cameras.c.name, cameras.c.sightings, cameras.c.offset, first, last)
    found = {
        name: {
            "sightings": count,
            "first": None if first is None else times.from_stored(first, zone),
            "last": None if last is None else times.from_stored(last, zone),
            "offset_seconds": offset / 1000,
            "recorded_hours": round(watched[name] / 3_600_000, 4) if name in watched else None,
        }
        for name, count, offset, first, last in connection.execute(query.order_by("name"))
        if count or name in watched
    }
    return {
        "sightings": sum(camera["sightings"] for camera in found.values()),
        "cameras": {name: camera for name, camera in found.items() if name},
        "model": connection.scalar(sql.select(models.c.name).where(models.c.digest == state.model)),
        "zone": state.zone,
        "without_camera": found[""]["sightings"] if "" in found else 0,
        "without_time": count_where(connection, sightings.c.time.is_(None)),
        "without_type": sum(camera["sightings"] for camera in found.values())
        - _count(connection, schema.attributes.c.sighting),
        "unfinished_videos": unfinished(connection),
        "reviews": _count(connection, reviews.c.first),
        "format": state.format,
    }


def _count(connection: Connection, column: sql.Column[int]) -> int:
    return connection.execute(sql.select(sql.func.count(column))).scalar_one()


def set_zone(connection: Connection, zone: str) -> None:
    connection.execute(schema.state.update().values(zone=zone))
