"""Which images each step takes. It depends on the seed and the step alone, so a run can resume."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from aaver.training.recipe import Stage

Rows = NDArray[np.int64]


class Sampler:
    """Cuts shuffled epochs of `rows` into full batches, each shared out among the processes."""

    def __init__(
        self, rows: Rows, vehicles: Rows, stage: Stage, seed: Sequence[int], processes: int = 1
    ) -> None:
        self.rows = rows
        self.vehicles = vehicles[rows]
        self.per_vehicle = stage.per_vehicle
        self.seed = seed
        self.processes = processes
        # Batch norm needs two images in each process.
        self.batch = max(min(stage.batch, len(rows)), 2 * processes)
        self.steps_per_epoch = math.ceil(len(rows) / self.batch)

    def batches(self, steps: range, process: int = 0) -> Iterator[list[int]]:
        current, batches = None, np.empty(0)
        for step in steps:
            epoch, position = divmod(step, self.steps_per_epoch)
            if epoch != current:
                # The last batch fills up from the epoch's start.
                shape = (self.steps_per_epoch, self.batch)
                current, batches = epoch, np.resize(self._shuffled(epoch), shape)
            yield np.array_split(batches[position], self.processes)[process].tolist()

    def _shuffled(self, epoch: int) -> Rows:
        """Return every row once, in runs of up to `per_vehicle` images of one vehicle."""
        random = np.random.default_rng([*self.seed, epoch])
        order = np.lexsort((random.random(len(self.rows)), self.vehicles))
        vehicles = self.vehicles[order]
        place = np.arange(len(order)) - np.searchsorted(vehicles, vehicles)
        run = np.cumsum(place % self.per_vehicle == 0) - 1
        return self.rows[order[np.argsort(random.permutation(run[-1] + 1)[run], kind="stable")]]
