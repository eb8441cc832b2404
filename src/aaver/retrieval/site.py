"""What a site shows without labels: its cameras' mean vectors, and a sample of strangers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aaver.coding import codes
from aaver.retrieval.centring import CAMERA_SAMPLE, SITE_SAMPLE, Mean, centred, mean_of, repeats
from aaver.retrieval.distances import TILE, Indices, Vectors
from aaver.retrieval.evidence import Numbers

NO_CAMERA = 0
# Between these cosines, two pictures of the sample go from counting twice to counting once.
# They are high, since a fleet in one livery must count as the crowd that it is.
COPY_COSINES = (0.85, 0.95)


@dataclass(frozen=True)
class Site:
    """Cameras are numbered from 1. One that has no mean of its own takes the overall mean."""

    sizes: Indices  # (cameras,): each one's count of sightings
    centres: Vectors  # (cameras, D)
    sample: Vectors  # (S, D), centred
    shares: Vectors  # (S,): what each of those counts for
    vehicles: float  # about how many different ones they are

    @classmethod
    def of(
        cls, sample: Vectors, cameras: Indices, means: Mapping[int, Mean], sizes: Indices
    ) -> Self:
        """`sample` (N, D) is a random part of all the vectors, from these `cameras` (N,)."""
        whole = mean_of(sample)
        overall = whole.towards(0)
        centres = np.tile(overall, (len(sizes), 1))
        for camera, mean in means.items():
            centres[camera] = mean.towards(overall)
        shares = 1 / repeats(sample @ sample.T, COPY_COSINES).sum(axis=1)
        return cls(sizes, centres, centred(sample, centres[cameras]), shares, whole.vehicles)

    @classmethod
    def from_vectors(
        cls, vectors: Vectors, names: Sequence[Hashable | None], rows: Indices | None = None
    ) -> tuple[Self, Indices]:
        """Return the site that a gallery of these would have, and each one's camera number.

        `rows` picks those of the vectors that the cameras' `names` belong to.
        """
        rows = np.arange(len(vectors)) if rows is None else rows
        cameras, order = codes(names) + 1, np.random.default_rng(0).permutation(len(rows))
        sizes, sample = np.bincount(cameras), order[:SITE_SAMPLE]
        own = np.split(rows[order[np.argsort(cameras[order], kind="stable")]], sizes.cumsum()[:-1])
        means = {n: mean_of(vectors[own[n][:CAMERA_SAMPLE]]) for n in range(1, len(sizes))}
        return cls.of(vectors[rows[sample]], cameras[sample], means, sizes), cameras

    @property
    def count(self) -> int:
        return int(self.sizes.sum())

    def centre(self, vectors: Vectors, cameras: Indices | int = NO_CAMERA) -> Vectors:
        """A camera that the site does not know counts as none."""
        known = np.where(np.less(cameras, len(self.centres)), cameras, NO_CAMERA)
        return centred(vectors, self.centres[known])

    def squares(self, vectors: Vectors) -> tuple[Numbers, float]:
        """Sum centred vectors' (N, D) squared cosines with the sample's strangers.

        Each of those vehicles counts about once. Return the sums (N,), and how many they are.
        """
        size, total, sums = len(self.sample), float(self.shares.sum()), np.zeros(len(vectors))
        # A sighting's own copies are no strangers to it, and nor is the vehicle most like it.
        own = min(round(size / self.vehicles), size - 1)
        for start in range(0, len(vectors), TILE):
            squares = np.square(vectors[start : start + TILE] @ self.sample.T)
            squares = np.where(squares > COPY_COSINES[1] ** 2, 0, squares * self.shares)
            squares.partition(-own - 1, axis=1)
            sums[start : start + TILE] = squares[:, : size - own].sum(axis=1)
        others = max(self.vehicles - 2, 0)
        return sums * others / max(total - 1 - own * total / size, 1), others
