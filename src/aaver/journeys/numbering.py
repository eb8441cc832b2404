"""Vehicles' numbers, which outlast a new linking."""

import numpy as np

from aaver.retrieval.distances import Indices

NO_NUMBER = 0


def numbers_of(ids: Indices, heads: Indices, before: Indices) -> Indices:
    """Return each sighting's vehicle number. `heads` tell the vehicles, in rows of the `ids`.

    A new vehicle takes the number of its first sighting. A number from `before` stays with the
    sighting that it came from or, if that is gone, with the first that had it. A vehicle that gets
    several keeps the lowest.
    """
    rows = np.flatnonzero(before != NO_NUMBER)
    rows = rows[np.argsort(ids[rows] != before[rows], kind="stable")]
    keepers = rows[np.unique(before[rows], return_index=True)[1]]
    kept, fresh = np.full((2, len(ids)), np.iinfo(np.intp).max)
    np.minimum.at(kept, heads[keepers], before[keepers])
    np.minimum.at(fresh, heads, ids)
    return np.where(kept <= ids.max(initial=0) + before.max(initial=0), kept, fresh)[heads]
