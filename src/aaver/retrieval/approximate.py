"""Approximate nearest neighbours, on faiss: clusters of vectors at two bits a value."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aaver.openmp import refuse_beside
from aaver.retrieval.distances import Indices, Vectors

SAMPLE_PER_CLUSTER = 40
BLOCK = 256
# Up to here, comparing all pairs is faster than building an index.
EXACT_UP_TO = 4000
LINK_CLUSTER, LINK_PROBES = 256, 24


def load_faiss() -> Any:
    """Import it late: that is slow, and small galleries do without it."""
    refuse_beside("torch")
    import faiss

    return faiss


def trained_index(sample: Vectors, clusters: int) -> Any:
    """Return an empty index for vectors like `sample` (N, D), by inner product."""
    faiss, length = load_faiss(), sample.shape[1]
    # The product quantiser takes values in pairs, and an even number of pairs.
    padded = -(-length // 4) * 4
    layout = f"IVF{clusters},PQ{padded // 2}x4fsr"
    index = faiss.index_factory(
        length, layout if padded == length else f"Pad{padded},{layout}", faiss.METRIC_INNER_PRODUCT
    )
    lists: Any = faiss.downcast_index(faiss.extract_index_ivf(index))
    for clustering in (lists.cp, lists.pq.cp):
        clustering.niter, clustering.min_points_per_centroid = 8, 1
    index.train(sample)
    return index


def probe(index: Any, queries: Vectors, count: int, clusters: int) -> tuple[Vectors, Indices]:
    """Return the scores and ids (Q, count) nearest to each query in its nearest clusters.

    An id of -1 stands for none.
    """
    faiss = load_faiss()
    settings = faiss.SearchParametersIVF()
    # Asked for more clusters than there are, faiss returns arbitrary rows.
    settings.nprobe = min(clusters, faiss.extract_index_ivf(index).nlist)
    scores, ids = index.search(queries, count, params=settings)
    return scores, ids


def neighbours(vectors: Vectors, count: int) -> Iterator[tuple[Indices, Indices]]:
    """Yield blocks of rows (B,) and, for each, about its nearest rows (B, count), unordered.

    A row's own number is among them, and -1 stands for none. Each row is compared with a fixed
    number of others, however many there are.
    """
    count, index = min(count, len(vectors)), None
    if len(vectors) > EXACT_UP_TO:
        clusters = len(vectors) // LINK_CLUSTER
        index = trained_index(vectors[:: LINK_CLUSTER // SAMPLE_PER_CLUSTER].copy(), clusters)
        index.add(vectors)
    for start in range(0, len(vectors), BLOCK):
        block = vectors[start : start + BLOCK]
        if index is None:
            found = np.argpartition(-block @ vectors.T, count - 1, axis=1)[:, :count]
        else:
            _, found = probe(index, block, count, LINK_PROBES)
        yield np.arange(start, start + len(block)), found
