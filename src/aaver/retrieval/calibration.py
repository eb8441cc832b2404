"""From cosines to probabilities and verdicts.

A match's log-odds are linear in four clues: its cosine, its lead over its rivals, the gallery's
size as (ln N)² / 10, and 1. The cosine counts in units of the spread between strangers at the site,
which lets one set of weights serve other sites and other models. A query is taken to be as likely
to be in the gallery as not.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aaver.retrieval.centring import centred, mean_of, repeats
from aaver.retrieval.distances import Indices, Vectors

Verdict = Literal["same", "different", "unsure"]
Numbers = NDArray[np.float64]

# From `scripts/fit_verdicts.py`, on vehicles that its model was not trained on.
DEFAULT_WEIGHTS = (0.69, 0.19, -0.5, -2.95)
SAME_FROM, DIFFERENT_UP_TO = 0.85, 0.15
UNKNOWN: tuple[None, Verdict] = None, "unsure"
RIVALS = 32  # further ones add next to nothing
SOFTNESS = 0.1  # rivals within about this of the best one add to its weight
# A nearer one is the query's vehicle, which does not rule out that it was seen again.
NEAREST_RIVAL = 0.85


class Scatter(NamedTuple):
    spread: float  # the mean size of the centred cosines between different vehicles
    vehicles: float  # about how many it was measured on


def scatter_of(sample: Vectors, centres: Vectors) -> Scatter:
    """Measure unit vectors (N, D), most of whose pairs are of different vehicles."""
    same, moved = repeats(sample @ sample.T), centred(sample, centres)
    shares = 1 / same.sum(axis=1)
    weights = (1 - same) * shares * shares[:, None]
    spread = (weights * np.abs(moved @ moved.T)).sum() / max(weights.sum(), 1e-6)
    return Scatter(float(spread), float(shares.sum()))


def spread_of(sample: Vectors) -> float:
    """Return the spread for a model's card, from unit vectors (N, D) of no known camera."""
    return scatter_of(sample, mean_of(sample).towards(0)).spread


def evidence(
    cosines: Vectors,
    candidates: Vectors,
    chosen: Indices,
    count: Indices | int,
    contest: NDArray[np.bool_] | bool = True,
) -> Numbers:
    """Return the clues (..., K, 4) of the `chosen` (K,) among a query's candidates (..., S, D).

    The candidates come nearest first, with their `cosines` (..., S) to the query, out of `count`
    sightings. One that looks like another picture of the match is no rival to it, and neither is
    one for which `contest` (..., K, S) is false.
    """
    stretched = np.arctanh(cosines.astype(float).clip(-0.99, 0.99))
    distinct = 1 - repeats(candidates[..., chosen, :] @ candidates[..., :RIVALS, :].mT)
    rivals = np.minimum(stretched[..., None, :RIVALS], np.arctanh(NEAREST_RIVAL))
    pull = (contest * distinct * np.exp(rivals / SOFTNESS)).sum(axis=-1)
    lead = stretched[..., chosen] / SOFTNESS - np.log1p(pull)
    clues = cosines[..., chosen], lead, np.log(count) ** 2 / 10, 1
    return np.stack(np.broadcast_arrays(*clues), axis=-1)


def to_probability(log_odds: Numbers) -> Numbers:
    probability: Numbers = (1 + np.tanh(log_odds / 2)) / 2
    return probability


def to_verdict(probability: float) -> tuple[float | None, Verdict]:
    if np.isnan(probability):
        return UNKNOWN
    probability = min(round(probability, 4), 0.999)  # rounding must not claim certainty
    if probability >= SAME_FROM:
        return probability, "same"
    return probability, "different" if probability <= DIFFERENT_UP_TO else "unsure"
