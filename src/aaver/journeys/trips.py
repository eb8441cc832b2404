"""Cutting a vehicle's sightings into trips, and time into intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from aaver import times
from aaver.errors import UsageError
from aaver.journeys.travel import Limits

MINUTE, DAY = 60_000, 86_400_000


class Passing(NamedTuple):
    vehicle: int
    id: int
    camera_id: int
    camera: str
    time: int | None
    length: int
    name: str | None
    path: str
    type: str | None = None
    colour: str | None = None
    probability: float | None = None  # of its join to the sighting before it
    is_repeat: bool = False  # a further crop of a pass, which counts once


@dataclass
class Trip:
    vehicle: int
    number: int | None  # from 1 for each vehicle; None for its sightings that have no time
    passings: list[Passing]

    @cached_property
    def visits(self) -> list[Passing]:
        """The first of each run of passes on one known camera."""
        known = (passing for passing in self.passings if passing.camera and not passing.is_repeat)
        return [next(run) for _, run in groupby(known, lambda passing: passing.camera)]

    @property
    def is_matched(self) -> bool:
        return self.number is not None and len(self.visits) > 1

    def rows(self, zone: ZoneInfo) -> Iterator[dict[str, Any]]:
        for each in self.passings:
            yield {
                "vehicle": self.vehicle,
                "trip": self.number,
                "sighting": each.id,
                "camera": each.camera or None,
                "time": None if each.time is None else times.from_stored(each.time, zone),
                "seconds": each.length / 1000,
                "name": each.name,
                "path": each.path,
                "type": each.type,
                "colour": each.colour,
                "probability": each.probability,
            }


def split_trips(passings: list[Passing], gap: int, limits: Limits) -> Iterator[Trip]:
    """A trip ends at a longer gap than `gap`, or than the way between two cameras may take."""
    longest = {
        (origin, destination): most for origin, destination, _, most in limits if most is not None
    }
    for vehicle, group in groupby(sorted(passings, key=lambda p: p[:2]), lambda p: p.vehicle):
        own = list(group)
        timed = [(each.time, each) for each in own if each.time is not None]
        # A vehicle that stands for longer than the gap ends one trip, and may leave on another.
        timed += [
            (t + p.length, p._replace(time=t + p.length, length=0))
            for t, p in timed
            if p.length > gap
        ]
        trips: list[list[Passing]] = []
        before = None
        for time, passing in sorted(timed, key=lambda pair: (pair[0], pair[1].id)):
            if before is None or time - before[0] > longest.get(
                (before[1].camera_id, passing.camera_id), gap
            ):
                trips.append([])
            trips[-1].append(passing)
            before = time, passing
        starts = {each.id: each.time for each in own}
        trips = [trip for trip in trips if trip[1:] or trip[0].time == starts[trip[0].id]]
        yield from (Trip(vehicle, number, trip) for number, trip in enumerate(trips, start=1))
        if untimed := [each for each in own if each.time is None]:
            yield Trip(vehicle, None, untimed)


@dataclass(frozen=True)
class Intervals:
    """Equal steps on the zone's wall clock, counted from midnight."""

    length: int
    zone: ZoneInfo

    def __post_init__(self) -> None:
        if self.length <= 0 or self.length % MINUTE or (DAY % self.length and self.length % DAY):
            raise UsageError("the interval must be whole minutes that divide a day, or whole days")

    def start(self, time: int) -> int:
        return _start(time - time % MINUTE, self.length, self.zone)

    def cover(self, time: int, length: int) -> Iterator[tuple[int, int]]:
        """Cut a span into pieces. Yield the start of each one's interval, and its length."""
        step = math.gcd(self.length, 15 * MINUTE)  # zones are whole quarters of an hour from UTC
        for piece in range(time - time % step, time + length, step):
            yield self.start(piece), min(piece + step, time + length) - max(piece, time)


@lru_cache(2**16)
def _start(time: int, length: int, zone: ZoneInfo) -> int:
    local = times.from_stored(time, zone)
    monday = times.EPOCH.replace(day=5, tzinfo=zone)
    # Two times of one zone subtract as the wall clock does.
    begun = local - (local - monday) % (length * times.MILLISECOND)
    return (begun.replace(fold=local.fold) - times.EPOCH) // times.MILLISECOND
