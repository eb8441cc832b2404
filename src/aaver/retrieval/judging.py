"""The one judge of whether two sightings are one vehicle, for searches, pairs and links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from aaver.retrieval.calibration import (
    DEFAULT_WEIGHTS,
    Numbers,
    Verdict,
    evidence,
    to_probability,
    to_verdict,
)
from aaver.retrieval.distances import Indices, Vectors
from aaver.retrieval.site import Site

# A site's spread, measured on this many vehicles, weighs as much as the model's own.
ENOUGH_VEHICLES = 20
# A model that tells nothing apart has no spread to measure cosines by.
LEAST_SPREAD = 0.02


class Model(Protocol):
    """What a model's card says."""

    @property
    def calibration(self) -> Sequence[float] | None: ...
    @property
    def spread(self) -> float | None: ...


@dataclass(frozen=True)
class Judge:
    weights: Sequence[float]
    spread: float  # NaN if there is too little to go on
    sizes: Indices  # each camera's count of the sightings that a match could have been

    @classmethod
    def of(cls, model: Model, site: Site | None = None) -> Self:
        """Without a site, it judges a lone pair."""
        spread = model.spread
        if site is not None:
            others = max(site.scatter.vehicles - 1, 0)
            if spread is not None:
                spread += others / (others + ENOUGH_VEHICLES) * (site.scatter.spread - spread)
            elif others >= ENOUGH_VEHICLES:
                spread = site.scatter.spread
        spread = spread if spread and spread > LEAST_SPREAD else np.nan
        sizes = np.ones(1, np.intp) if site is None else site.sizes
        return cls(model.calibration or DEFAULT_WEIGHTS, spread, sizes)

    def among(self, cameras: Indices) -> "Judge":
        """Return the judge of only some sightings, which are on these cameras."""
        return Judge(self.weights, self.spread, np.bincount(cameras))

    def clues(
        self,
        cosines: Vectors,
        candidates: Vectors,
        chosen: Indices,
        cameras: tuple[Indices, Indices] | None = None,
    ) -> Numbers:
        """Return the clues (..., K, 4) of the `chosen` (K,) among a query's candidates (..., S, D).

        Queries that are themselves among the sightings give their `cameras` (..., 1) and their
        candidates' (..., S). Such a vehicle is looked for on the other cameras, and may pass all of
        them, so only those on a candidate's own camera are its rivals.
        """
        if cameras is None:
            clues = evidence(cosines, candidates, chosen, int(self.sizes.sum()))
        else:
            own, theirs = cameras
            count = np.maximum(self.sizes.sum() - self.sizes[own], self.sizes[theirs[..., chosen]])
            contest = theirs[..., chosen, None] == theirs[..., None, :]
            clues = evidence(cosines, candidates, chosen, count, contest)
        scaled: Numbers = clues / (self.spread, 1, 1, 1)
        return scaled

    def log_odds(self, clues: Numbers) -> Numbers:
        """NaN stands for too little to go on."""
        odds: Numbers = clues @ np.array(self.weights)
        return odds

    def verdicts(
        self, cosines: Vectors, candidates: Vectors, chosen: Indices
    ) -> list[tuple[float | None, Verdict]]:
        odds = self.log_odds(self.clues(cosines, candidates, chosen))
        return list(map(to_verdict, to_probability(odds).tolist()))
