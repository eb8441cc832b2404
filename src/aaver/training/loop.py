"""The one training loop, which every stage of every recipe runs through."""

import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from aaver.errors import AaverError
from aaver.parallel import ordered_map
from aaver.training.augment import augment
from aaver.training.build import Net
from aaver.training.changes import Changes
from aaver.training.data import Batch, TrainingData
from aaver.training.machine import autocast
from aaver.training.objective import Objective
from aaver.training.recipe import Recipe, Stage
from aaver.training.sampler import Sampler


def rate_factor(step: int, steps: int, warmup: float) -> float:
    """A linear rise over the first `warmup` of the steps, under a cosine that falls to zero."""
    return min(1, (step + 1) / (warmup * steps + 1)) * (1 + math.cos(math.pi * step / steps)) / 2


class Loop:
    """Trains one stage. All randomness is drawn from the seed, the stage and the step."""

    def __init__(
        self,
        name: str,
        network: Net,
        recipe: Recipe,
        data: TrainingData,
        accelerator: Accelerator,
        changes: Changes | None = None,
    ) -> None:
        self.name, self.recipe, self.data, self.accelerator = name, recipe, data, accelerator
        self.stage = recipe.stages[name]
        self.seed = (recipe.seed, zlib.crc32(name.encode()))
        _seed(*self.seed)
        self.objective = (changes or Changes()).objective(name)(network, recipe, data)
        self.objective.to(accelerator.device).to(memory_format=torch.channels_last)
        self.optimizer = _optimizer(self.objective, self.stage)
        self.sampler = Sampler(
            self.objective.rows(data, self.stage),
            data.vehicles.numpy(),
            self.stage,
            self.seed,
            accelerator.num_processes,
        )

    def run(self, steps: range) -> Iterator[tuple[int, dict[str, float]]]:
        """Take the steps, the last of which ends the schedule. Yield the count done, and losses."""
        model = self.accelerator.prepare(self.objective)
        process = self.accelerator.process_index
        for step, batch in zip(
            steps, self._load(self.sampler.batches(steps, process)), strict=True
        ):
            _seed(*self.seed, step, process)
            batch = Batch(*(tensor.to(self.accelerator.device) for tensor in batch))
            if self.objective.uses_pixels:
                batch = augment(batch, self.recipe.augment)
            losses = self._backward(model, batch)
            norm = torch.nn.utils.get_total_norm(
                [p.grad for p in self.objective.parameters() if p.grad is not None]
            )
            if not (math.isfinite(sum(losses.values())) and norm.isfinite()):
                raise AaverError(
                    f"the loss is not a number at step {step + 1} of stage {self.name!r}; the last "
                    f"checkpoint is kept. Start a new run with a lower "
                    f"stages.{self.name}.learning_rate"
                )
            for group in self.optimizer.param_groups:
                group["lr"] = group["peak"] * rate_factor(step, steps.stop, self.stage.warmup)
            self.optimizer.step()
            self.optimizer.zero_grad()
            yield step + 1, losses
        self.objective.finish()
        self.accelerator.free_memory()

    def state(self) -> dict[str, Tensor]:
        """Return all that changes in training, flat, as safetensors stores it."""
        moments = {
            f"optimizer.{index}.{key}": value
            for index, values in self.optimizer.state_dict()["state"].items()
            for key, value in values.items()
        }
        return self.objective.state_dict() | moments

    def restore(self, state: dict[str, Tensor]) -> None:
        self.objective.load_state_dict({key: state[key] for key in self.objective.state_dict()})
        parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        saved = self.optimizer.state_dict()
        for name, value in state.items():
            if name.startswith("optimizer."):
                _, index, key = name.split(".")
                # The fused optimiser needs each moment laid out in memory like its parameter.
                if key != "step":
                    value = torch.empty_like(parameters[int(index)]).copy_(value)
                saved["state"].setdefault(int(index), {})[key] = value
        self.optimizer.load_state_dict(saved)

    def _load(self, batches: Iterator[list[int]]) -> Iterable[Batch]:
        if not self.objective.uses_pixels:
            return map(self.data.labels, batches)
        # Threads, since spawned processes would run the caller's script again.
        return (map if self.data.in_memory else ordered_map)(self.data.__getitem__, batches)

    def _backward(self, model: torch.nn.Module, batch: Batch) -> dict[str, float]:
        """Add up the gradients of a batch, `chunk` images at a time."""
        device, size = self.accelerator.device, len(batch.pixels)
        count = math.ceil(size / self.stage.chunk)
        totals: Tensor | float = 0.0
        for index in range(count):
            chunk = Batch(*(tensor.tensor_split(count)[index] for tensor in batch))
            with nullcontext() if index == count - 1 else self.accelerator.no_sync(model):
                with autocast(self.recipe.precision, device):
                    losses = model(chunk)
                values = torch.stack(list(losses.values())) * len(chunk.pixels) / size
                self.accelerator.backward(values.sum())
            totals += values.detach()
        # Every process sees the same figures, so all stop together on a NaN.
        return dict(zip(losses, self.accelerator.reduce(totals, "mean").tolist(), strict=True))


def _seed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


def _optimizer(objective: Objective, stage: Stage) -> torch.optim.AdamW:
    """Freeze what the stage does not train, and return the optimiser of the rest."""
    objective.eval().requires_grad_(False)
    groups = []
    for modules, factor in ((objective.body, 1), (objective.heads, stage.head_rate)):
        trained = torch.nn.ModuleList(modules).train().requires_grad_(True)
        peak = stage.learning_rate * factor
        matrices = [p for p in trained.parameters() if p.ndim > 1]
        scales = [p for p in trained.parameters() if p.ndim <= 1]
        groups += [
            {"params": matrices, "peak": peak, "weight_decay": stage.weight_decay},
            {"params": scales, "peak": peak, "weight_decay": 0},
        ]
    torch.nn.ModuleList(objective.frozen).eval().requires_grad_(False)
    return torch.optim.AdamW(groups, fused=True)
