"""Boxes in a frame, and the MOT files in which users bring their own."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.datasets.table import HEADER_WITHIN_ROWS
from aaver.errors import AaverError
from aaver.files import read_text
from aaver.images import Box

Corners = NDArray[np.float64]  # (..., 4): left, top, right, bottom

UNTRACKED = -1
# Users have filtered their boxes or not, by scores of any kind, so only the faintest are dropped.
LEAST_GIVEN_SCORE = 0.2


class Boxes(NamedTuple):
    corners: Corners  # (N, 4)
    scores: NDArray[np.float64]  # (N,)
    named: NDArray[np.bool_]  # (N,): whether the detector calls it a vehicle, or just something
    tracks: NDArray[np.int64]  # (N,)

    def take(self, rows: Any) -> "Boxes":
        return Boxes(self.corners[rows], self.scores[rows], self.named[rows], self.tracks[rows])


def areas(corners: Corners) -> NDArray[np.float64]:
    result: NDArray[np.float64] = (corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1)
    return result


def intersections(first: Corners, second: Corners) -> NDArray[np.float64]:
    low, high = (
        np.maximum(first[..., :2], second[..., :2]),
        np.minimum(first[..., 2:], second[..., 2:]),
    )
    return areas(np.concatenate([low, high], axis=-1))


def overlap(first: Corners, second: Corners) -> NDArray[np.float64]:
    """Return the intersection over the union."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-9)


def clipped(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """Return what lies inside a frame, in whole pixels."""
    corners = boxes.corners.round().clip(0, size * 2)
    return boxes._replace(corners=corners).take(areas(corners) > 0)


def as_box(corners: Corners) -> Box:
    left, top, right, bottom = map(int, corners)
    return left, top, right, bottom


class MotFile:
    """Rows of frame, track or -1, left, top, width, height and, optionally, a score."""

    def __init__(self, path: Path) -> None:
        self.path = path
        rows = np.fromiter(_rows(path), (np.float64, 7))
        if len(rows) and rows[:, 0].min() == 0:  # MOT counts from 1, and many scripts from 0
            rows[:, 0] += 1
        self.has_tracks = bool((rows[:, 1] >= 0).any())
        rows[rows[:, 6] == -1, 6] = 1
        # A tracker's faint boxes are part of its tracks. In ground truth, 0 means "ignore".
        kept = (
            (rows[:, 1] >= 0) & (rows[:, 6] != 0)
            if self.has_tracks
            else rows[:, 6] >= LEAST_GIVEN_SCORE
        )
        self._rows = np.unique(rows[kept], axis=0)
        self._frames = self._rows[:, 0].copy()
        self.last_frame = int(self._frames.max(initial=0))

    def at(self, frame: int) -> Boxes:
        rows = self._rows[slice(*self._frames.searchsorted([frame, frame + 1]))]
        corners = np.concatenate([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]], axis=1)
        sure = np.ones(len(rows))
        return Boxes(corners, sure, sure > 0, rows[:, 1].astype(np.int64))


def _rows(path: Path) -> Iterator[list[float]]:
    text, begun = read_text(path), False
    for line, row in enumerate(text.splitlines(), start=1):
        cells = _cells(row)
        if not any(cells) or (
            line <= HEADER_WITHIN_ROWS and not re.match(r"[-+.\d]+$", cells[0]) and not begun
        ):
            continue
        begun = True
        try:
            numbers = [float(cell) for cell in [*cells, "1"][:7]]
        except ValueError:
            numbers = []
        if (
            len(numbers) < 7
            or not all(abs(n) < 1e9 for n in numbers)
            or numbers[0] % 1
            or numbers[0] < 0
        ):
            raise AaverError(f"{path}, line {line}: not frame, id, left, top, width, height, score")
        if min(numbers[4:6]) <= 0:
            raise AaverError(f"{path}, line {line}: the box has no area")
        yield numbers
    if not begun and len(text.split()) > 20:
        raise AaverError(f"{path}: no row of frame, id, left, top, width, height, score")


def _cells(row: str) -> list[str]:
    """Split at one kind of separator, so that a thousands mark is an error and not a new cell."""
    row = row.strip(" \t,;|")
    mark = next((mark for mark in ";\t|," if mark in row), " ")
    row = row if mark == "," else row.replace(",", ".")
    # Cut short, since the csv module refuses a very long cell with an error of its own.
    (cells,) = csv.reader([row[:10_000]], delimiter=mark, skipinitialspace=True)
    return [cell.strip() for cell in cells]
