"""Boxes in a frame."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.images import Box

Corners = NDArray[np.float64]  # (..., 4): left, top, right, bottom

UNTRACKED = -1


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
