"""k-reciprocal re-ranking (Zhong et al., CVPR 2017): exact, on sparse matrices.

N counts queries and gallery together. No dense array here has N × N cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from aaver.errors import AaverError, UsageError
from aaver.parallel import ordered_map
from aaver.retrieval.distances import (
    TILE,
    Distances,
    Indices,
    Ranking,
    Vectors,
    cosine_distances,
    distances_to,
    top_of,
    unit_vectors,
)
from aaver.retrieval.neighbours import Neighbours, all_neighbours

MAX_K = 300
BLENDED_ROWS = 32
# Vectors that are all equal have no largest distance to divide by.
LEAST_SPREAD = 1e-6


@dataclass(frozen=True)
class Reranking:
    k1: int = 20
    k2: int = 6
    lambda_: float = 0.3

    def __post_init__(self) -> None:
        if not (1 <= self.k1 <= MAX_K and 1 <= self.k2 <= MAX_K):
            raise UsageError(f"k1 and k2 must be from 1 to {MAX_K}, not {self.k1} and {self.k2}")
        if not 0 <= self.lambda_ <= 1:
            raise UsageError(f"lambda must be from 0 to 1, not {self.lambda_}")

    def distances(
        self, queries: Vectors, gallery: Vectors, block: int | None = None
    ) -> Iterator[Distances]:
        """Yield re-ranked distances (block, G) of `unit_vectors`, as `cosine_distances` does.

        One array passed as both is one set, and each of its vectors counts once.
        """
        if queries.shape[1] != gallery.shape[1]:
            raise AaverError("the queries' vectors and the gallery's differ in length")
        together = gallery if queries is gallery else np.concatenate([queries, gallery])
        near = all_neighbours(together, max(self.k1 + 1, self.k2), block or TILE)
        spread = np.maximum(near.farthest, LEAST_SPREAD)
        encoding = self._encode(together, near, spread)
        holders = encoding[len(together) - len(gallery) :].T.tocsr()
        del together, near

        def blend(job: tuple[Distances, int]) -> None:
            """Turn some queries' cosine distances into re-ranked ones, in place."""
            distances, first = job
            rows = slice(first, first + len(distances))
            distances *= self.lambda_ / spread[rows, None]
            distances += 1 - self.lambda_
            shared = _sum_of_minima(encoding[rows], holders).tocoo()
            jaccard_similarity = shared.data / (2 - shared.data)
            distances[shared.row, shared.col] -= (1 - self.lambda_) * jaccard_similarity

        start = 0
        for distances in cosine_distances(queries, gallery, block):
            parts = range(0, len(distances), BLENDED_ROWS)
            list(ordered_map(blend, ((distances[i : i + BLENDED_ROWS], start + i) for i in parts)))
            start += len(distances)
            yield distances

    def _encode(self, vectors: Vectors, near: Neighbours, spread: Distances) -> csr_array:
        """Return V (N, N): each vector as weights on its expanded reciprocal set."""
        nearest = near.indices[:, : self.k1 + 1]
        reciprocal = _reciprocal(nearest)
        inner = _reciprocal(nearest[:, : round(self.k1 / 2) + 1])
        joins = (reciprocal @ inner.T).multiply(reciprocal).tocsr()  # |R(p, k1) ∩ R(q, k1 / 2)|
        joins.data = (3 * joins.data > 2 * inner.sum(axis=1)[joins.indices]).astype(float)
        joins.eliminate_zeros()
        members = (reciprocal + joins @ inner).sign()

        # Most members are among the nearest, whose distances are known already.
        known = np.exp(-near.distances / spread[:, None])
        weights = _sparse(near.indices, known).multiply(members)
        others = (members - weights.sign()).tocoo()
        apart = distances_to(vectors, others.row, others.col[:, None])[:, 0]
        others.data = np.exp(-apart / spread[others.row])
        weights = (weights + others).tocsr()
        weights.sort_indices()
        weights.data /= np.repeat(weights.sum(axis=1), np.diff(weights.indptr))

        averaged = near.indices[:, : self.k2]
        return _sparse(averaged, np.full(averaged.shape, 1 / averaged.shape[1])) @ weights


def rerank(
    queries: ArrayLike,
    gallery: ArrayLike,
    top: int = 100,
    k1: int = Reranking.k1,
    k2: int = Reranking.k2,
    lambda_: float = Reranking.lambda_,
) -> Ranking:
    """Return each query's `top` gallery rows by re-ranked distance.

    Vectors (Q, D) and (G, D) are scaled to unit length first. Equal distances keep gallery order.
    """
    method = Reranking(k1, k2, lambda_)
    return top_of(
        method.distances(unit_vectors(queries, "query"), unit_vectors(gallery, "gallery row")), top
    )


def _sparse(columns: Indices, values: Distances) -> csr_array:
    """Return the (N, N) matrix that has values (N, k) at columns (N, k)."""
    count, k = columns.shape
    parts = (values.flatten(), columns.flatten(), np.arange(count + 1) * k)
    return csr_array(parts, shape=(count, count))


def _reciprocal(nearest: Indices) -> csr_array:
    chosen = _sparse(nearest, np.ones(nearest.shape))
    return chosen.multiply(chosen.T).tocsr()


def _sum_of_minima(queries: csr_array, holders: csr_array) -> csr_array:
    """Return Σ_j min(queries[p, j], holders[j, g]) as (Q, G): a product with min in place of ×."""
    terms = holders[queries.indices]  # a row for each stored (p, j)
    np.minimum(terms.data, np.repeat(queries.data, np.diff(terms.indptr)), out=terms.data)
    by_query = (np.ones(queries.nnz), np.arange(queries.nnz), queries.indptr)
    return csr_array(by_query, shape=(queries.shape[0], queries.nnz)) @ terms
