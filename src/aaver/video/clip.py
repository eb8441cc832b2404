"""One video file: what identifies it, how long it is, and what is odd about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aaver import times

# Files are stamped to the second, so they may seem to overlap or to lie apart by this much.
SLACK = 2000
DIGEST_BYTES = 16


class Jump(NamedTuple):
    position: int
    size: int


class Beginning(NamedTuple):
    """A hash of all packets but the last, which may be half written. It holds as a file grows."""

    packets: int
    digest: bytes


@dataclass(frozen=True)
class Clip:
    path: Path
    digest: bytes
    length: int  # of what it holds
    claimed: int = 0  # its length by its header, which is more if it was cut off
    beginning: Beginning = Beginning(0, b"")  # noqa: RUF009
    stamp: int | None = None  # its creation time, by its metadata
    jumps: tuple[Jump, ...] = ()
    rate: float | None = None  # of its frames, if the user had to say
    time: int | None = None  # when it begins
    origin: int = 0  # where it begins in its recording
    number: int = 0  # in a gallery

    @property
    def end(self) -> int:
        return self.origin + self.length

    @property
    def is_cut_off(self) -> bool:
        return self.claimed > self.length + SLACK

    def notes(self) -> Iterator[str]:
        if self.is_cut_off:
            yield cut_off(self.path, self.length, self.claimed)
        if self.jumps:
            (position, size), more = self.jumps[0], len(self.jumps) - 1
            yield (
                f"{self.path}: its clock jumps {'back' if size < 0 else 'forwards'} by "
                f"{times.as_clock(abs(size))} at {times.as_clock(position)}"
                f"{f', and {more} more times' if more else ''}; times go on as if it had not"
            )


def cut_off(path: Path, decoded: int, length: int) -> str:
    part, whole = times.as_clock(decoded), times.as_clock(length)
    return f"{path}: cut off; {part} of its {whole} could be decoded"
