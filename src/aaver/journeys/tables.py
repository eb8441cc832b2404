"""Linked sightings as trips, and the tables that a traffic analyst reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from aaver import times
from aaver.files import PathLike, replacing
from aaver.journeys.trips import Intervals, Passing, Trip
from aaver.outputs import check_output, head
from aaver.spreadsheets import to_csv, to_json

Table = list[dict[str, Any]]

PERCENTILES = {"median_seconds": 50, "p15_seconds": 15, "p85_seconds": 85, "p95_seconds": 95}
_OF_CAMERA = ("sightings", "matched_share", "recorded_hours")
_FLOWS = (
    *("interval", "origin", "destination", "matched_trips", *PERCENTILES),
    *(f"{end}_{column}" for end in ("origin", "destination") for column in _OF_CAMERA),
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
    ),
    "origin_destination": _FLOWS,
    "legs": _FLOWS,
    "cameras": ("interval", "camera", "sightings", "matched", "matched_share", "recorded_hours"),
}


@dataclass(frozen=True)
class Journeys:
    """What the last linking found. Each table is a list of rows with the keys in `COLUMNS`."""

    trips: list[Trip]
    intervals: Intervals
    recorded: Sequence[tuple[str, int, int]]  # each watched part's camera, time and length
    unlinked: int  # sightings added since
    unsure_pairs: int
    unfinished_videos: int = 0

    @cached_property
    def summary(self) -> dict[str, int]:
        return {
            "sightings": sum(map(len, self._members.values())),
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
        return self._flows((t.visits[0], t.visits[-1]) for t in self.trips if t.is_matched)

    @cached_property
    def legs(self) -> Table:
        """The same for each step from one camera to the next."""
        return self._flows(leg for t in self.trips if t.is_matched for leg in pairwise(t.visits))

    @cached_property
    def cameras(self) -> Table:
        seen: defaultdict[tuple[int, str], dict[int, bool]] = defaultdict(dict)
        for trip in self.trips:
            for passing in trip.passings:
                if passing.time is not None:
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
        return self.summary | {name: getattr(self, name) for name in COLUMNS}

    def as_csv(self, table: str) -> bytes:
        return to_csv(COLUMNS[table], getattr(self, table))

    def write(self, folder: PathLike) -> list[Path]:
        """Write each table as CSV, and all of them as one JSON file."""
        check_tables(folder)
        files = {Path(folder, f"{table}.csv"): self.as_csv(table) for table in COLUMNS}
        files[Path(folder, "journeys.json")] = to_json(self.as_json()).encode()
        for path, content in files.items():
            with replacing(path) as draft:
                draft.write_bytes(content)
        return list(files)

    @cached_property
    def _members(self) -> dict[int, set[int]]:
        by_vehicle = groupby(self.trips, lambda trip: trip.vehicle)
        return {n: {each.id for trip in trips for each in trip.passings} for n, trips in by_vehicle}

    def _flows(self, ways: Iterator[tuple[Passing, Passing]]) -> Table:
        taken: defaultdict[tuple[int, str, str], list[float]] = defaultdict(list)
        for first, last in ways:
            assert first.time is not None and last.time is not None
            key = self.intervals.start(first.time), first.camera, last.camera
            taken[key].append((last.time - first.time) / 1000)
        totals = {(row["interval"].timestamp(), row["camera"]): row for row in self.cameras}
        filmed = {camera for camera, *_ in self.recorded}
        table = []
        for (start, *ends), seconds in sorted(taken.items()):
            row = {"interval": times.from_stored(start, self.intervals.zone), "origin": ends[0]}
            row |= {"destination": ends[1], "matched_trips": len(seconds)}
            row |= {name: _percentile(sorted(seconds), p) for name, p in PERCENTILES.items()}
            for end, camera in zip(("origin", "destination"), ends, strict=True):
                nothing = {"sightings": 0, "recorded_hours": 0.0 if camera in filmed else None}
                own = totals.get((start / 1000, camera), nothing)
                row |= {f"{end}_{column}": own.get(column) for column in _OF_CAMERA}
            table.append(row)
        return table


def check_tables(folder: PathLike, inputs: Iterable[object] = ()) -> None:
    """Ours are known by their first columns, which no version has changed."""
    beginnings = {f"{table}.csv": ",".join(names[:5]) for table, names in COLUMNS.items()}
    for name, beginning in (beginnings | {"journeys.json": '{\n  "sightings": '}).items():
        check_output(Path(folder, name), "a table", partial(_begins_with, beginning), inputs)


def _begins_with(text: str, path: Path) -> bool:
    return head(path).decode("utf-8-sig", "replace").startswith(text)


def _percentile(ordered: list[float], percent: float) -> float:
    """As NumPy's, which takes 50 times as long on the few values of most cells."""
    below, share = divmod((len(ordered) - 1) * percent / 100, 1)
    low, high = ordered[int(below)], ordered[int(below) + (share > 0)]
    return round(low + share * (high - low), 1)
