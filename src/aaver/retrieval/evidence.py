"""What the looks of two sightings say, as a log-likelihood ratio of one vehicle against two.

It rests on a pair's *standing*: its centred cosine, in units of how widely strangers' cosines with
these two sightings scatter. A white saloon has many look-alikes and a yellow tipper none, so the
same cosine stands higher for the tipper. Strangers' standings have much the same distribution at
every site and with every model that `scripts/fit_verdicts.py` has been run on.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from aaver.pose import ORIENTATIONS

Numbers = NDArray[np.float64]

# Standings, and the log-density of strangers there. Look-alikes make the long upper tail.
STRANGERS = (
    (-0.5, 0, 0.5, 1.25, 2.25, 3.25, 4.25, 5.5, 6.5, 8, 30),
    (-0.62, -0.83, -1.35, -2.3, -3.45, -4.6, -5.8, -7.5, -9.3, -12.5, -60),
)
# One vehicle's two pictures from one side have about this cosine. Each eighth of a turn between
# the views takes off this share, and the cosines scatter by this share of the first.
MATCH_COSINE, TURN_COST, MATCH_SCATTER = 0.65, 0.11, 0.31
UNKNOWN_TURN, SIDE_ON = 1, 2
# A rare fleet looks rarer than it is, so evidence beyond this counts for this share less.
DOUBTED_FROM, DOUBTED_SHARE = 4, 0.4

# Eighths of a turn from the front. A vehicle's two sides look alike, so they count as one.
_FACINGS = {
    name: {"front": 0, "rear": 4}.get(
        name, SIDE_ON - name.endswith("front") + name.endswith("rear")
    )
    for name in ORIENTATIONS
}


def facings_of(orientations: Iterable[str | None]) -> Numbers:
    return np.array([_FACINGS.get(name or "", np.nan) for name in orientations], float)


def turns(first: Numbers, second: Numbers) -> Numbers:
    """Return the eighths of a turn between two facings."""
    return np.nan_to_num(np.abs(first - second), nan=UNKNOWN_TURN)


def scatter_at(turned: Numbers) -> Numbers:
    """Return how widely true matches' standings scatter, as a share of their mean."""
    return MATCH_SCATTER / (1 - TURN_COST * turned)


def evidence(standings: Numbers, expected: Numbers, scatter: Numbers) -> Numbers:
    """`expected` and `scatter` describe the standings that the pairs would have as one vehicle."""
    standings = np.maximum(standings, STRANGERS[0][0])
    off = (standings - expected) / scatter
    # Above the mean, the density falls no faster than the strangers', so more alike is never worse.
    bend = np.minimum(off, np.minimum(scatter, 1))
    matches = -bend * (off - bend / 2) - np.log(scatter * (2 * np.pi) ** 0.5)
    ratio: Numbers = matches - np.interp(standings, *STRANGERS)
    return ratio - DOUBTED_SHARE * np.maximum(ratio - DOUBTED_FROM, 0)


def to_probability(log_odds: Numbers) -> Numbers:
    probability: Numbers = (1 + np.tanh(log_odds / 2)) / 2
    return probability
