"""Every vector's nearest neighbours among all the others, exactly, in tiles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.retrieval.distances import TILE, Distances, Indices, Vectors


class Neighbours(NamedTuple):
    indices: Indices  # (N, k): the vector itself, then by distance, then by index
    distances: Distances  # (N, k), as 1 - cosine
    farthest: Distances  # (N,): each vector's largest distance


def all_neighbours(vectors: Vectors, k: int, tile: int = TILE) -> Neighbours:
    """Distances are symmetric, so each tile above the diagonal serves its rows and its columns."""
    count = len(vectors)
    spans = [slice(start, min(start + tile, count)) for start in range(0, count, tile)]
    lists = [_Shortlists(span.stop - span.start, min(k, count)) for span in spans]
    least = np.empty(count)

    # The diagonal goes first: it gives every list a bar that keeps most later cells out.
    for span, shortlists in zip(spans, lists, strict=True):
        rows = vectors[span].astype(np.float64)
        cosines = rows @ rows.T
        least[span] = cosines.min(axis=1)
        np.fill_diagonal(cosines, 2)  # a vector comes before its own duplicates
        if len(rows) > k:
            shortlists.bar = np.partition(cosines, -k, axis=1)[:, -k]
        row, column = _cells(cosines >= shortlists.bar[:, None])
        shortlists.offer(row, column + span.start, cosines[row, column])

    for i, span in enumerate(spans):
        rows = vectors[span].astype(np.float64)
        for other, theirs in zip(spans[i + 1 :], lists[i + 1 :], strict=True):
            cosines = rows @ vectors[other].astype(np.float64).T
            np.minimum(least[span], cosines.min(axis=1), out=least[span])
            np.minimum(least[other], cosines.min(axis=0), out=least[other])
            row, column = _cells(cosines >= lists[i].bar[:, None])
            lists[i].offer(row, column + other.start, cosines[row, column])
            row, column = _cells(cosines >= theirs.bar)
            theirs.offer(column, row + span.start, cosines[row, column])
        lists[i].merge()

    distances = np.maximum(1 - np.concatenate([each.cosines for each in lists]), 0)
    return Neighbours(np.concatenate([each.indices for each in lists]), distances, 1 - least)


def _cells(mask: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """Like `np.nonzero`, which is many times slower in two dimensions than in one."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


class _Shortlists:
    """The k best so far for each row of a tile. A cosine under `bar` cannot be among them."""

    def __init__(self, rows: int, k: int) -> None:
        self.indices = np.zeros((rows, k), np.intp)
        self.cosines = np.full((rows, k), -np.inf)
        self.bar = self.cosines[:, -1]
        self._offers: list[tuple[Indices, Indices, Distances]] = []

    def offer(self, rows: Indices, indices: Indices, cosines: Distances) -> None:
        self._offers.append((rows, indices, cosines))
        if sum(len(offer[0]) for offer in self._offers) > 2 * self.indices.size:
            self.merge()

    def merge(self) -> None:
        count, k = self.indices.shape
        held = (np.repeat(np.arange(count), k), self.indices.ravel(), self.cosines.ravel())
        rows, indices, cosines = map(np.concatenate, zip(held, *self._offers, strict=True))
        self._offers = []
        order = _order(rows, cosines, indices)
        starts = np.searchsorted(rows[order], np.arange(count))
        best = order[starts[:, None] + np.arange(k)]
        self.indices, self.cosines = indices[best], cosines[best]
        self.bar = self.cosines[:, -1].copy()


def _order(rows: Indices, cosines: Distances, indices: Indices) -> Indices:
    """Sort by row, falling cosine and index. One packed key sorts far faster than `np.lexsort`."""
    levels, level = np.unique(-cosines, return_inverse=True)
    return np.argsort((rows * len(levels) + level) * (indices.max() + 1) + indices)
