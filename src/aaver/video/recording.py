"""A camera's files as one recording: their order, their times and the gaps between them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import av

from aaver import times
from aaver.errors import AaverError, UsageError
from aaver.files import digest
from aaver.video.frames import decode, open_video

# Files are stamped to the second, so they may seem to overlap or to lie apart by this much.
SLACK = 2000
EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)  # a clock that was never set says 1904, 1970 or 2000


@dataclass(frozen=True)
class Clip:
    """One video file."""

    path: Path
    digest: bytes
    length: int
    stamp: int | None  # its creation time, by its metadata
    time: int | None = None  # when it begins
    origin: int = 0  # where it begins in the recording

    @property
    def end(self) -> int:
        return self.origin + self.length


def read_clip(path: Path) -> Clip:
    with open_video(path) as container:
        stream = container.streams.video[0]
        seconds = float((stream.duration or 0) * (stream.time_base or 0))
        seconds = seconds or (container.duration or 0) / av.time_base
        created = (stream.metadata | container.metadata).get("creation_time", "")
    length = round(1000 * seconds) or max((frame.position for frame in decode(path)), default=0)
    stamp = None
    with suppress(ValueError, AaverError):
        stamp = times.to_stored(datetime.fromisoformat(created), ZoneInfo("UTC"))
    is_set = stamp is not None and stamp > 1000 * EARLIEST.timestamp()
    return Clip(path, digest(path, 16), length, stamp if is_set else None)


def time_from_name(path: Path, pattern: str, zone: ZoneInfo) -> int:
    if not re.search("%[Yy]", pattern):
        raise UsageError(f"the pattern {pattern!r} has no year; give one like north_%Y%m%d_%H%M%S")
    for name in (path.stem, path.name):
        with suppress(ValueError, re.error):
            return times.to_stored(datetime.strptime(name, pattern), zone)
    raise AaverError(f"{path}: its name does not fit the pattern {pattern!r}")


def arrange(clips: Sequence[Clip], start: int | None, given: Mapping[Path, int]) -> list[Clip]:
    """Order and time one camera's files: by `given` times, `start` and their lengths, or stamps."""
    clips = list({clip.digest: clip for clip in reversed(clips)}.values())  # a copy counts once
    known = [given.get(clip.path, clip.stamp if start is None else None) for clip in clips]
    if None not in known:
        timed = (replace(clip, time=time) for clip, time in zip(clips, known, strict=True))
        return list(accumulate(sorted(timed, key=lambda clip: clip.time or 0), _placed_after))
    if any(time is not None for time in known):
        raise AaverError(
            f"{clips[known.index(None)].path}: it has no time, unlike other files of its camera; "
            "give --start or --name-pattern"
        )
    placed = accumulate(_in_order(clips), lambda before, clip: replace(clip, origin=before.end))
    return [replace(c, time=None if start is None else start + c.origin) for c in placed]


def gaps(clips: Sequence[Clip]) -> Iterator[str]:
    for before, after in pairwise(clips):
        if not follows(before, after):
            length = timedelta(seconds=round((after.origin - before.end) / 1000))
            yield f"a gap of {length} between {before.path} and {after.path}"


def follows(before: Clip, after: Clip) -> bool:
    return after.origin == before.end


def _placed_after(before: Clip, clip: Clip) -> Clip:
    """The recording's clock neither steps back nor jumps at a cut, so that tracks can cross it."""
    gap = (clip.time or 0) - (before.time or 0) - before.length
    if gap < -SLACK or clip.time == before.time:
        raise AaverError(
            f"{before.path} and {clip.path} overlap in time, so they are not one camera's "
            "recording; add each camera by itself, or give --start or --name-pattern"
        )
    return replace(clip, origin=before.end + (gap if gap > SLACK else 0))


def _in_order(clips: list[Clip]) -> list[Clip]:
    """Order files by their stamps, or by the numbers in names that are otherwise the same."""
    if len({clip.stamp for clip in clips} - {None}) == len(clips):
        return sorted(clips, key=lambda clip: clip.stamp or 0)
    forms = {re.sub(r"\d+", "0", str(clip.path.absolute()).lower()) for clip in clips}
    numbers = {(*map(int, re.findall(r"\d+", str(c.path.absolute()))),): c for c in clips}
    # Where a year follows a day, the numbers do not run in the order of time.
    year_last = any(re.search(r"(?<!\d)\d\d?[-_.]\d\d?[-_.]20\d\d", c.path.name) for c in clips)
    if clips[1:] and (len(forms) > 1 or len(numbers) < len(clips) or year_last):
        raise AaverError(
            f"the order of {clips[-1].path.name}, {clips[-2].path.name} and any others is unclear; "
            "number them, give --name-pattern, or add each with its own --start"
        )
    return [numbers[key] for key in sorted(numbers)]
