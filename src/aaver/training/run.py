"""The RUN folder: its recipe, its plan, its log and its checkpoint."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import tomli_w
from torch import Tensor

from aaver.errors import AaverError
from aaver.files import replacing
from aaver.inference.shipped import WEIGHTS
from aaver.training.recipe import Recipe, flatten, load_recipe
from aaver.training.weights import read_tensors, write_tensors

LOG_HEADER = "stage,step,loss,value\n"


@dataclass(frozen=True)
class Inputs:
    """What a run depends on, apart from its recipe."""

    images: int
    vehicles: int
    data: str
    origin: str | None
    minutes: float | None
    changes: list[str] | None
    teacher: str | None = None


@dataclass(frozen=True)
class Checkpoint:
    stage: str
    step: int
    tensors: dict[str, Tensor]
    log_bytes: int


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.recipe_file = folder / "recipe.toml"
        self.plan_file = folder / "plan.json"
        self.log_file = folder / "log.csv"
        self.checkpoint_file = folder / "checkpoint.safetensors"
        self.weights_file = folder / WEIGHTS
        self.model_file = folder / "model.onnx"

    def scratch_file(self, kind: str, inputs: Inputs) -> Path:
        """Return where to keep what is worked out from these inputs until the run ends."""
        key = hashlib.sha256(repr((inputs.data, inputs.origin, inputs.teacher)).encode())
        return self.folder / f"scratch-{kind}-{key.hexdigest()[:12]}.bin"

    def remove_scratch(self) -> None:
        for path in self.folder.glob("scratch-*.bin"):
            with suppress(PermissionError):  # Windows keeps a file while it is mapped
                path.unlink()

    def saved_recipe(self) -> Path | None:
        return self.recipe_file if self.plan_file.exists() else None

    def begin(self, recipe: Recipe, inputs: Inputs, steps: dict[str, int]) -> None:
        text = tomli_w.dumps(recipe.model_dump())
        if self.recipe_file.exists() and self.recipe_file.read_bytes() != text.encode():
            raise AaverError(f"{self.recipe_file} would be overwritten; move it out of the run")
        with replacing(self.recipe_file) as partial:
            partial.write_bytes(text.encode())
        # Written last: a folder with a plan is a run.
        with replacing(self.plan_file) as partial:
            partial.write_text(json.dumps({"inputs": asdict(inputs), "steps": steps}, indent=2))

    def saved_steps(self, recipe: Recipe, inputs: Inputs) -> dict[str, int] | None:
        """Return the steps of the run to go on with, or None if the folder is free."""
        if not self.plan_file.exists():
            for path in (self.model_file, self.weights_file, self.checkpoint_file, self.log_file):
                if path.exists():
                    raise AaverError(f"{path} belongs to no run here; choose another --out")
            return None
        try:
            plan = json.loads(self.plan_file.read_text())
            steps: dict[str, int] = plan["steps"]
            before = dict(flatten(load_recipe(self.recipe_file).model_dump())) | plan["inputs"]
        except (ValueError, KeyError, TypeError) as error:
            raise AaverError(f"{self.plan_file}: damaged ({error!r})") from error
        now = dict(flatten(recipe.model_dump())) | asdict(inputs)
        changes = [
            f"{key} was {before.get(key)!r}, is now {value!r}"
            for key, value in now.items()
            if before.get(key) != value
        ]
        if changes:
            raise AaverError(
                f"{self.folder} holds another run ({'; '.join(changes[:3])}); choose another --out"
            )
        return steps

    def read_checkpoint(self) -> Checkpoint | None:
        if not self.checkpoint_file.exists():
            return None
        tensors, at = read_tensors(self.checkpoint_file)
        return Checkpoint(at["stage"], int(at["step"]), tensors, int(at["log_bytes"]))

    def write_checkpoint(self, stage: str, step: int, tensors: dict[str, Tensor]) -> None:
        at = {"stage": stage, "step": str(step), "log_bytes": str(self.log_file.stat().st_size)}
        write_tensors(self.checkpoint_file, tensors, at)

    def rewind_log(self, checkpoint: Checkpoint | None) -> None:
        """Drop the rows of the steps that are about to be taken again."""
        if checkpoint and self.log_file.exists():
            os.truncate(self.log_file, min(checkpoint.log_bytes, self.log_file.stat().st_size))
        else:
            self.log_file.write_text(LOG_HEADER)

    def log(self, stage: str, step: int, losses: dict[str, float]) -> None:
        with self.log_file.open("a") as file:
            file.writelines(
                f"{stage},{step},{name},{value:.5g}\n" for name, value in losses.items()
            )
