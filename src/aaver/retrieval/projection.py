"""The linear map that damps what differs between one vehicle's pictures."""

import numpy as np
from numpy.typing import ArrayLike

from aaver.retrieval.evidence import Numbers


def projection(
    vectors: Numbers, vehicles: ArrayLike, before: Numbers, shrinkage: float, evenness: float
) -> Numbers:
    """Return a matrix shaped like `before` (D, F), for vectors (N, F) of the given vehicles.

    It damps the directions in which one vehicle's images differ, such as view and light, and then
    keeps the principal components. More `shrinkage` damps less. The first components are colour
    and type, which look-alikes share, so each is divided by its variance to the power `evenness`.
    """
    _, group, counts = np.unique(vehicles, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, group, vectors)
    within = vectors - (sums / counts[:, None])[group]
    variances, directions = np.linalg.eigh(within.T @ within)
    # Few images show their own noise more than the true directions, so they are trusted less.
    trust = min(1, (len(vectors) - len(counts)) / vectors.shape[1])
    damping = directions * (shrinkage + trust * variances / max(variances.mean(), 1e-9)) ** -0.5
    # Where the images are too few to fill D directions, the earlier ones fill the rest.
    earlier = 0.1 * before / np.linalg.norm(before, axis=1, keepdims=True).clip(1e-12)
    samples = np.concatenate([vectors, earlier]) @ damping
    variances, components = np.linalg.eigh(samples.T @ samples)
    components = components * (0.3 + variances / variances.mean()) ** -evenness
    matrix: Numbers = (damping @ components[:, -len(before) :]).T
    return matrix
