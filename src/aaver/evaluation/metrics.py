"""Average precision, CMC and mINP, from how many wrong images come before each match."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.coding import UNKNOWN
from aaver.retrieval.distances import Distances, Indices, smallest

APKind = Literal["plain", "trapezoid"]

RESAMPLES = 1000


class Labels(NamedTuple):
    """A code for each image."""

    vehicles: Indices
    cameras: Indices
    files: Indices

    def take(self, rows: Indices) -> "Labels":
        return Labels(*(column[rows] for column in self))


@dataclass(frozen=True)
class Outcome:
    """How one query fared."""

    query: int
    matches: Indices  # the gallery rows of its matches, nearest first
    wrong_before: Indices  # for each match, the count of other vehicles' images ranked before it
    nearest: Indices  # the top of its ranking, if asked for


def matches_and_ignored(queries: Labels, gallery: Labels) -> Iterator[tuple[Indices, Indices]]:
    """Yield each query's gallery rows that are its matches, and those that do not count."""
    by_vehicle = np.argsort(gallery.vehicles, kind="stable")
    starts, stops = (
        np.searchsorted(gallery.vehicles[by_vehicle], queries.vehicles, side)
        for side in ("left", "right")
    )
    for start, stop, vehicle, camera, file in zip(starts, stops, *queries, strict=True):
        same = by_vehicle[start : start if vehicle == UNKNOWN else stop]
        ignored = gallery.files[same] == file
        if camera != UNKNOWN:
            ignored |= gallery.cameras[same] == camera
        yield same[~ignored], same[ignored]


def rank_matches(
    blocks: Iterable[Distances], queries: Labels, gallery: Labels, nearest: int = 0
) -> list[Outcome]:
    """Return the outcome of each query that has a match. It overwrites the blocks.

    At equal distances the wrong image comes first, so a tie never helps a score.
    """
    outcomes = []
    pairs = zip(chain.from_iterable(blocks), matches_and_ignored(queries, gallery), strict=True)
    for query, (row, (matches, ignored)) in enumerate(pairs):
        if not len(matches):
            continue
        matches = matches[np.argsort(row[matches], kind="stable")]
        distances = row[matches]
        row[ignored] = np.inf
        top = smallest(row, min(nearest, len(row) - len(ignored))) if nearest else matches[:0]
        row[matches] = np.inf
        # Only the images before the last match need an order.
        wrong = np.sort(row[row <= distances[-1]])
        outcomes.append(Outcome(query, matches, np.searchsorted(wrong, distances, "right"), top))
    return outcomes


def average_precision(wrong_before: Indices, kind: APKind = "plain") -> float:
    """`plain` averages the precision at each match; `trapezoid` pairs it with that just before."""
    found = np.arange(1, len(wrong_before) + 1)
    ranks = found + wrong_before
    precision = found / ranks
    if kind == "trapezoid":
        before = np.where(ranks > 1, (found - 1) / np.maximum(ranks - 1, 1), 1)
        precision = (precision + before) / 2
    return float(precision.mean())


def inverse_negative_penalty(wrong_before: Indices) -> float:
    """The precision at the last match (Ye et al., 2021)."""
    return len(wrong_before) / (len(wrong_before) + int(wrong_before[-1]))


def bootstrap(values: NDArray[np.float64], vehicles: Indices, seed: int) -> list[float]:
    """Return a 95 % interval of the mean. It resamples vehicles, whose queries are alike."""
    group = np.unique(vehicles, return_inverse=True)[1]
    sums, counts = np.bincount(group, values), np.bincount(group)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    means = [sums[drawn].sum() / counts[drawn].sum() for drawn in draws]
    return [float(bound) for bound in np.percentile(means, [2.5, 97.5])]
