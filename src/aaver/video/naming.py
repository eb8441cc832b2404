"""Reading the time at which a video begins from its name and its folders."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from aaver import times
from aaver.errors import AaverError, UsageError
from aaver.video.clip import Clip

CODES = {
    **dict.fromkeys("mdHIMSUWV", r" ?\d\d?"),
    **dict.fromkeys("aAbBpZ", r"[^\W\d_]+"),
    **{"Y": r"\d{4}", "y": r"\d\d", "j": r"\d{1,3}", "f": r"\d{1,6}", "w": r"\d", "u": r"\d"},
    "z": r"Z|[-+]\d\d:?\d\d",
}
MOST_STARS = 6  # each one multiplies the ways in which a name could fit
# Of the two readings of the hour that is repeated in autumn, the right one lies this much nearer
# to another file than the wrong one does.
CLEARLY_NEARER = 10 * 60_000

Span = tuple[int, int]  # a start and an end


class NamePattern:
    """`strptime` codes, with * for any text and / for folders. A repeated code is only skipped."""

    def __init__(self, pattern: str) -> None:
        if not re.search("%[Yy]", pattern):
            raise UsageError(
                f"the pattern {pattern!r} has no year; give one like north_%Y%m%d_%H%M%S"
            )
        if pattern.count("*") > MOST_STARS:
            raise UsageError(f"a pattern may have at most {MOST_STARS} stars")
        self._pattern, self._codes, pieces = pattern, list[str](), []
        for piece in re.findall(r"%.|.", pattern.replace("\\", "/").removeprefix("./"), re.S):
            if (code := piece[1:]) in CODES:
                pieces.append(f"({'?:' if code in self._codes else ''}{CODES[code]})")
                self._codes += [code] * (code not in self._codes)
            elif code not in ("", "%"):
                raise UsageError(f"the pattern {pattern!r} has {piece}, which is not a known code")
            else:
                pieces.append("[^/]*?" if piece == "*" else re.escape(piece[-1]))
        self._expression = re.compile(f"(?:^|/){''.join(pieces)}$", re.IGNORECASE)

    def read(self, path: Path) -> datetime:
        for name in (path.with_suffix(""), path):
            if found := self._expression.search(name.absolute().as_posix()):
                with suppress(ValueError):
                    layout = "|".join(f"%{code}" for code in self._codes)
                    return datetime.strptime("|".join(found.groups()), layout)
        raise AaverError(f"{path}: its name does not fit the pattern {self._pattern!r}")


def settle(
    named: Mapping[Clip, datetime], zone: ZoneInfo, stored: Iterable[Span]
) -> dict[Path, int]:
    """Return each clip's time. In the repeated hour, its neighbours say which is meant."""
    readings = {clip: times.readings(when, zone) for clip, when in named.items()}
    found = {clip: own[0] for clip, own in readings.items() if len(own) == 1}
    spans = [*stored, *((time, time + clip.length) for clip, time in found.items())]
    open_clips = [clip for clip in named if clip not in found]
    while open_clips:
        choices = [(_likeliest(clip, readings[clip], spans), clip) for clip in open_clips]
        if not (clear := [(*choice, clip) for choice, clip in choices if choice]):
            clip = open_clips[0]
            raise AaverError(
                f"{clip.path}: {named[clip]} is skipped or repeated when the clocks change in "
                f"{zone}, and no other file settles it; add it by itself, with --start "
                f"{named[clip].replace(tzinfo=zone).isoformat()} or the other offset"
            )
        _, time, clip = min(clear, key=lambda choice: choice[0])
        found[clip] = time
        spans.append((time, time + clip.length))
        open_clips.remove(clip)
    return {clip.path: time for clip, time in found.items()}


def _likeliest(clip: Clip, starts: list[int], spans: list[Span]) -> tuple[float, int] | None:
    """Return the start that is clearly nearest to another file, after that distance."""

    def distance(start: int) -> float:
        if any((start, start + clip.length) == span or start == span[0] for span in spans):
            return -CLEARLY_NEARER  # it is stored already
        gaps = [max(first - start - clip.length, start - last) for first, last in spans]
        return float("inf") if not gaps or min(gaps) < -clip.length / 2 else max(min(gaps), 0)

    ranked = sorted((distance(start), start) for start in starts)
    return (
        ranked[0]
        if ranked and ranked[0][0] + CLEARLY_NEARER <= ranked[1][0] != ranked[0][0]
        else None
    )
