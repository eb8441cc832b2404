"""`aaver.train`: from data sets and a recipe to a model file."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from filelock import FileLock, Timeout

from aaver.attributes import ATTRIBUTES
from aaver.console import progress_bar, stderr
from aaver.datasets import Dataset, read_datasets
from aaver.errors import AaverError, ImageError, UsageError
from aaver.files import PathLike
from aaver.inference.model_file import ModelFile
from aaver.networks.fast import FastNet
from aaver.networks.siglip import SiglipNet
from aaver.training.build import build_network
from aaver.training.changes import Changes
from aaver.training.data import TrainingData
from aaver.training.finishing import describe, finish
from aaver.training.fitting import label_by_itself
from aaver.training.loop import Loop
from aaver.training.recipe import Recipe, load_recipe
from aaver.training.run import Checkpoint, Inputs, Run
from aaver.training.schedule import plan_steps
from aaver.training.teaching import learn_from
from aaver.training.tuning import run_frozen_blocks
from aaver.training.weights import Origin

DEFAULT_RECIPE = "fast"
CHECKPOINT_SECONDS = 60
# A schedule made for ImageNet weights would wipe out what a trained fast model knows.
FINE_TUNING: dict[str, dict[str, object]] = {
    "fast": {
        "name": "fine-tuned",
        "stages.joint.epochs": 15,
        "stages.joint.learning_rate": 4e-4,
        "stages.joint.pose_repeats": 1,
        "network.frozen_norms": True,  # one site's statistics would move the key-points
    },
    "siglip": {"name": "fine-tuned", "stages.tune.epochs": 10},
}


@dataclass(frozen=True)
class Trained:
    model: Path
    steps: dict[str, int]
    failed: list[ImageError]


def train(
    data: PathLike | Iterable[PathLike],
    out: PathLike,
    recipe: PathLike | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    minutes: float | None = None,
    start_from: PathLike | None = None,
    teacher: PathLike | None = None,
    changes: Changes | None = None,
) -> Trained:
    """Train on one or more data sets, or go on with the run in `out`, and leave `out/model.onnx`.

    `settings` change the recipe by dotted key, such as `{"stages.global.epochs": 5}`. `minutes`
    scales the schedules to that much time. `start_from` names a finished run, whose weights and,
    unless `recipe` is given, whose recipe are taken. A fast model can also learn from a `teacher`,
    which is any model. `changes` put in parts of your own.
    """
    if minutes is not None and not 0 < minutes < float("inf"):
        raise UsageError(f"minutes must be a positive number, not {minutes}")
    deadline = None if minutes is None else time.monotonic() + 60 * minutes
    run, changes = Run(Path(out)), changes or Changes()
    origin = None if start_from is None else Origin.open(start_from)
    if origin and recipe is None:
        config = _fine_tuning(origin, settings or {})
    else:
        config = load_recipe(recipe or run.saved_recipe() or DEFAULT_RECIPE, settings)
    if origin is None and config.network.kind == "siglip":
        origin = Origin.open("open")  # SigLIP as published, with what int8 and the attributes need
    if unknown := changes.objectives.keys() - config.STAGES:
        raise UsageError(
            f"no stage is named {min(unknown)!r}; there are {', '.join(config.STAGES)}"
        )
    if teacher is not None and config.network.kind != "fast":
        raise UsageError(f"only a fast model learns from a teacher, and {config.name!r} is not one")
    datasets = read_datasets(data)
    tutor = None if teacher is None else ModelFile(teacher)
    _require_labels(datasets, config, origin, tutor)

    # The recipe chooses the precision. Under a launcher's fp16, the loss would be scaled for good.
    accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no")
    images = TrainingData(datasets, config.network.size, hold=config.network.kind != "siglip")
    if images.failed and accelerator.is_main_process:
        stderr.print(f"Training without {len(images.failed)} images, such as {images.failed[0]}")
    inputs = Inputs(
        len(images),
        images.vehicle_count,
        images.fingerprint(),
        origin.digest if origin else None,
        minutes,
        changes.names or None,
        tutor.digest if tutor else None,
    )
    with (
        _locked(run, accelerator),
        torch.random.fork_rng([accelerator.device] * (accelerator.device.type == "cuda")),
    ):
        steps = run.saved_steps(config, inputs)
        if steps is not None and run.model_file.exists():
            return Trained(run.model_file, steps, images.failed)
        checkpoint = run.read_checkpoint()
        torch.manual_seed(config.seed)
        if origin:
            network = origin.network(config)
        else:
            network = build_network(config.network, download=not checkpoint)
        if changes.network:
            changes.network(network)
        with accelerator.main_process_first():  # the others find its work on disk
            if tutor:
                learn_from(tutor, images, run.scratch_file("lessons", inputs))
            if isinstance(network, SiglipNet):
                run_frozen_blocks(network, images, run.scratch_file("tokens", inputs))
        if isinstance(network, FastNet):
            label_by_itself(network.to(accelerator.device), images)
        accelerator.wait_for_everyone()  # all have looked at the folder before one writes to it
        if steps is None:
            steps = plan_steps(network, config, images, accelerator, changes, deadline)
            if accelerator.is_main_process:
                run.begin(config, inputs, steps)
        loop = partial(
            Loop,
            network=network,
            recipe=config,
            data=images,
            accelerator=accelerator,
            changes=changes,
        )
        _train_stages(loop, run, steps, checkpoint, accelerator.is_main_process)
        if accelerator.is_main_process:
            card = describe(config, images, origin, tutor, steps, changes)
            finish(network, config, card, images, run)
        accelerator.wait_for_everyone()
    return Trained(run.model_file, steps, images.failed)


def _fine_tuning(origin: Origin, settings: Mapping[str, object]) -> Recipe:
    own = origin.recipe()
    gentle = {**FINE_TUNING.get(own.network.kind, {}), **settings}
    is_untuned = own.network.kind == "siglip" and not own.has_stage("tune")  # as `open` is
    return load_recipe("siglip", gentle) if is_untuned else origin.recipe(gentle)


def _require_labels(
    datasets: list[Dataset], recipe: Recipe, origin: Origin | None, teacher: ModelFile | None
) -> None:
    """Each thing that the network tells must come from the data, the origin or the teacher."""
    if recipe.network.kind == "siglip":
        return
    records = [record for data in datasets for record in data.training_records()]
    taught = teacher.outputs if teacher else []
    for name, values in ATTRIBUTES.items() if getattr(recipe.network, "attributes", False) else ():
        is_inherited = origin and f"attributes.to_{name}.weight" in origin.tensors
        is_labelled = any(record.attributes.get(name) in values for record in records)
        if not (is_inherited or is_labelled or name in taught):
            raise AaverError(
                f"{datasets[0].source}: no '{name}' labels, which network.attributes needs. "
                "Add that column, or --teacher strong"
            )
    if not (origin or "keypoints" in taught or any(r.orientation is not None for r in records)):
        raise AaverError(
            f"{datasets[0].source}: no key-point labels, which the recipe {recipe.name!r} needs. "
            "Put keypoint_train.txt beside VeRi's image_train folder, or take the pose from a "
            "trained model with --from bundled or --from RUN"
        )


@contextmanager
def _locked(run: Run, accelerator: Accelerator) -> Iterator[None]:
    lock = FileLock(run.folder / ".lock", timeout=0)
    try:
        if accelerator.is_main_process:
            run.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise AaverError(f"{run.folder}: another command is training there now") from None
    try:
        yield
    finally:
        lock.release()


def _train_stages(
    make_loop: Callable[[str], Loop],
    run: Run,
    steps: dict[str, int],
    checkpoint: Checkpoint | None,
    writes: bool,
) -> None:
    if writes:
        run.rewind_log(checkpoint)
    names = list(steps)
    for name in names[names.index(checkpoint.stage) if checkpoint else 0 :]:
        loop, start = make_loop(name), 0
        if checkpoint and checkpoint.stage == name:
            loop.restore(checkpoint.tensors)
            start = checkpoint.step
        title = f"Stage {names.index(name) + 1} of {len(names)}, {name}"
        if writes:
            stderr.print(f"{title}: {steps[name] - start} steps to go")
        saved = time.monotonic()
        with progress_bar(writes) as bar:
            task = bar.add_task(title, total=steps[name], completed=start)
            for step, losses in loop.run(range(start, steps[name])):
                if not writes:
                    continue
                run.log(name, step, losses)
                summary = f"{title}, loss {sum(losses.values()):.3g}"
                bar.update(task, completed=step, description=summary)
                if step == steps[name] or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    run.write_checkpoint(name, step, loop.state())
                    saved = time.monotonic()
