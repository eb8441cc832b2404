"""Linked sightings as trips, and the tables that a traffic analyst reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from aaver import times
from aaver.files import PathLike, replacing
from aaver.journeys.durations import PERCENTILES, clock_warnings, percentiles
from aaver.journeys.estimates import Estimate, Flows
from aaver.journeys.steps import Steps
from aaver.journeys.travel import Mask
from aaver.journeys.trips import Intervals, Passing, Trip
from aaver.outputs import check_output, head
from aaver.spreadsheets import json_lines, to_csv

Table = list[dict[str, Any]]
_Way = tuple[Passing, Passing]
_Cell = tuple[int, str, str]  # an interval's start, an origin and a destination

THIN_UNDER = 5  # matched trips
LEAST_ESTIMATE = 0.3  # a cell with no matched trip and a lower estimate is left out
_OF_CAMERA = ("sightings", "matched_share", "recorded_hours")
_FLOWS = (
    *("interval", "origin", "destination", "matched_trips", *PERCENTILES),
    *(f"{end}_{column}" for end in ("origin", "destination") for column in _OF_CAMERA),
    *(*Estimate._fields, "thin"),
)
COLUMNS = {
    "journeys": (
        "vehicle",
        "trip",
        "sighting",
        "camera",
        "time",
        "seconds",
        "name",
        "path",
        "type",
        "colour",
        "probability",
    ),
    "origin_destination": _FLOWS,
    "legs": _FLOWS,
    "cameras": ("interval", "camera", "sightings", "matched", "matched_share", "recorded_hours"),
    "ways": ("origin", "destination", "matched_trips", *PERCENTILES, *Estimate._fields, "thin"),
}


@dataclass(frozen=True)
class Journeys:
    """What the last linking found. Each table is a list of rows with the keys in `COLUMNS`."""

    trips: list[Trip]
    intervals: Intervals
    recorded: Sequence[tuple[str, int, int]]  # each watched part's camera, time and length
    unlinked: int  # sightings added since
    unsure_pairs: int
    unfinished_videos: int
    passings: list[Passing]
    steps: Steps | None  # between those; None if they were linked by a version that kept none
    ends: frozenset[int]  # the cameras at which trips begin and end; none stands for all

    @cached_property
    def summary(self) -> dict[str, int]:
        return {
            "sightings": len(self.passings),
            "passes": sum(map(len, self._members.values())),
            "vehicles": len(self._members),
            "vehicles_seen_again": len(self.seen_again),
            "matched_trips": sum(trip.is_matched for trip in self.trips),
            "without_time": sum(len(trip.passings) for trip in self.trips if trip.number is None),
            "unsure_pairs": self.unsure_pairs,
            "not_linked_yet": self.unlinked,
            "unfinished_videos": self.unfinished_videos,
        }

    @cached_property
    def journeys(self) -> Table:
        """One row a sighting."""
        return [row for trip in self.trips for row in trip.rows(self.intervals.zone)]

    @cached_property
    def by_vehicle(self) -> dict[int, Table]:
        return {n: list(rows) for n, rows in groupby(self.journeys, lambda row: row["vehicle"])}

    @cached_property
    def seen_again(self) -> list[int]:
        return [vehicle for vehicle, members in self._members.items() if len(members) > 1]

    @cached_property
    def origin_destination(self) -> Table:
        """Trips from their first camera to their last, by the interval in which they began."""
        ways = []
        for trip in self.trips:
            ends = [visit for visit in trip.visits if self._is_end(visit)]
            if trip.is_matched and len({visit.camera for visit in ends}) > 1:
                ways.append((ends[0], ends[-1]))
        return self._by_interval(ways, self._estimates(Flows.trips, self._is_end))

    @cached_property
    def legs(self) -> Table:
        """The same for each step from one camera to the next."""
        return self._by_interval(self._legs, self._estimates(Flows.legs, _has_camera))

    @cached_property
    def ways(self) -> Table:
        """The legs of all intervals together: the graph of the cameras."""
        estimates = self._estimates(Flows.legs, _has_camera, by_interval=False)
        seconds = {(0, *way): own for way, own in _seconds(self._legs).items()}
        return [row for _, row in _flows(seconds, estimates)]

    @cached_property
    def warnings(self) -> list[str]:
        timed = (trip for trip in self.trips if trip.number and trip.visits)
        pauses = [(a.visits[-1], b.visits[0]) for a, b in pairwise(timed) if a.vehicle == b.vehicle]
        return list(clock_warnings(_seconds(self._legs), _seconds(pauses)))

    @cached_property
    def cameras(self) -> Table:
        seen: defaultdict[tuple[int, str], dict[int, bool]] = defaultdict(dict)
        for trip in self.trips:
            for passing in trip.passings:
                if passing.time is not None and not passing.is_repeat:
                    own = seen[self.intervals.start(passing.time), passing.camera]
                    own[passing.id] = own.get(passing.id, False) or trip.is_matched
        hours: defaultdict[tuple[int, str], float] = defaultdict(float)
        for camera, time, length in self.recorded:
            for start, share in self.intervals.cover(time, length):
                hours[start, camera] += share / 3_600_000
        filmed = {camera for _, camera in hours}
        return [
            {
                "interval": times.from_stored(start, self.intervals.zone),
                "camera": camera,
                "sightings": len(own := seen[start, camera]),
                "matched": sum(own.values()),
                "matched_share": round(sum(own.values()) / len(own), 3) if own else None,
                "recorded_hours": round(hours[start, camera], 4) if camera in filmed else None,
            }
            for start, camera in sorted(seen.keys() | hours.keys())
        ]

    def as_json(self) -> dict[str, Any]:
        return self.summary | {name: getattr(self, name) for name in (*COLUMNS, "warnings")}

    def as_csv(self, table: str) -> bytes:
        return to_csv(COLUMNS[table], getattr(self, table))

    def write(self, folder: PathLike) -> list[Path]:
        """Write each table as CSV, and all of them as one JSON file."""
        check_tables(folder)
        paths = [Path(folder, name) for name in (*map("{}.csv".format, COLUMNS), "journeys.json")]
        for path, table in zip(paths, COLUMNS, strict=False):
            with replacing(path) as draft:
                draft.write_bytes(self.as_csv(table))
        with replacing(paths[-1]) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(json_lines(self.as_json()))
        return paths

    @cached_property
    def _members(self) -> dict[int, list[int]]:
        """Each vehicle's passes."""
        found: dict[int, list[int]] = {trip.vehicle: [] for trip in self.trips}
        for passing in self.passings:
            found[passing.vehicle] += [] if passing.is_repeat else [passing.id]
        return found

    @cached_property
    def _legs(self) -> list[_Way]:
        return [leg for trip in self.trips if trip.is_matched for leg in pairwise(trip.visits)]

    def _is_end(self, passing: Passing) -> bool:
        return passing.camera_id in self.ends if self.ends else _has_camera(passing)

    def _estimates(
        self,
        kind: Callable[[Flows, Mask], dict[tuple[int, int, int], Estimate]],
        counts: Callable[[Passing], bool],
        by_interval: bool = True,
    ) -> dict[_Cell, Estimate] | None:
        if self.steps is None:
            return None
        at = (self.intervals.start(each.time or 0) if by_interval else 0 for each in self.passings)
        starts, intervals = np.unique(np.fromiter(at, np.intp), return_inverse=True)
        cameras = np.array([each.camera_id for each in self.passings], np.intp)
        names = {each.camera_id: each.camera for each in self.passings}
        counted = np.fromiter(map(counts, self.passings), bool)
        found = kind(Flows(self.steps, cameras, intervals), counted)
        return {(int(starts[i]), names[a], names[b]): each for (i, a, b), each in found.items()}

    def _by_interval(self, ways: list[_Way], estimates: dict[_Cell, Estimate] | None) -> Table:
        begun: defaultdict[int, list[_Way]] = defaultdict(list)
        for way in ways:
            begun[self.intervals.start(way[0].time or 0)].append(way)
        seconds = {(at, *way): own for at in begun for way, own in _seconds(begun[at]).items()}
        totals = {(row["interval"].timestamp(), row["camera"]): row for row in self.cameras}
        filmed = {camera for camera, *_ in self.recorded}
        table = []
        for start, row in _flows(seconds, estimates):
            for end in ("origin", "destination"):
                nothing = {"sightings": 0, "recorded_hours": 0.0 if row[end] in filmed else None}
                own = totals.get((start / 1000, row[end]), nothing)
                row |= {f"{end}_{column}": own.get(column) for column in _OF_CAMERA}
            row["interval"] = times.from_stored(start, self.intervals.zone)
            table.append({column: row[column] for column in _FLOWS})
        return table


