"""Finding the crops that show one pass of one camera."""

from dataclasses import replace

import numpy as np

from aaver.journeys.following import follow
from aaver.journeys.steps import Steps
from aaver.journeys.stops import HOUR, Stops
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.travel import ONE_PASS, ONE_TRACK, Mask, Passings
from aaver.retrieval.distances import Indices

SAME_VIEW = 1.3  # crops of one pass stand so much higher than those of two cameras


def tracked(passings: Passings) -> Steps:
    """Return the steps between the crops that a label file gives one track."""
    rows = np.flatnonzero(passings.tracks >= 0)
    rows = rows[np.lexsort((passings.times[rows], passings.tracks[rows], passings.cameras[rows]))]
    first, second = rows[:-1], rows[1:]
    kept = passings.one_track(first, second) & ~(np.diff(passings.times[rows]) > ONE_TRACK)
    return Steps(first, second, np.ones(len(first))).take(kept)


def bursts(passings: Passings, rows: Indices, around: Surroundings) -> Steps:
    """Return the steps that may lead from a lone crop among `rows` to the next of its pass."""
    rows = rows[(passings.lengths[rows] == 0) & (passings.tracks[rows] < 0)]
    # Each camera gets a stretch of time to itself, so that no step leads to another.
    stretch = HOUR * (2 + np.ptp(np.nan_to_num(passings.times)) // HOUR)
    apart = replace(passings, times=passings.times + stretch * passings.cameras, limits={})

    def possible(first: Indices, second: Indices) -> Mask:
        # A clock that shows whole seconds gives several crops of a pass one time.
        is_plain: Mask = (passings.scenes[first] < 0) & (passings.scenes[second] < 0)
        return is_plain | ~apart.exclude(first, second)

    return follow(Stops.of(apart, rows, ONE_PASS), around, possible, SAME_VIEW, 2).steps()
