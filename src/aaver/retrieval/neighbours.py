"""Every vector's nearest neighbours, and its farthest, among all the others.

All pairs are screened in float32, and only the shortlists are measured exactly. Where rounding may
have kept a true neighbour off a shortlist, that vector is compared with all the others again.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.retrieval.distances import (
    TILE,
    Distances,
    Indices,
    Vectors,
    cosine_distances,
    distances_to,
    smallest,
)

SPARE = 3  # places on a shortlist beyond those that are needed

Cosines = NDArray[np.float32]


class Neighbours(NamedTuple):
    indices: Indices  # (N, k): the vector itself, then by distance, then by index
    distances: Distances  # (N, k), as 1 - cosine
    farthest: Distances  # (N,): each vector's largest distance


def all_neighbours(vectors: Vectors, k: int, tile: int = TILE) -> Neighbours:
    count, length = vectors.shape
    k, everyone = min(k, count), np.arange(count)
    near, far = _screen(vectors, min(k + SPARE, count), min(1 + SPARE, count), tile)
    distances = distances_to(vectors, everyone, near.indices)
    distances[near.indices == everyone[:, None]] = -1  # a vector comes before its own duplicates
    order = np.lexsort((near.indices, distances))[:, :k]
    indices = np.take_along_axis(near.indices, order, axis=1)
    distances = np.take_along_axis(distances, order, axis=1)
    farthest = distances_to(vectors, everyone, far.indices).max(axis=1)

    rounding = 1.01 * length * 2.0**-24  # the most by which a float32 dot product can be off
    unsure = np.flatnonzero(
        (1 - distances[:, -1] <= near.bar + np.float64(rounding))
        | (indices[:, 0] != everyone)
        | (farthest - 1 <= far.bar + np.float64(rounding))
    )
    rows = chain.from_iterable(cosine_distances(vectors[unsure], vectors))
    for index, row in zip(unsure, rows, strict=True):
        farthest[index], row[index] = row.max(), -1
        indices[index] = smallest(row, k)
        distances[index] = row[indices[index]]
    return Neighbours(indices, np.maximum(distances, 0), farthest)


class _Shortlists:
    """Each vector's k highest scores so far. Nothing that was left off is above its `bar`."""

    def __init__(self, count: int, k: int, tile: int) -> None:
        self.indices = np.zeros((count, k), np.intp)
        self.scores = np.full((count, k), -2, np.float32)
        self.bar = self.scores[:, -1].copy()
        self._offers: dict[int, list[tuple[Indices, Indices, Cosines]]] = {
            start: [] for start in range(0, count, tile)
        }

    def begin(self, span: slice, scores: Cosines) -> None:
        """Fill the lists from a tile on the diagonal, whose bars then keep most cells out."""
        k = min(self.indices.shape[1], len(scores))
        best = np.argpartition(scores, -k, axis=1)[:, -k:]
        self.indices[span, :k] = best + span.start
        self.scores[span, :k] = np.take_along_axis(scores, best, axis=1)
        self.bar[span] = self.scores[span].min(axis=1)

    def offer(self, rows: slice, columns: slice, scores: Cosines) -> None:
        """Take what passes the bars from a tile, which serves both its rows and its columns."""
        row, column = _cells(scores > self.bar[rows, None])
        self._add(rows, row, column + columns.start, scores[row, column])
        row, column = _cells(scores > self.bar[columns])
        self._add(columns, column, row + rows.start, scores[row, column])

    def merge(self, span: slice) -> None:
        count, k = self.indices[span].shape
        held = (
            np.repeat(np.arange(count), k),
            self.indices[span].ravel(),
            self.scores[span].ravel(),
        )
        rows, indices, scores = map(
            np.concatenate, zip(held, *self._offers[span.start], strict=True)
        )
        self._offers[span.start] = []
        order = np.argsort(4.0 * rows - scores)  # by row, then by falling score
        best = order[np.searchsorted(rows[order], np.arange(count))[:, None] + np.arange(k)]
        self.indices[span], self.scores[span] = indices[best], scores[best]
        self.bar[span] = self.scores[span, -1]

    def _add(self, span: slice, rows: Indices, indices: Indices, scores: Cosines) -> None:
        offers = self._offers[span.start]
        offers.append((rows, indices, scores))
        if sum(len(offer[0]) for offer in offers) > self.indices[span].size:
            self.merge(span)


def _screen(
    vectors: Vectors, nearest: int, farthest: int, tile: int
) -> tuple[_Shortlists, _Shortlists]:
    """Shortlist by cosine and by its negative. By symmetry, half of the tiles are enough."""
    near, far = (_Shortlists(len(vectors), k, tile) for k in (nearest, farthest))
    spans = [slice(start, start + tile) for start in range(0, len(vectors), tile)]
    for span in spans:
        cosines = vectors[span] @ vectors[span].T
        near.begin(span, cosines)
        far.begin(span, np.negative(cosines, out=cosines))
    for index, rows in enumerate(spans):
        for columns in spans[index + 1 :]:
            cosines = vectors[rows] @ vectors[columns].T
            near.offer(rows, columns, cosines)
            far.offer(rows, columns, np.negative(cosines, out=cosines))
        near.merge(rows)
        far.merge(rows)
    return near, far


def _cells(mask: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """Like `np.nonzero`, which is many times slower in two dimensions than in one."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])
