"""The pairs of sightings that may be one vehicle, and their odds."""

from typing import NamedTuple

import numpy as np

from aaver.journeys.travel import Passings
from aaver.retrieval.approximate import neighbours
from aaver.retrieval.calibration import RIVALS, Numbers, to_probability
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.judging import Judge

NEIGHBOURS = 64  # before time and place rule some out
KEPT = 16  # a vehicle seldom has more sightings that rank above all strangers
# A pair that only one end lists has many better rivals at the other. This comes off its log-odds.
ONE_SIDED = 2
# Bounds on the share of sightings whose vehicle is seen again, as the gallery itself suggests it.
SEEN_AGAIN = (0.2, 0.9)


class Pairs(NamedTuple):
    first: Indices  # rows; the lower of the two
    second: Indices
    log_odds: Numbers


def candidate_pairs(
    vectors: Vectors, rows: Indices, views: Indices, passings: Passings, judge: Judge
) -> Pairs:
    """Judge each of `rows` against its nearest others among them, from both ends of each pair.

    Rows with one number in `views` are one vehicle on one camera, and so no rivals.
    """
    among = vectors if len(rows) == len(vectors) else vectors[rows]
    parts, judge = [], judge.among(passings.cameras[rows])
    for asked, found in neighbours(among, NEIGHBOURS):
        first, second = rows[asked, None], rows[found]
        ruled_out = (found < 0) | (views[first] == views[second])
        ruled_out |= passings.exclude(first, second) | passings.too_slow(first, second)
        cosines = np.where(ruled_out, -1, (among[found] @ among[asked, :, None])[..., 0])
        order = np.argsort(-cosines, axis=1)[:, :RIVALS]
        cosines, second = (np.take_along_axis(x, order, axis=1) for x in (cosines, second))
        kept = np.arange(min(KEPT, second.shape[1]))
        cameras = passings.cameras[first], passings.cameras[second]
        clues = judge.clues(cosines, vectors[second], kept, cameras)
        odds = np.where(cosines[:, kept] > -1, judge.log_odds(clues), np.nan)
        parts.append((second[:, kept], odds))
    second, odds = map(np.concatenate, zip(*parts, strict=True))
    odds += _shift(odds[:, 0][np.isfinite(odds[:, 0])])
    valid = np.isfinite(odds)
    ends = np.sort([np.broadcast_to(rows[:, None], odds.shape)[valid], second[valid]], axis=0)
    keys, pair, counts = np.unique(
        ends[0] * len(vectors) + ends[1], return_inverse=True, return_counts=True
    )
    mean = np.bincount(pair, odds[valid]) / counts - ONE_SIDED * (counts == 1)
    order = np.argsort(-mean, kind="stable")
    return Pairs(*np.divmod(keys[order], len(vectors)), mean[order])


def _shift(best_odds: Numbers) -> float:
    """Re-estimate the prior from the best matches' own odds (Saerens et al., 2002).

    The calibration takes half of the vehicles to be seen again. Between two cameras on one road
    nearly all are, and across a city few.
    """
    shift = 0.0
    for _ in range(20 if len(best_odds) else 0):
        # Ten made-up sightings at even odds keep a small gallery near the calibration.
        share = np.clip(
            (to_probability(best_odds + shift).sum() + 5) / (len(best_odds) + 10), *SEEN_AGAIN
        )
        shift = float(np.log(share / (1 - share)))
    return shift
