"""Which sightings a search or a list keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sql

from aaver import times
from aaver.attributes import meant_by
from aaver.errors import UsageError
from aaver.gallery.cameras import camera_ids
from aaver.gallery.database import Connection
from aaver.gallery.schema import attributes, links, sightings
from aaver.gallery.sightings import Condition, count_where

Names = Sequence[str] | str


class Conditions(NamedTuple):
    where: list[Condition]
    # The sightings that a filter could not consider. None where there is no such filter.
    without_time: int | None
    without_type: int | None


@dataclass(frozen=True)
class Filter:
    """Any of the cameras, types and colours, from `since` up to but not including `until`."""

    cameras: Names = ()
    since: times.Moment | None = None
    until: times.Moment | None = None
    types: Names = ()
    colours: Names = ()

    def conditions(self, connection: Connection, zone: ZoneInfo) -> Conditions:
        names = as_list(self.cameras)
        by_camera = [sightings.c.camera.in_(camera_ids(connection, names))] if names else []
        by_time, by_looks = self._by_time(zone), self._by_looks()
        untimed, untyped = sightings.c.time.is_(None), ~_has_attributes()
        return Conditions(
            by_camera + by_time + by_looks,
            count_where(connection, untimed, *by_camera) if by_time else None,
            count_where(connection, untyped, *by_camera, *by_time) if by_looks else None,
        )

    def _by_time(self, zone: ZoneInfo) -> list[Condition]:
        since, until = (
            t if t is None else times.to_stored(t, zone) for t in (self.since, self.until)
        )
        if since is not None and until is not None and since >= until:
            raise UsageError(f"no time lies between '{self.since}' and '{self.until}'")
        return [
            *([] if since is None else [sightings.c.time >= since]),
            *([] if until is None else [sightings.c.time < until]),
        ]

    def _by_looks(self) -> list[Condition]:
        wanted = [
            attributes.c[attribute].in_(meant_by(attribute, as_list(names)))
            for attribute, names in (("type", self.types), ("colour", self.colours))
            if names
        ]
        return [_has_attributes(*wanted)] if wanted else []


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _has_attributes(*wanted: Condition) -> Condition:
    return sql.exists().where(attributes.c.sighting == sightings.c.id, *wanted)


def has_any_attributes(connection: Connection) -> bool:
    return connection.scalar(sql.select(attributes.c.sighting).limit(1)) is not None


def list_ids(
    connection: Connection,
    where: list[Condition],
    limit: int | None,
    linked: int | None = None,
    before: int | None = None,
) -> Sequence[int]:
    """Return the sightings' numbers, the last added first."""
    query = sql.select(sightings.c.id).where(*where)
    if linked is not None:
        query = query.join(links).where(links.c.vehicle == linked)
    if before is not None:
        query = query.where(sightings.c.id < before)
    return connection.scalars(query.order_by(sightings.c.id.desc()).limit(limit)).all()