def _has_camera(passing: Passing) -> bool:
    return bool(passing.camera)


def _seconds(ways: Iterable[_Way]) -> dict[tuple[str, str], list[float]]:
    taken: dict[tuple[str, str], list[float]] = {}
    for first, last in ways:
        assert first.time is not None and last.time is not None
        taken.setdefault((first.camera, last.camera), []).append((last.time - first.time) / 1000)
    return taken


def _flows(
    seconds: dict[_Cell, list[float]], estimates: dict[_Cell, Estimate] | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each cell's interval and row."""
    likely = {cell for cell, each in (estimates or {}).items() if each[0] >= LEAST_ESTIMATE}
    for cell in sorted(seconds.keys() | likely):
        (start, origin, destination), own = cell, seconds.get(cell, [])
        row = {"origin": origin, "destination": destination, "matched_trips": len(own)}
        estimate = [None] * 3 if estimates is None else estimates.get(cell, Estimate(0.0, 0, 0))
        row |= percentiles(own) | dict(zip(Estimate._fields, estimate, strict=True))
        yield start, row | {"thin": len(own) < THIN_UNDER}


def check_tables(folder: PathLike, inputs: Iterable[object] = ()) -> None:
    """Ours are known by their first columns, which no version has changed."""
    beginnings = {f"{table}.csv": ",".join(names[:5]) for table, names in COLUMNS.items()}
    for name, beginning in (beginnings | {"journeys.json": '{\n  "sightings": '}).items():
        check_output(Path(folder, name), "a table", partial(_begins_with, beginning), inputs)


def _begins_with(text: str, path: Path) -> bool:
    return head(path).decode("utf-8-sig", "replace").startswith(text)
