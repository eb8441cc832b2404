"""What every stage of training has in common."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import nn

from aaver.training.data import TrainingData
from aaver.training.recipe import Stage
from aaver.training.sampler import Rows

Mask = NDArray[np.bool_]


class Objective(nn.Module):
    """A network with a stage's losses: a batch in, named losses out, whose sum is minimised.

    Only `body` and `heads` learn, the heads at the stage's `head_rate`. The rest is frozen, and so
    are the parts of the body that `frozen` lists.
    """

    body: list[nn.Module]
    heads: list[nn.Module]
    frozen: Sequence[nn.Module] = ()
    uses_pixels = True

    @classmethod
    def rows(cls, data: TrainingData, stage: Stage) -> Rows:
        """Return the rows of one epoch."""
        repeats = np.where(data.pose_is_given, stage.pose_repeats, 1) * cls.takes(data)
        return np.repeat(np.arange(len(data)), repeats)

    @staticmethod
    def takes(data: TrainingData) -> Mask:
        return np.ones(len(data), bool)

    def finish(self) -> None:
        """Called after the stage's last step."""
