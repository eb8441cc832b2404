"""The shipped models' scores, speed and memory.

    python benchmarks/models.py HELD_OUT.csv DATA... [--model MODEL]...

HELD_OUT.csv is veri-train-held-out.csv from `scripts/label_data.py`, for type and colour.
"""

import argparse
import statistics
import tempfile

import numpy as np

import aaver
from aaver.attributes import ATTRIBUTES
from aaver.inference.shipped import NAMES
from measure import AAVER, run, seconds

TIMED, ROUNDS = 160, 3


def accuracy(model, held_out, sources):
    for source in sources:
        scores = aaver.evaluate(source, model, centre=True)
        wanted = {key: scores[key] for key in ("mAP", "interval", "rank1", "pose") if key in scores}
        print(f"  {source}: {wanted}")
    described = model.describe([record.image for record in held_out]).each()
    for name in ATTRIBUTES:
        pairs = zip(described, held_out, strict=True)
        right = [each.likeliest(name) == record.attributes[name] for each, record in pairs]
        print(f"  {name}: {100 * np.mean(right):.1f} % of {len(right)} are right")


def speeds(models, paths):
    """The models take turns, so that a busy machine slows all of them alike."""
    times = [[seconds(model.embed, paths) for model in models.values()] for _ in range(ROUNDS)]
    for name, own in zip(models, zip(*times, strict=True), strict=True):
        print(f"{name}: {len(paths) / statistics.median(own):.1f} crops a second")


def memory(name, paths):
    with tempfile.TemporaryDirectory() as folder:
        whole = run(*AAVER, "embed", *paths, "--model", name, "--out", f"{folder}/v.npz")
    print(f"{name}: aaver embed of {len(paths)} crops takes {whole}")


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("held_out")
parser.add_argument("sources", nargs="*")
parser.add_argument("--model", action="append")
arguments = parser.parse_args()
held_out = aaver.read_dataset(arguments.held_out).records
models = {name: aaver.Embedder(name) for name in arguments.model or NAMES}
for name, model in models.items():
    print(name)
    accuracy(model, held_out, arguments.sources)
timed = [record.path for record in held_out[:TIMED]]
speeds(models, timed)
for name in models:
    memory(name, timed)
