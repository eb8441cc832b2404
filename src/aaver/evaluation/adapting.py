"""Fitting a linear map to a site's linked vehicles, and testing it on links that it never saw."""

from typing import NamedTuple

import numpy as np

from aaver.evaluation.metrics import Labels, average_precision, rank_matches
from aaver.retrieval.distances import Indices, Vectors, cosine_distances, unit_vectors
from aaver.retrieval.evidence import Numbers
from aaver.retrieval.projection import projection
from aaver.retrieval.site import Site

SHRINKAGE = 2  # on held-out vehicles; a model's own projection has done the coarse work
FOLDS = 3
MOST_TESTED = 3000  # pictures of a fold


class Examples(NamedTuple):
    """Pictures that linking, tracking or reviews have sorted into vehicles."""

    vectors: Vectors  # (N, D), not centred
    vehicles: Indices  # (N,)
    cameras: Indices  # (N,)

    def take(self, rows: object) -> "Examples":
        return Examples._make(array[rows] for array in self)  # type: ignore[call-overload]

    @property
    def crossing(self) -> int:
        """The vehicles that are on several cameras."""
        seen = np.unique([self.vehicles, self.cameras], axis=1)[0]
        return int((np.unique(seen, return_counts=True)[1] > 1).sum())


def fit(examples: Examples) -> Numbers:
    """Return the matrix (D, D) that takes a vector to its adapted one."""
    vectors = examples.vectors.astype(float)
    return projection(vectors, examples.vehicles, np.eye(vectors.shape[1]), SHRINKAGE, 0)


def held_out_scores(examples: Examples) -> tuple[float, float]:
    """Return the mAP across cameras without a map and with one, each fold fitted to the others."""
    folds = np.unique(examples.vehicles, return_inverse=True)[1] % FOLDS
    before, after = list[float](), list[float]()
    for fold in range(FOLDS):
        tested = examples.take(np.flatnonzero(folds == fold)[:MOST_TESTED])
        before += _precisions(tested, tested.vectors)
        after += _precisions(tested, tested.vectors @ fit(examples.take(folds != fold)).T)
    return round(100 * float(np.mean(before)), 2), round(100 * float(np.mean(after)), 2)


def _precisions(examples: Examples, vectors: Vectors | Numbers) -> list[float]:
    unit = unit_vectors(vectors)
    site, cameras = Site.from_vectors(unit, examples.cameras.tolist())
    unit = unit_vectors(site.centre(unit, cameras))
    labels = Labels(examples.vehicles, cameras, np.arange(len(unit)))
    outcomes = rank_matches(cosine_distances(unit, unit), labels, labels)
    return [average_precision(outcome.wrong_before) for outcome in outcomes]
