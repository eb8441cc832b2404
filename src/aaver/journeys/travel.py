"""What time and place allow: which sightings can be one vehicle."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aaver import times
from aaver.console import note
from aaver.datasets.table import Names, Table
from aaver.errors import AaverError
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers

Mask = NDArray[np.bool_]
# From one camera to another, by name: the least and the greatest time, either of which may be None.
TravelTimes = Mapping[tuple[str, str], tuple[times.Length | None, times.Length | None]]
# The same by camera number, in milliseconds, as a gallery stores it.
Limits = list[tuple[int, int, int | None, int | None]]
NO_LIMITS = (0, np.inf)
# The longest pause within one pass of a camera; and within a track, whose number may be used again.
ONE_PASS, ONE_TRACK = 20_000, 300_000


def _names(*words: str) -> tuple[str, ...]:
    return tuple(word + unit for word in words for unit in ("", "s", "sec", "seconds", "time"))


COLUMNS = {
    "from": Names(("origin", "fromcamera", "start")),
    "to": Names(("destination", "tocamera", "end")),
    "least": Names(_names("least", "min", "minimum"), _names("shortest", "fastest")),
    "greatest": Names(_names("greatest", "max", "maximum", "most"), _names("longest", "slowest")),
}


def read_travel_times(path: Path) -> TravelTimes:
    """Read rows of from, to, least and greatest. A bare number counts seconds."""
    found: dict[tuple[str, str], tuple[float | None, float | None]] = {}
    table = Table(path, COLUMNS)
    for text in table.unused():
        note(text)
    for line, row in table:
        try:
            if not ({"from", "to"} <= row.keys() and row.keys() & {"least", "greatest"}):
                raise AaverError("it needs from, to, and least or greatest, in seconds or as 2m30s")
            limits = _seconds(row.get("least")), _seconds(row.get("greatest"))
            if found.setdefault((row["from"], row["to"]), limits) != limits:
                raise AaverError(f"{row['from']} to {row['to']} has other times further up")
        except AaverError as error:
            raise AaverError(f"{path}, line {line}: {error}") from None
    if not found:
        note(f"{path}: it holds no travel times")
    return found


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise AaverError(f"{text!r} may have a decimal mark or a thousands mark; leave it out")
    text = text.replace(",", ".")
    if re.fullmatch(r"\d(\.\d+)?[eE][-+]?\d\d?", text):  # as a spreadsheet may show it
        return times.to_milliseconds(float(text)) / 1000
    return times.to_milliseconds(text + "s" * bool(re.fullmatch(r"[\d.]+", text))) / 1000


def to_limits(travel_times: TravelTimes, numbers: Mapping[str, int]) -> Limits:
    """A row also holds for the way back, unless that has a row of its own."""
    ways = {}
    for (origin, destination), lengths in travel_times.items():
        least, greatest = (t if t is None else times.to_milliseconds(t) for t in lengths)
        if (least or 0) < 0 or (greatest is not None and greatest < (least or 0)):
            raise AaverError(
                f"from {origin} to {destination}: the times must be 0 ≤ least ≤ greatest"
            )
        ways[numbers[origin], numbers[destination]] = least, greatest
    both = {(b, a): limits for (a, b), limits in ways.items()} | ways
    return [(*pair, *limits) for pair, limits in both.items()]


@dataclass(frozen=True)
class Passings:
    """Where and when each sighting was, in order of number. An unknown time is NaN."""

    ids: Indices
    cameras: Indices
    times: Numbers
    lengths: Numbers
    scenes: Indices  # negative for a plain crop
    positions: Numbers
    tracks: Indices  # a label file's; negative for none
    pictures: Indices  # equal for one file that was added under two cameras
    limits: dict[tuple[int, int], tuple[float, float]]

    def exclude(self, first: Indices, second: Indices) -> Mask:
        """Tell the pairs of rows that cannot be one vehicle."""
        in_scene = (self.scenes[first] == self.scenes[second]) & (self.scenes[first] >= 0)
        gap = self.times[second] - self.times[first]
        later = np.where(in_scene, self.positions[second] - self.positions[first], gap)
        at_once = (later <= self.lengths[first]) & (-later <= self.lengths[second])
        two_tracks = at_once & (self.cameras[first] == self.cameras[second])
        two_tracks &= ~self.one_track(first, second)
        twice = (self.pictures[first] == self.pictures[second]) & (gap == 0)
        excluded: Mask = two_tracks | twice | self.too_fast(first, second)
        return excluded

    def one_track(self, first: Indices, second: Indices) -> Mask:
        """Tell the pairs of rows that a label file puts into one pass of one camera."""
        same: Mask = (self.tracks[first] == self.tracks[second]) & (self.tracks[first] >= 0)
        same &= self.cameras[first] == self.cameras[second]
        return same

    def passes(self, vehicles: Indices) -> Indices:
        """Return for each row the first of its pass, given each one's vehicle."""
        order = np.lexsort((self.times, self.cameras, vehicles))
        first, second = order[:-1], order[1:]
        pause = self.times[second] - self.times[first] - self.lengths[first]
        goes_on = (pause <= ONE_PASS) | self.one_track(first, second) & ~(pause > ONE_TRACK)
        goes_on &= (np.diff(vehicles[order]) == 0) & (np.diff(self.cameras[order]) == 0)
        begins = np.append(True, ~goes_on)[: len(order)]
        passes = np.empty_like(order)
        passes[order] = order[begins][begins.cumsum() - 1]
        return passes

    def too_fast(self, first: Indices, second: Indices) -> Mask:
        """Tell the pairs of rows that lie closer than a trip between their cameras."""
        fast: Mask = self._apart(first, second) < self._limit(first, second, 0)
        return fast

    def too_slow(self, first: Indices, second: Indices) -> Mask:
        slow: Mask = self._apart(first, second) > self._limit(first, second, 1)
        return slow

    def one_trip(self, first: Indices, second: Indices, gap: int) -> Mask:
        """Tell the pairs of rows that are one trip if they are one vehicle."""
        greatest = self._limit(first, second, 1)
        near: Mask = self._apart(first, second) <= np.where(np.isfinite(greatest), greatest, gap)
        return near

    def _apart(self, first: Indices, second: Indices) -> Numbers:
        return np.abs(self.times[second] - self.times[first])

    def _limit(self, first: Indices, second: Indices, side: int) -> Numbers:
        """Return the least (side 0) or the greatest time from the earlier row to the later."""
        if not self.limits:
            return np.array(NO_LIMITS[side])
        one, other, table = self.cameras[first], self.cameras[second], self._table[..., side]
        forwards = self.times[first] <= self.times[second]
        return np.where(forwards, table[one, other], table[other, one])

    @cached_property
    def _table(self) -> Numbers:
        count = 1 + max(self.cameras.max(), *map(max, self.limits))
        table = np.tile(NO_LIMITS, (count, count, 1))
        for way, limits in self.limits.items():
            table[way] = limits
        return table
