"""Steps from one sighting to a later one of the same vehicle, with their probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers

HIGHEST_SUM = 0.9  # the probabilities of several steps are not quite exclusive
_BASE = 2**31  # two rows make one key


class Steps(NamedTuple):
    first: Indices
    second: Indices
    chances: Numbers

    @classmethod
    def joined(cls, *parts: "Steps") -> "Steps":
        nothing = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    @property
    def keys(self) -> Indices:
        return self.first * _BASE + self.second

    def take(self, kept: object) -> "Steps":
        return Steps._make(array[kept] for array in self)  # type: ignore[call-overload]

    def components(self, count: int) -> Indices:
        """Number `count` rows so that those which steps connect have one number."""
        graph = coo_array((np.ones(len(self.first)), self[:2]), (count, count))
        labels: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
        return labels

    def between(self, groups: Indices) -> "Steps":
        """Return the steps from one group to another, with the groups as their ends."""
        moved = Steps(groups[self.first], groups[self.second], self.chances)
        moved = moved.take(moved.first != moved.second)
        keys, places = np.unique(moved.keys, return_inverse=True)
        return Steps(*np.divmod(keys, _BASE), np.bincount(places, moved.chances).clip(max=1))

    def summed(self, groups: Indices) -> "Steps":
        """Return the likeliest step from each group to each other, with the chance of any."""
        best, sums = self._best(groups[self.first], groups[self.second]), self.between(groups)
        return best._replace(chances=np.maximum(best.chances, sums.chances.clip(max=HIGHEST_SUM)))

    def best_between(self, groups: Indices) -> "Steps":
        """Return the likeliest step between each two groups, in either direction."""
        return self._best(*np.sort(groups[np.stack(self[:2])], axis=0))

    def chances_of(self, wanted: "Steps") -> Numbers:
        """Return the highest chance that these give each wanted step, or else its own."""
        best = self._best(self.first, self.second)
        found, chances = np.isin(wanted.keys, best.keys), wanted.chances.copy()
        chances[found] = best.chances[best.keys.searchsorted(wanted.keys[found])]
        return chances

    def agreeing_with(self, taken: "Steps") -> "Steps":
        """Give the `taken` steps their chances, and their rivals no more than what is left."""
        rivals = self.take(~np.isin(self.keys, taken.keys))
        count = 1 + max(np.max(end, initial=0) for end in (*self[:2], *taken[:2]))
        for side in (0, 1):
            left = 1 - np.bincount(taken[side], taken.chances, count)
            asked = np.bincount(rivals[side], rivals.chances, count)
            shares = (left / asked.clip(1e-9)).clip(0, 1)
            rivals = rivals._replace(chances=rivals.chances * shares[rivals[side]])
        return Steps.joined(taken, rivals)

    def _best(self, first: Indices, second: Indices) -> "Steps":
        """Keep the likeliest step for each pair of unequal labels, in the order of those."""
        order = np.argsort(-self.chances, kind="stable")
        order = order[first[order] != second[order]]
        return self.take(order[np.unique((first * _BASE + second)[order], return_index=True)[1]])
