"""Make the three models, and put them into the package. After a stop, the same command goes on.

python scripts/bundle.py DATA RUNS

DATA holds veri-small, veri-train, vric-train and cars.
"""

import sys
from dataclasses import replace
from pathlib import Path

from label_data import write_labels
from make_open import make_open

import aaver
from aaver.datasets import read_datasets
from aaver.datasets.drawn import write_drawn
from aaver.inference.assembly import assemble
from aaver.inference.graph import with_card
from aaver.inference.shipped import BUNDLED, MODEL, WEIGHTS
from aaver.retrieval.calibration import spread_of
from aaver.retrieval.centring import SITE_SAMPLE
from aaver.training.memory import reuse_freed_memory
from aaver.training.weights import Origin, write_tensors

LICENCE = (
    "This model's data allow research use only. It saw VeRi-776's training split and part of the "
    "test splits of VeRi-776 and VRIC, so do not score it on them. For other uses, take --model open"
)
POSED = {"stages.joint.pose_repeats": 3}
# A first fast model, which labels the pose of the other data. Small images train faster.
EARLY = POSED | {"network.size": 160, "augment.decoys": 0, "stages.joint.epochs": 16}
FIRST = POSED | {"seed": 1, "stages.joint.epochs": 8, "stages.joint.learning_rate": 1e-3}
TUNED = {"name": "strong", "stages.tune.epochs": 3, "stages.tune.pose_repeats": 2}
TAUGHT = POSED | {
    "name": "bundled",
    "licence": LICENCE,
    "network.mirror": False,
    "network.frozen_filters": True,
    "network.deep_width": 1024,
    "network.attributes": True,
    "losses.whole": 0.5,
    "losses.local": 0.25,
    "augment.erase": 0.4,
    "stages.joint.batch": 48,
    "stages.joint.head_rate": 2,
}
SMALL = TAUGHT | {"network.size": 128, "stages.joint.epochs": 14}
FULL = TAUGHT | {"seed": 1, "stages.joint.epochs": 4, "stages.joint.learning_rate": 7e-4}
PARTNER_SHARE = 0.3


def sets(data, runs):
    labelled = [runs / f"labels/{name}.csv" for name in ("veri-train", "vric-train", "cars")]
    return [data / "veri-small", *labelled]


def drawn(runs):
    """A few drawings, so that the models read the demo's. Their seed is not the demo's or a test's."""
    return write_drawn(runs / "drawn", vehicles=60, cameras=4, views=1, seed=1000)


def train_first(data, runs):
    both = [data / "veri-small", data / "vric-train"]
    aaver.train(both, runs / "early", "fast", settings=EARLY)
    aaver.train(
        [*both, drawn(runs)], runs / "first", "fast", settings=FIRST, start_from=runs / "early"
    )


def tune(data, runs):
    """The first model lends its pose, and adds nothing to the vector."""
    partner = {"network.partner": str(runs / "first"), "network.partner_share": 0}
    aaver.train(sets(data, runs), runs / "tuned", "siglip", settings=TUNED | partner)


def teach(data, runs, name, settings, origin):
    everything = [*sets(data, runs), drawn(runs)]
    models = {"start_from": runs / origin, "teacher": runs / "tuned"}
    aaver.train(everything, runs / name, "fast", settings=settings, **models)


def write_halved(path, tensors, card):
    halved = {name: t.half() if t.is_floating_point() else t for name, t in tensors.items()}
    assert all(tensor.isfinite().all() for tensor in halved.values())
    write_tensors(path, halved, card.to_metadata())


def pack(data, runs):
    images = [r.image for each in read_datasets(sets(data, runs)) for r in each.training_records()]
    print(aaver.export_int8(runs / "full", images, BUNDLED / MODEL).agreement)
    bundled, tuned = Origin.open(runs / "full"), Origin.open(runs / "tuned")
    write_halved(BUNDLED / WEIGHTS, bundled.tensors, bundled.card)

    recipe = tuned.recipe({"network.partner": "bundled", "network.partner_share": PARTNER_SHARE})
    card = replace(tuned.card.inheriting(bundled.card), recipe=recipe.model_dump())
    arrays = {name: tensor.numpy() for name, tensor in tuned.tensors.items()}
    joined = with_card(assemble(arrays, card.recipe["network"]), card).SerializeToString()
    spread = spread_of(aaver.Embedder(joined).embed(images[:: len(images) // SITE_SAMPLE + 1]))
    write_halved(BUNDLED / "strong.safetensors", tuned.tensors, replace(card, spread=spread))


if __name__ == "__main__":
    data, runs = map(Path, sys.argv[1:])
    reuse_freed_memory()
    if not (runs / "labels").exists():
        make_open(BUNDLED / "open.safetensors")
    write_labels(data, runs / "labels")
    train_first(data, runs)
    tune(data, runs)
    teach(data, runs, "small", SMALL, "first")
    teach(data, runs, "full", FULL, "small")
    pack(data, runs)
