"""A camera's files in order: their times, and the gaps and overlaps between them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from aaver import times
from aaver.errors import AaverError
from aaver.video.clip import SLACK, Clip

# Recorders begin a file a few seconds early. A longer overlap is taken for another camera's file.
LONGEST_OVERLAP, OVERLAP_SHARE = 60_000, 0.7


def arrange(clips: Sequence[Clip], start: int | None, given: Mapping[Path, int]) -> list[Clip]:
    """Order and time one camera's files: by `given` times, `start` and their lengths, or stamps."""
    known = [given.get(clip.path, clip.stamp if start is None else None) for clip in clips]
    if None not in known:
        timed = (replace(clip, time=time) for clip, time in zip(clips, known, strict=True))
        return list(accumulate(sorted(timed, key=lambda clip: clip.time or 0), placed_after))
    if any(time is not None for time in known):
        raise AaverError(
            f"{clips[known.index(None)].path}: it has no time, unlike other files of its camera; "
            "give --start or --name-pattern"
        )
    placed = accumulate(_in_order(clips), _laid_after)
    return [replace(c, time=None if start is None else start + c.origin) for c in placed]


def gap_between(before: Clip, clip: Clip) -> int:
    """Return the time from one's end to the other's start. It is negative where they overlap."""
    gap = (clip.time or 0) - (before.time or 0) - before.length
    return gap if abs(gap) > SLACK else 0


def may_follow(before: Clip, clip: Clip) -> bool:
    longest = min(LONGEST_OVERLAP, OVERLAP_SHARE * min(before.length, clip.length))
    return -gap_between(before, clip) <= longest and (clip.time or 0) > (before.time or 0)


def placed_after(before: Clip, clip: Clip) -> Clip:
    """The recording's clock does not jump at a cut, so that tracks can cross it."""
    if not may_follow(before, clip):
        raise AaverError(
            f"{before.path} and {clip.path} overlap in time, so they are not one camera's "
            "recording; add each camera by itself, or give --start or --name-pattern"
        )
    return replace(clip, origin=before.end + gap_between(before, clip))


def oddities(clips: Sequence[Clip]) -> Iterator[str]:
    for before, after in pairwise(clips):
        pair, gap = f"{before.path} and {after.path}", after.origin - before.end
        if gap > 0:
            yield f"a gap of {times.as_clock(gap)} between {pair}"
        elif gap < 0:
            yield f"{pair} overlap by {times.as_clock(-gap)}, which is watched once"
        elif (
            before.stamp
            and after.stamp
            and (by := after.stamp - before.stamp - before.length) > SLACK
        ):
            yield (
                f"the metadata put a gap of {times.as_clock(by)} between {pair}, but they were "
                "timed end to end; if the metadata are right, remove them, and "
                "add them without --start or --name-pattern"
            )


def numbers_in(path: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", str(path.absolute()))))


def _laid_after(before: Clip, clip: Clip) -> Clip:
    return replace(
        clip, origin=before.origin + (before.claimed if before.is_cut_off else before.length)
    )


def _in_order(clips: Sequence[Clip]) -> list[Clip]:
    """Order files by their stamps, or by the numbers in names that are otherwise the same."""
    if len({clip.stamp for clip in clips} - {None}) == len(clips):
        return sorted(clips, key=lambda clip: clip.stamp or 0)
    forms = {re.sub(r"\d+", "0", str(clip.path.absolute()).lower()) for clip in clips}
    numbers = {numbers_in(clip.path): clip for clip in clips}
    # Where a year follows a day, the numbers do not run in the order of time.
    year_last = any(re.search(r"(?<!\d)\d\d?[-_.]\d\d?[-_.]20\d\d", c.path.name) for c in clips)
    if clips[1:] and (len(forms) > 1 or len(numbers) < len(clips) or year_last):
        raise AaverError(
            f"the order of {clips[-1].path.name}, {clips[-2].path.name} and any others is unclear; "
            "number them, give --name-pattern, or add each with its own --start"
        )
    return [numbers[key] for key in sorted(numbers)]
