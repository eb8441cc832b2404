"""The one judge of whether two sightings are one vehicle, for searches, pairs and links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from aaver.retrieval.centring import HALF_TRUSTED, repeats
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.evidence import (
    MATCH_COSINE,
    TURN_COST,
    Numbers,
    evidence,
    scatter_at,
    to_probability,
    turns,
)
from aaver.retrieval.site import Site

Verdict = Literal["same", "different", "unsure"]
UNKNOWN: tuple[None, Verdict] = None, "unsure"

# Of the clues, from `scripts/fit_verdicts.py`, on vehicles that its models were not trained on.
DEFAULT_WEIGHTS = (0.25, 0.71, 0.25, -0.59, -1.19)
SAME_FROM = 0.9
# `different` needs a standing that five in six strangers stay under, and this much evidence.
DIFFERENT_UP_TO, DIFFERENT_EVIDENCE = 0.8, -1.0
SURE_STANDING = 4.5  # about one stranger in 500 stands higher
RIVALS = 32  # further ones add next to nothing
USUAL_SPREADS = 1.5  # a cosine counts from so many, which lets one set of weights serve any site
SOFTNESS = 0.05  # rivals within about this of the best one add to its weight
USUAL_RIVAL = 0.2  # the cosine of the rival of a match that has none
# A nearer one is the query's vehicle, which does not rule out that it was seen again.
NEAREST_RIVAL = 0.85
# A spread that is measured on this many vehicles weighs as much as the one expected beforehand.
ENOUGH_VEHICLES = 35
LEAST_VEHICLES = 15  # for a model whose card gives no spread
# A model that tells nothing apart has no spread to measure cosines by.
LEAST_SPREAD = 0.03
CARD_SPREAD = 1.5  # a card holds the cosines' mean size, and their root mean square is this more
# Until a site's mean vector is known, it gives strangers about this cosine.
UNCENTRED_COSINE = 0.1
# However common a vehicle's looks are, a match is not expected to have a higher cosine.
HIGHEST_MATCH = 0.75
# Not even a fleet's vehicles pass this cosine, so each further hundredth is this much evidence.
BEYOND_FLEETS, A_HUNDREDTH = 0.9, 0.8


class Model(Protocol):
    """What a model's card says."""

    @property
    def verdict_weights(self) -> Sequence[float] | None: ...
    @property
    def spread(self) -> float | None: ...


class Known(NamedTuple):
    """What is known of a pair beside its looks."""

    chance: float = 0  # that linking gave it, which counts the travel time too
    decision: bool | None = None  # a person's


