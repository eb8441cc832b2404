"""Key-point error, precision and orientation accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aaver.datasets import Record
from aaver.inference.embedder import Descriptions
from aaver.pose import ORIENTATIONS, PAPER_GRID, VISIBLE_FROM

PRECISION_GRID = 48  # the grid of Wang et al., on which precision is stated


@dataclass(frozen=True)
class PoseErrors:
    """Distances (N, 20) are in cells of the paper's grid, and NaN for hidden key-points."""

    distances: NDArray[np.float64]
    coarse_distances: NDArray[np.float64] | None
    confidences: NDArray[np.float32]  # (N, 20)
    confusion: NDArray[np.int64]  # (8, 8): labelled orientation by predicted

    @classmethod
    def measure(
        cls, records: Sequence[Record], rows: Sequence[int], described: Descriptions
    ) -> Self | None:
        """Compare on those of `rows` that have labels. None if data or model has no pose."""
        truths = {row: k for row in rows if (k := records[row].keypoints) is not None}
        if not truths or described.keypoints is None or described.orientation is None:
            return None
        rows, truth = list(truths), np.stack(list(truths.values()))
        if np.isnan(truth).all():
            return None

        def distances(keypoints: NDArray[np.float32]) -> NDArray[np.float64]:
            offsets = (keypoints[rows, :, :2] - truth) / described.sizes[rows, None] * PAPER_GRID
            return np.asarray(np.linalg.norm(offsets, axis=2))

        confusion = np.zeros((len(ORIENTATIONS),) * 2, np.int64)
        labelled = np.array([records[row].orientation for row in rows])
        np.add.at(confusion, (labelled, described.orientation[rows].argmax(axis=1)), 1)
        coarse = described.coarse_keypoints
        return cls(
            distances(described.keypoints),
            None if coarse is None else distances(coarse),
            described.keypoints[rows, :, 2],
            confusion,
        )

    def summary(self) -> dict[str, float]:
        visible = ~np.isnan(self.distances)
        on_their_grid = self.distances[visible] * PRECISION_GRID / PAPER_GRID
        scores = {
            "error": self.distances[visible].mean(),
            "precision3": 100 * (on_their_grid <= 3).mean(),
            "precision5": 100 * (on_their_grid <= 5).mean(),
            "orientation": 100 * self.confusion.trace() / self.confusion.sum(),
            "visibility": 100 * ((self.confidences >= VISIBLE_FROM) == visible).mean(),
        }
        if self.coarse_distances is not None:
            scores["coarse_error"] = self.coarse_distances[visible].mean()
        return {**{k: float(v) for k, v in scores.items()}, "images": len(self.distances)}
