"""A gallery's cameras: their names and their clocks."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sql

from aaver.errors import NotFoundError, UsageError
from aaver.files import storable
from aaver.gallery.database import Connection, read_state
from aaver.gallery.schema import cameras, recordings, sightings, state

Camera = sql.Row[*tuple[Any, ...]]  # its id, name and offset

MAX_NAME = 200


def check_camera(name: str | None) -> str:
    name = (name or "").strip()
    if len(name) > MAX_NAME or storable(name) != name:
        raise UsageError(f"a camera's name is text of up to {MAX_NAME} letters, not {name[:50]!r}")
    return name


def camera_key(name: str) -> str:
    return name.strip().casefold()


def known_cameras(connection: Connection) -> dict[str, Camera]:
    rows = connection.execute(sql.select(cameras.c.id, cameras.c.name, cameras.c.offset))
    return {camera_key(row.name): row for row in rows.all()}


def find_cameras(connection: Connection, names: Iterable[str]) -> list[Camera]:
    known = known_cameras(connection)
    try:
        return [known[camera_key(name)] for name in names]
    except KeyError as error:
        listed = ", ".join(sorted(row.name for row in known.values() if row.name)[:20])
        raise NotFoundError(f"no camera is named {error}; there are: {listed or 'none'}") from None


def camera_ids(connection: Connection, names: Iterable[str]) -> list[int]:
    return [camera.id for camera in find_cameras(connection, names)]


def ensure_cameras(connection: Connection, names: Iterable[str]) -> dict[str, Camera]:
    known = known_cameras(connection)
    missing = {
        camera_key(name): name for name in reversed([*names]) if camera_key(name) not in known
    }
    if not missing:
        return known
    first = 1 + max((row.id for row in known.values()), default=0)
    rows = [
        {"id": number, "name": name, "offset": 0, "sightings": 0}
        for number, name in enumerate(missing.values(), start=first)
    ]
    connection.execute(cameras.insert(), rows)
    return known_cameras(connection)


def recount(connection: Connection, numbers: Iterable[int]) -> None:
    count = sql.select(sql.func.count()).where(sightings.c.camera == cameras.c.id).scalar_subquery()
    connection.execute(cameras.update().where(cameras.c.id.in_([*numbers])).values(sightings=count))


def set_clock(connection: Connection, name: str, offset: int) -> None:
    (camera,) = find_cameras(connection, [name])
    connection.execute(cameras.update().where(cameras.c.id == camera.id).values(offset=offset))
    for table in (sightings, recordings):
        moved = table.update().values(time=table.c.time + (offset - camera.offset))
        connection.execute(moved.where(table.c.camera == camera.id))


def drop_camera(connection: Connection, number: int, heir: int | None = None) -> None:
    """Its number may be used again, so its travel times go too, or pass to its `heir`."""
    connection.execute(cameras.delete().where(cameras.c.id == number))
    if settings := read_state(connection).link_settings:
        own = sorted(settings["limits"], key=lambda limit: number not in limit[:2])
        ways = {tuple(heir if end == number else end for end in row[:2]): row[2:] for row in own}
        limits = [[*way, *lengths] for way, lengths in ways.items() if None not in way]
        if "ends" in settings:
            ends = {heir if end == number else end for end in settings["ends"]} - {None}
            settings["ends"] = list(ends) if len(ends) > 1 else []
        connection.execute(state.update().values(link_settings=settings | {"limits": limits}))
