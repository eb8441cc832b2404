"""Make the three models, and put them into the package. After a stop, the same command goes on.

python scripts/bundle.py DATA RUNS

DATA holds veri-small, veri-train, vric-train and cars.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from fit_verdicts import by_end, fitted
from label_data import write_labels
from make_open import make_open

import aaver
from aaver.datasets import read_datasets
from aaver.datasets.drawn import write_drawn
from aaver.inference.assembly import assemble
from aaver.inference.graph import load_graph, save_model, with_card
from aaver.inference.shipped import BUNDLED, MODEL, WEIGHTS
from aaver.retrieval.centring import SITE_SAMPLE, spread_of
from aaver.training.memory import reuse_freed_memory
from aaver.training.weights import Origin, write_tensors

LICENCE = (
    "This model's data allow research use only. It saw VeRi-776's training split and part of the "
    "test splits of VeRi-776 and VRIC, so do not score it on them. "
    "For other uses, take --model open"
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
    """A few drawings, so that the models read the demo's. No test has this seed."""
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


def judged(model, runs):
    """Return the spread and the verdicts' weights, from vehicles that it was not trained on."""
    records = aaver.read_dataset(runs / "labels/veri-train-held-out.csv").training_records()
    described = model.describe([record.image for record in records], progress=True)
    spread = spread_of(np.random.default_rng(0).permutation(described.embedding)[:SITE_SAMPLE])
    sites = by_end(replace(model.card, spread=spread), described, records)
    return {"spread": spread, "verdict_weights": fitted(sites).tolist()}


def pack_bundled(data, runs):
    images = [r.image for each in read_datasets(sets(data, runs)) for r in each.training_records()]
    model = aaver.Embedder(aaver.export_int8(runs / "full", images).model)
    card = replace(model.card, **judged(model, runs))
    save_model(load_graph(model.file.path), card, BUNDLED / MODEL)
    full = Origin.open(runs / "full")
    tensors = {name: t for name, t in full.tensors.items() if not name.startswith("deep_head.")}
    write_halved(BUNDLED / WEIGHTS, tensors, full.card)


def pack_strong(runs):
    tuned = Origin.open(runs / "tuned")
    recipe = tuned.recipe({"network.partner": "bundled", "network.partner_share": PARTNER_SHARE})
    # The first model lent only its pose, which `bundled` now gives, and `bundled` saw all the data.
    card = replace(
        aaver.Embedder().card, name="strong", width=tuned.card.width, height=tuned.card.height
    )
    card = replace(card, recipe=recipe.model_dump(), agreement=tuned.card.agreement)
    arrays = {name: tensor.numpy() for name, tensor in tuned.tensors.items()}
    model = with_card(assemble(arrays, card.recipe["network"]), card).SerializeToString()
    card = replace(card, **judged(aaver.Embedder(model), runs))
    write_halved(BUNDLED / "strong.safetensors", tuned.tensors, card)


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
    pack_bundled(data, runs)
    pack_strong(runs)
