"""How many steps each stage takes: by its epochs, or scaled to a budget of time."""

import copy
import math
import statistics
import time
from itertools import pairwise

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from aaver.training.build import Net
from aaver.training.changes import Changes
from aaver.training.data import TrainingData
from aaver.training.loop import Loop
from aaver.training.recipe import Recipe

TIMED_STEPS = 6
# Left for the export, unless that would take more than a quarter of the budget.
RESERVED_SECONDS = 45


def plan_steps(
    network: Net,
    recipe: Recipe,
    data: TrainingData,
    accelerator: Accelerator,
    changes: Changes,
    deadline: float | None,
) -> dict[str, int]:
    """Return the steps of each stage that has work, in order. `deadline` is a monotonic time."""
    steps, seconds = {}, 0.0
    for name in recipe.STAGES:
        if recipe.has_stage(name) and changes.objective(name).takes(data).any():
            loop = Loop(name, copy.deepcopy(network), recipe, data, accelerator, changes)
            steps[name] = math.ceil(loop.stage.epochs * loop.sampler.steps_per_epoch)
            if deadline is not None:
                seconds += steps[name] * _seconds_per_step(loop)
    if deadline is not None and steps:
        left = deadline - time.monotonic()
        scale = (left - min(RESERVED_SECONDS, left / 4)) / seconds
        steps = {name: max(1, round(count * scale)) for name, count in steps.items()}
    agreed: dict[str, int] = broadcast_object_list([steps])[0]
    return agreed


def _seconds_per_step(loop: Loop) -> float:
    # Timing starts after the first step, which also sets the kernels up.
    ends = [time.monotonic() for _ in loop.run(range(TIMED_STEPS + 1))]
    return statistics.median(after - before for before, after in pairwise(ends))
