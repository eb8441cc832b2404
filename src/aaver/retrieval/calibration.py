"""From cosines to probabilities and verdicts.

A match's log-odds are linear in four clues: its cosine, its lead over its rivals, the gallery's
size as (ln N)² / 10, and 1. The cosine counts in units of the spread between strangers at the site,
which lets one set of weights serve other sites and other models. A query is taken to be as likely
to be in the gallery as not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aaver.retrieval.centring import centred, mean_of, repeats
from aaver.retrieval.distances import Indices, Vectors

Verdict = Literal["same", "different", "unsure"]
Numbers = NDArray[np.float64]

# From `scripts/fit_verdicts.py`, on vehicles that its model was not trained on.
DEFAULT_WEIGHTS = (0.69, 0.19, -0.5, -2.95)
SAME_FROM, DIFFERENT_UP_TO = 0.85, 0.15
RIVALS = 32
SOFTNESS = 0.1  # rivals within about this of the best one add to its weight
# A nearer one is the query's vehicle, which does not rule out that it was seen again.
NEAREST_RIVAL = 0.85
# A site's spread, measured on this many vehicles, weighs as much as the model's own.
ENOUGH_VEHICLES = 20
LEAST_SPREAD = 0.02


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


@dataclass(frozen=True)
class Calibration:
    weights: Sequence[float]
    spread: float | None  # None if there is too little to go on

    @classmethod
    def of(cls, weights: Sequence[float] | None, spread: float | None, site: Scatter) -> Self:
        """Join what a model's card says with what the site shows."""
        others = max(site.vehicles - 1, 0)
        if spread is not None:
            spread += others / (others + ENOUGH_VEHICLES) * (site.spread - spread)
        elif others >= ENOUGH_VEHICLES:
            spread = site.spread
        # A model that tells nothing apart has no spread to measure cosines by.
        return cls(weights or DEFAULT_WEIGHTS, spread if spread and spread > LEAST_SPREAD else None)

    def scaled(self, clues: Numbers) -> Numbers:
        unit = self.spread or np.nan
        scaled: Numbers = clues / (unit, 1, 1, 1)
        return scaled

    def log_odds(self, clues: Numbers) -> Numbers:
        """NaN stands for too little to go on."""
        odds: Numbers = self.scaled(clues) @ np.array(self.weights)
        return odds

    def probabilities(self, clues: Numbers) -> list[float | None]:
        return [None if np.isnan(p) else p for p in to_probability(self.log_odds(clues)).tolist()]


def to_probability(log_odds: Numbers) -> Numbers:
    probability: Numbers = (1 + np.tanh(log_odds / 2)) / 2
    return probability


def judge(probability: float | None) -> tuple[float | None, Verdict]:
    if probability is None:
        return None, "unsure"
    probability = min(round(probability, 4), 0.999)  # rounding must not claim certainty
    if probability >= SAME_FROM:
        return probability, "same"
    return probability, "different" if probability <= DIFFERENT_UP_TO else "unsure"
