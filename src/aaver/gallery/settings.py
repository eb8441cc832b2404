"""What a gallery says about itself, and its cameras' clocks."""

from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.gallery.database import read_state
from aaver.gallery.schema import cameras, models, recordings, reviews, sightings
from aaver.gallery.sightings import camera_ids, count_where


def describe(connection: Connection) -> dict[str, Any]:
    state = read_state(connection)
    zone, own = ZoneInfo(state.zone), sightings.c.camera == cameras.c.id
    first, last = (
        sql.select(end(sightings.c.time)).where(own).scalar_subquery()
        for end in (sql.func.min, sql.func.max)
    )
    filmed = sql.select(sql.func.sum(recordings.c.length)).where(
        recordings.c.camera == cameras.c.id
    )
    query = sql.select(
        cameras.c.name, cameras.c.sightings, cameras.c.offset, first, last, filmed.scalar_subquery()
    )
    found = {
        name: {
            "sightings": count,
            "first": None if first is None else times.from_stored(first, zone),
            "last": None if last is None else times.from_stored(last, zone),
            "offset_seconds": offset / 1000,
            "recorded_hours": None if length is None else round(int(length) / 3_600_000, 4),
        }
        for name, count, offset, first, last, length in connection.execute(query.order_by("name"))
        if count or length is not None
    }
    return {
        "sightings": sum(camera["sightings"] for camera in found.values()),
        "cameras": {name: camera for name, camera in found.items() if name},
        "model": connection.scalar(sql.select(models.c.name).where(models.c.digest == state.model)),
        "zone": state.zone,
        "without_camera": found[""]["sightings"] if "" in found else 0,
        "without_time": count_where(connection, sightings.c.time.is_(None)),
        "reviews": connection.scalar(sql.select(sql.func.count()).select_from(reviews)),
        "format": state.format,
    }


def set_clock(connection: Connection, name: str, offset: int) -> None:
    (camera,) = camera_ids(connection, [name])
    before = connection.execute(
        sql.select(cameras.c.offset).where(cameras.c.id == camera)
    ).scalar_one()
    connection.execute(cameras.update().where(cameras.c.id == camera).values(offset=offset))
    for table in (sightings, recordings):
        moved = table.update().values(time=table.c.time + (offset - before))
        connection.execute(moved.where(table.c.camera == camera))
