"""Cosine distances in blocks, computed without rounding error.

Unit vectors are first rounded to multiples of 2^-24, which float32 holds exactly. Every partial
sum of a dot product then fits float64 exactly, in whatever order the BLAS adds. So equal vectors
tie exactly, and no result depends on the block size or the thread count.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aaver.errors import AaverError, UsageError
from aaver.parallel import ordered_map

Vectors = NDArray[np.float32]
Distances = NDArray[np.float64]
Indices = NDArray[np.intp]

GRID = 2.0**24
BLOCK_CELLS = 2**24  # 128 MiB of distances
TILE = 1024


class Ranking(NamedTuple):
    """Each query's nearest gallery rows, nearest first."""

    indices: Indices  # (Q, top)
    distances: Distances  # (Q, top)


def unit_vectors(vectors: ArrayLike, names: Sequence[object] | str = "vector") -> Vectors:
    """Return vectors (N, D) at unit length. An error gives a bad row's name, or its number."""
    source = np.asarray(vectors)
    if source.ndim != 2 or source.size == 0 or source.dtype.kind not in "fiu":
        raise AaverError(f"vectors must be numbers of shape (count, length), not {source.shape}")
    unit = np.empty(source.shape, np.float32)
    for start in range(0, len(source), TILE):
        rows = source[start : start + TILE].astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        if (bad := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))).size:
            name = f"{names} {start + bad[0]}" if isinstance(names, str) else names[start + bad[0]]
            cause = "is all zeros" if lengths[bad[0]] == 0 else "holds NaN or infinity"
            raise AaverError(f"{name}: its vector {cause}")
        rows *= (GRID / lengths)[:, None]
        np.divide(np.rint(rows, out=rows), GRID, out=unit[start : start + TILE])
    return unit


def cosine_distances(
    queries: Vectors, gallery: Vectors, block: int | None = None
) -> Iterator[Distances]:
    """Yield 1 - cosine (block, G) of `unit_vectors`. Each block overwrites the one before."""
    if queries.shape[1] != gallery.shape[1]:
        raise AaverError(
            f"the queries have {queries.shape[1]} values each, and the gallery {gallery.shape[1]}"
        )
    block = block or max(1, min(BLOCK_CELLS // len(gallery), TILE))
    buffer = np.empty((min(block, len(queries)), len(gallery)))
    for start in range(0, len(queries), block):
        rows = -queries[start : start + block].astype(np.float64)
        distances = buffer[: len(rows)]
        for first in range(0, len(gallery), TILE):
            tile = gallery[first : first + TILE].astype(np.float64)
            np.matmul(rows, tile.T, out=distances[:, first : first + TILE])
        distances += 1
        yield distances


def distances_to(vectors: Vectors, rows: Indices, others: Indices) -> Distances:
    """Return 1 - cosine (N, k) between each of `rows` (N,) and its own `others` (N, k)."""
    distances, step = np.empty(others.shape), max(1, TILE // 2 // others.shape[1])

    def measure(start: int) -> None:
        part = slice(start, start + step)
        ours, theirs = (vectors[i[part]].astype(np.float64) for i in (rows, others))
        distances[part] = 1 - np.einsum("nd,nkd->nk", ours, theirs)

    list(ordered_map(measure, range(0, len(rows), step)))
    return distances


def smallest(row: Distances, top: int) -> Indices:
    """Return where the `top` least values are, least first. Equal values keep their order."""
    top = min(top, len(row))
    # The top of a sample bounds the top of the whole, and leaves little to sort.
    sample = row[:: max(1, int((len(row) / top) ** 0.5) // 4)]
    candidates = np.flatnonzero(row <= np.partition(sample, top - 1)[top - 1])
    return candidates[np.argsort(row[candidates], kind="stable")[:top]]


def top_of(blocks: Iterator[Distances], top: int) -> Ranking:
    if top < 1:
        raise UsageError(f"top must be at least 1, not {top}")
    indices, distances = [], []
    for block in blocks:
        indices.append(np.array([smallest(row, top) for row in block]))
        distances.append(np.take_along_axis(block, indices[-1], axis=1))
    return Ranking(np.concatenate(indices), np.concatenate(distances))
