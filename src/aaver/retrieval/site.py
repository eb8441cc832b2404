"""What a site shows without labels: its cameras' mean vectors, and how alike strangers look."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aaver.coding import codes
from aaver.retrieval.calibration import Scatter, scatter_of
from aaver.retrieval.centring import CAMERA_SAMPLE, SITE_SAMPLE, Mean, centred, mean_of
from aaver.retrieval.distances import Indices, Vectors

NO_CAMERA = 0


@dataclass(frozen=True)
class Site:
    """Cameras are numbered from 1. One that has no mean of its own takes the overall mean."""

    sizes: Indices  # (cameras,): each one's count of sightings
    centres: Vectors  # (cameras, D)
    scatter: Scatter

    @classmethod
    def of(
        cls, sample: Vectors, cameras: Indices, means: Mapping[int, Mean], sizes: Indices
    ) -> Self:
        """`sample` (N, D) is a random part of all the vectors, from these `cameras` (N,)."""
        overall = mean_of(sample).towards(0)
        centres = np.tile(overall, (len(sizes), 1))
        for camera, mean in means.items():
            centres[camera] = mean.towards(overall)
        return cls(sizes, centres, scatter_of(sample, centres[cameras]))

    @classmethod
    def from_vectors(
        cls, vectors: Vectors, names: Sequence[Hashable | None]
    ) -> tuple[Self, Indices]:
        """Return the site that a gallery of these would have, and each row's camera number."""
        cameras, order = codes(names) + 1, np.random.default_rng(0).permutation(len(vectors))
        sizes, sample = np.bincount(cameras), order[:SITE_SAMPLE]
        own = np.split(order[np.argsort(cameras[order], kind="stable")], sizes.cumsum()[:-1])
        means = {n: mean_of(vectors[own[n][:CAMERA_SAMPLE]]) for n in range(1, len(sizes))}
        return cls.of(vectors[sample], cameras[sample], means, sizes), cameras

    @property
    def count(self) -> int:
        return int(self.sizes.sum())

    def centre(self, vectors: Vectors, cameras: Indices | int = NO_CAMERA) -> Vectors:
        """A camera that the site does not know counts as none."""
        known = np.where(np.less(cameras, len(self.centres)), cameras, NO_CAMERA)
        return centred(vectors, self.centres[known])
