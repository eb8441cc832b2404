"""The MOT files in which users bring their own boxes or tracks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aaver.datasets.table import HEADER_WITHIN_ROWS, SEPARATORS, Sheet
from aaver.errors import AaverError
from aaver.video.boxes import Boxes, Corners
from aaver.video.frames import THUMBNAIL, Frame
from aaver.video.motion import changed_cells

LAYOUT = "frame, id, left, top, width, height, score"
# Users have filtered their boxes or not, by scores of any kind, so only the faintest are dropped.
LEAST_GIVEN_SCORE = 0.2
CHECKED_FRAMES, CHECKED_WITHIN = 24, 600  # of the first that have boxes
# Another reading is the right one if it overlaps what moves by this much, and this much better.
LEAST_FIT, BETTER = 0.2, 1.6
SCALES = (1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2, 9 / 4, 3, 4)


def _as_given(values: Corners) -> Corners:
    return np.concatenate([values[:, :2], values[:, :2] + values[:, 2:]], axis=1)


MISREADINGS: dict[str, Callable[[Corners], Corners]] = {
    "corners, not a width and a height": lambda values: values,
    "centres, not left and top": lambda v: _as_given(v) - np.tile(v[:, 2:] / 2, 2),
    **{
        f"for another frame size, about {1 / scale:.2g} times this video's": (
            lambda values, scale=scale: scale * _as_given(values)
        )
        for scale in SCALES
    },
}


class MotFile:
    """Rows of frame, track or -1, left, top, width, height and, optionally, a score."""

    def __init__(self, path: Path) -> None:
        self.path = path
        rows = np.fromiter(_rows(path), (np.float64, 7))
        if len(rows) and rows[:, 4:6].max() <= 1:
            raise AaverError(f"{path}: its boxes are fractions of the frame; give them in pixels")
        if len(rows) and rows[:, 0].min() == 0:  # MOT counts from 1, and many scripts from 0
            rows[:, 0] += 1
        self.has_tracks = bool((rows[:, 1] >= 0).any())
        # Both stand for no score, though a 0 among other scores is ground truth's "ignore".
        rows[(rows[:, 6] == -1) | (not rows[:, 6].any()), 6] = 1
        # A tracker's faint boxes are part of its tracks.
        kept = (
            (rows[:, 1] >= 0) & (rows[:, 6] != 0)
            if self.has_tracks
            else rows[:, 6] >= LEAST_GIVEN_SCORE
        )
        if len(rows) and not kept.any():
            raise AaverError(f"{path}: none of its boxes scores {LEAST_GIVEN_SCORE} or more")
        self._rows = np.unique(rows[kept], axis=0)
        self._frames = self._rows[:, 0].copy()
        self.last_frame = int(self._frames.max(initial=0))
        steps = np.diff(np.unique(self._frames))
        self._stride = int(np.median(steps)) if len(steps) else 1

    def at(self, frame: int) -> Boxes:
        rows = self._rows_at(frame)
        sure = np.ones(len(rows))
        return Boxes(_as_given(rows[:, 2:6]), sure, sure > 0, rows[:, 1].astype(np.int64))

    def passes_over(self, frame: int) -> bool:
        """Many tools look at every few frames only. The others are not known to be empty."""
        place = int(self._frames.searchsorted(frame, "right"))
        return bool(place and 0 < frame - self._frames[place - 1] < 2 * self._stride - 1)

    def check_against(self, frames: Iterable[Frame]) -> None:
        """Refuse boxes that cover what moves in the video far better when read another way."""
        wanted = takewhile(lambda frame: frame.number <= self.last_frame, frames)
        boxed = (frame for frame in wanted if len(self._rows_at(frame.number)))
        step = max(min(len(np.unique(self._frames)), CHECKED_WITHIN) // CHECKED_FRAMES, 1)
        if not (chosen := list(islice(boxed, 0, step * CHECKED_FRAMES, step))):
            return
        thumbnails, size = [frame.thumbnail() for frame in chosen], self.frame_size(chosen[0])
        road = np.median(thumbnails, axis=0).astype(np.uint8)
        moving = np.array([changed_cells(each, road) for each in thumbnails])
        values = [self._rows_at(frame.number)[:, 2:6] for frame in chosen]

        def fit(reading: Callable[[Corners], Corners]) -> float:
            covered = np.array([_covered(reading(each), size) for each in values])
            return float((covered & moving).sum() / max((covered | moving).sum(), 1))

        best, cause = max((fit(reading), name) for name, reading in MISREADINGS.items())
        if best < max(LEAST_FIT, BETTER * fit(_as_given)):
            if (self._rows[:, 2:4] + self._rows[:, 4:6] / 2 < size).all(axis=1).mean() >= 0.5:
                return
            cause = "for a larger frame, or corners"
        raise AaverError(
            f"{self.path}: its boxes seem to be {cause}; give {LAYOUT} in the pixels of the "
            f"video's {size[0]} × {size[1]}"
        )

    def frame_size(self, frame: Frame) -> tuple[int, int]:
        """Most tools see a squeezed video as it is stored, and some as it is shown."""
        rights = self._rows[:, 2] + self._rows[:, 4] / 2
        return frame.size if (rights > 1.1 * frame.stored_size[0]).any() else frame.stored_size

    def _rows_at(self, frame: int) -> NDArray[np.float64]:
        return self._rows[slice(*self._frames.searchsorted([frame, frame + 1]))]


def _covered(corners: Corners, size: tuple[int, int]) -> NDArray[np.bool_]:
    cells = np.zeros(THUMBNAIL[::-1], bool)
    for left, top, right, bottom in (
        (corners / (size * 2) * (THUMBNAIL * 2)).round().clip(0).astype(int)
    ):
        cells[top:bottom, left:right] = True
    return cells


def _rows(path: Path) -> Iterator[list[float]]:
    sheet = Sheet(
        path, lambda cells: (sum(_number(cell) is not None for cell in cells),), SEPARATORS + " "
    )
    begun, passed, marks = False, 0, set[str]()
    for line, cells in sheet:
        filled = [place for place, cell in enumerate(cells) if cell]
        cells = cells[filled[0] : filled[-1] + 1]
        # Between commas, one in a cell is a thousands mark, which is an error and not a new cell.
        numbers = [_number(cell, sheet.separator != ",") for cell in [*cells, "1"][:7]]
        if numbers[0] is None and line <= HEADER_WITHIN_ROWS and not begun:
            passed += 1
            continue
        begun, row = (
            True,
            [number for number in numbers if number is not None and abs(number) < 1e9],
        )
        if len(row) < 7 or row[0] % 1 or row[0] < 0:
            raise AaverError(f"{path}, line {line}: not {LAYOUT}")
        marks |= {mark for mark in ".," for cell in cells[:7] if mark in cell}
        if len(marks) > 1:
            raise AaverError(
                f"{path}, line {line}: its numbers have points and commas; use no thousands mark"
            )
        if min(row[4:6]) <= 0:
            raise AaverError(f"{path}, line {line}: the box has no area")
        yield row
    if not begun and passed > 2:
        raise AaverError(f"{path}: no row of {LAYOUT}")


def _number(cell: str, decimal_comma: bool = True) -> float | None:
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        return None