class Looks(NamedTuple):
    vectors: Vectors  # (..., D), centred
    spreads: Numbers  # (...): the root mean square of each one's cosines with strangers
    usual: Numbers  # (...): a typical spread where it was seen
    facings: Numbers  # (...)

    def take(self, rows: object) -> "Looks":
        return Looks._make(array[rows] for array in self)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Judge:
    weights: Sequence[float]
    spread: float  # a typical sighting's; NaN if there is too little to go on
    site: Site | None  # without one, it judges a lone pair
    vehicles: float  # about how many a match could have been

    @classmethod
    def of(cls, model: Model, site: Site | None = None) -> Self:
        usual = spread = CARD_SPREAD * (model.spread or np.nan)
        vehicles = 1.0
        if site is not None:
            squares, others = site.squares(site.sample)
            own = (site.shares @ squares / site.shares.sum() / max(others, 1)) ** 0.5
            if not model.spread and others >= LEAST_VEHICLES:
                usual = own
            spread = usual + others / (others + ENOUGH_VEHICLES) * (own - usual)
            vehicles = site.vehicles * site.count / len(site.sample)
        weights = model.verdict_weights or DEFAULT_WEIGHTS
        return cls(weights, spread if spread > LEAST_SPREAD else np.nan, site, vehicles)

    def looks(self, vectors: Vectors, facings: Numbers) -> Looks:
        return Looks(vectors, self.spreads(vectors), np.full(len(vectors), self.spread), facings)

    def spreads(self, vectors: Vectors) -> Numbers:
        """Measure centred vectors (N, D) against the site's sample."""
        squares, others = self.site.squares(vectors) if self.site else (np.zeros(len(vectors)), 0)
        return np.sqrt((squares + ENOUGH_VEHICLES * self.spread**2) / (others + ENOUGH_VEHICLES))

    def weigh(self, first: Looks, second: Looks) -> tuple[Numbers, Numbers]:
        """Return the standing and the evidence of pairs, whose shapes broadcast."""
        vehicles = 0 if self.site is None else max(self.site.vehicles - 1, 0)
        shared = UNCENTRED_COSINE * (HALF_TRUSTED / (vehicles + HALF_TRUSTED)) ** 2
        spreads = np.sqrt(first.spreads * second.spreads)
        cosines = np.vecdot(first.vectors, second.vectors)
        standings, beyond = (
            (cosines - shared) / spreads,
            100 * np.maximum(cosines - BEYOND_FLEETS, 0),
        )
        expected, turned = expected_standings(first, second), turns(first.facings, second.facings)
        told = evidence(standings, expected, expected * scatter_at(turned))
        return standings, told + A_HUNDREDTH * beyond

    def sure_matches(self, vectors: Vectors) -> float:
        """Return how many of centred vectors (N, D) a typical one of them surely matches."""
        scaled = vectors / np.sqrt(self.spreads(vectors))[:, None]
        is_sure = scaled @ scaled.T > SURE_STANDING
        return float(np.median(is_sure.sum(axis=1) - is_sure.diagonal()))

    def clues(
        self,
        query: Looks,
        matches: Looks,
        rivals: Vectors,
        contest: NDArray[np.bool_] | bool = True,
        among: Indices | None = None,
    ) -> Numbers:
        """Return the clues (..., K, 5) for a query's (..., 1) matches (..., K).

        They are the evidence, the cosine, its lead over the `rivals` (..., R, D), the logarithm of
        the vehicles that a match is `among`, and 1. What looks like another picture of a match is
        no rival to it, and nor is one for which `contest` (..., K, R) is false.
        """
        cosines, theirs = (np.vecdot(query.vectors, each) for each in (matches.vectors, rivals))
        pulls = np.exp(np.minimum(theirs, NEAREST_RIVAL, dtype=float) / SOFTNESS)
        distinct = contest * (1 - repeats(matches.vectors @ rivals.mT))
        pull = (distinct * pulls[..., None, :]).sum(axis=-1) + np.exp(USUAL_RIVAL / SOFTNESS)
        lead, count = cosines - SOFTNESS * np.log(pull), self.vehicles if among is None else among
        above = cosines - USUAL_SPREADS * np.sqrt(query.usual * matches.usual)
        clues = self.weigh(query, matches)[1], 10 * above, 10 * lead, np.log(count), 1
        return np.stack(np.broadcast_arrays(*clues), axis=-1)

    def log_odds(self, clues: Numbers) -> Numbers:
        """A query is taken to be as likely in the gallery as not. NaN is too little to go on."""
        odds: Numbers = clues @ np.array(self.weights)
        return odds

    def verdicts(
        self, query: Looks, matches: Looks, rivals: Vectors, known: Sequence[Known]
    ) -> list[tuple[float | None, Verdict]]:
        chances = to_probability(self.log_odds(self.clues(query, matches, rivals)))
        standings, told = self.weigh(query, matches)
        against = (standings <= DIFFERENT_UP_TO) & (told <= DIFFERENT_EVIDENCE)
        return list(map(_verdict, chances.tolist(), against.tolist(), known))


def expected_standings(first: Looks, second: Looks) -> Numbers:
    """Return the mean standing that pairs have if they are one vehicle."""
    cosines = MATCH_COSINE * (1 - TURN_COST * turns(first.facings, second.facings))
    highest = HIGHEST_MATCH / np.sqrt(first.spreads * second.spreads)
    return np.minimum(cosines / np.sqrt(first.usual * second.usual), highest)


def _verdict(chance: float, is_against: bool, known: Known) -> tuple[float | None, Verdict]:
    if known.decision is not None:
        return (1.0, "same") if known.decision else (0.0, "different")
    if np.isnan(chance):
        return UNKNOWN
    chance = min(round(max(chance, known.chance), 4), 0.999)  # rounding must not claim certainty
    if chance >= SAME_FROM:
        return chance, "same"
    return chance, "different" if is_against and chance <= 1 - SAME_FROM else "unsure"
