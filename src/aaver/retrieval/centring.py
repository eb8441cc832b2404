"""Fitting vectors to a site without labels: what all of a camera's images share is subtracted."""

from typing import NamedTuple

import numpy as np

from aaver.retrieval.distances import Vectors

CAMERA_SAMPLE = 128
SITE_SAMPLE = 384
# A mean of this many vehicles is trusted half.
HALF_TRUSTED = 8
# Between these cosines, two images go from counting as two vehicles to counting as one.
REPEAT_COSINES = (0.6, 0.85)


class Mean(NamedTuple):
    vector: Vectors  # (D,)
    vehicles: float  # about how many different vehicles it was taken over

    def towards(self, fallback: Vectors | float) -> Vectors:
        """Shrink the mean: one vehicle says nothing of its camera, however often it is seen."""
        others = max(self.vehicles - 1, 0)
        trust = others / (others + HALF_TRUSTED)
        return (fallback + trust * (self.vector - fallback)).astype(np.float32)


def repeats(cosines: Vectors, between: tuple[float, float] = REPEAT_COSINES) -> Vectors:
    """Return how far two images count as one vehicle, from 0 to 1."""
    low, high = between
    shares: Vectors = ((cosines - low) / (high - low)).clip(0, 1)
    return shares


def mean_of(sample: Vectors) -> Mean:
    """Average unit vectors (N, D) so that each vehicle counts about once."""
    weights = 1 / repeats(sample @ sample.T).sum(axis=1)
    return Mean(weights @ sample / max(weights.sum(), 1e-6), float(weights.sum()))


def centred(vectors: Vectors, centres: Vectors) -> Vectors:
    """Return `vectors - centres` at unit length. Shrunk centres lie inside the unit sphere."""
    moved = vectors - centres
    moved /= np.sqrt(np.einsum("...d,...d->...", moved, moved))[..., None]
    return moved


def spread_of(sample: Vectors) -> float:
    """Return the mean size of strangers' centred cosines, for a model's card.

    `sample` (N, D) holds unit vectors of no known camera, most pairs of which are strangers.
    """
    same, moved = repeats(sample @ sample.T), centred(sample, mean_of(sample).towards(0))
    shares = 1 / same.sum(axis=1)
    weights = (1 - same) * shares * shares[:, None]
    return float((weights * np.abs(moved @ moved.T)).sum() / max(weights.sum(), 1e-6))
