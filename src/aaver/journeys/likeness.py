"""How strangers and true matches look on each way and across each turn, learned without labels."""

import numpy as np

from aaver.journeys.proposing import Proposed
from aaver.journeys.stops import Stops
from aaver.journeys.strangers import measure_strangers
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.transit import shrunk
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers, evidence, scatter_at, turns
from aaver.retrieval.judging import expected_standings

ENOUGH_MATCHES = 40  # so many weigh as much as what is expected beforehand
LEAST_EXPECTED = 2.0  # matches that stood lower could not be told from a chance excess of strangers
CONTEXT_GAIN = 0.12  # for each end of a step that has more sightings behind it


class Likeness:
    """The evidence of the looks of given steps."""

    def __init__(
        self, stops: Stops, steps: Proposed, ways: Indices, around: Surroundings, gain: float
    ) -> None:
        """`gain` says how much more alike than across cameras true matches are expected to be."""
        bare = around.looks._replace(vectors=around.looks.vectors[:, :0])
        first, second = bare.take(stops.rows[steps.first]), bare.take(stops.rows[steps.second])
        turned = turns(first.facings, second.facings)
        self.ways, self.kinds = ways, 3 * turned.astype(np.intp) + steps.contexts
        places = around.places[stops.rows[steps.first]]
        self.here = np.unique(ways * len(around.judges) + places, return_inverse=True)[1]
        strangers = measure_strangers(stops, steps.first, steps.second, self.here, around)
        self.standings = steps.standings / strangers.scales
        self.excess = strangers.excess_at(self.standings, places)
        self.usual = expected_standings(first, second) * (gain + CONTEXT_GAIN * steps.contexts)
        self.shares = scatter_at(turned)
        self.evidence = evidence(self.standings, self.usual, self.usual * self.shares) - self.excess

    def fit(self, chances: Numbers) -> None:
        """Learn from the steps' probabilities."""
        off, everything = self.standings / self.usual - 1, np.zeros_like(self.ways)
        for keys in (everything, self.kinds, self.ways, self.here):
            off = off - shrunk(keys, off, chances, ENOUGH_MATCHES)
        expected = np.maximum(self.standings - off * self.usual, LEAST_EXPECTED)
        variance = np.ones(len(off))
        for keys in (everything, self.ways):
            variance += shrunk(
                keys, (off / self.shares) ** 2 - variance, chances, 2 * ENOUGH_MATCHES
            )
        self.evidence = (
            evidence(self.standings, expected, self.usual * self.shares * np.sqrt(variance))
            - self.excess
        )
