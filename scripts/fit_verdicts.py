"""Fit `DEFAULT_WEIGHTS`, and show what each choice of `SAME_FROM` would give.

    python benchmarks/hold_out.py VERI_SMALL HOLDOUT
    aaver train HOLDOUT --out RUN --set stages.joint.epochs=10
    python scripts/fit_verdicts.py HOLDOUT VRIC_TRAIN RUN

These serve a model that has no weights of its own, such as one that a user has trained.
The held-out vehicles are too few to have many look-alikes. VRIC and new drawings bring those.
"""

import sys
import tempfile

import numpy as np

import aaver
from aaver.datasets.drawn import write_drawn
from aaver.evaluation.calibrating import Searches, fit_weights, mock_searches
from aaver.images import read_image
from aaver.pose import ORIENTATIONS
from aaver.retrieval.calibration import to_probability


def searches(model, records):
    return mock_searches(model.embed([r.image for r in records]), records, model.card)


def facing(record, end):
    return record.orientation is not None and ORIENTATIONS[record.orientation].endswith(end)


holdout, vric, run = sys.argv[1:]
stand_in, held = aaver.Embedder(run), aaver.read_dataset(holdout).split("gallery")
sharp = [r for r in aaver.read_dataset(vric).records if min(read_image(r.image).size) >= 48]
with tempfile.TemporaryDirectory() as folder:
    drawn = aaver.read_dataset(write_drawn(folder, vehicles=150, cameras=4, views=1, seed=2000))
    sites = {
        "held out": searches(stand_in, held),
        "held out, fronts": searches(stand_in, [r for r in held if facing(r, "front")]),
        "held out, rears": searches(stand_in, [r for r in held if facing(r, "rear")]),
        "VRIC": searches(stand_in, sharp),
        "drawn": searches(aaver.Embedder(), drawn.split("train")),
    }
pooled = Searches(*map(np.concatenate, zip(*sites.values(), strict=True)))
weights = fit_weights(pooled, pull=0).round(2)
print(f"weights {weights.tolist()}")
for least in (0.8, 0.85, 0.9):
    for name, site in sites.items():
        best = site.is_best > 0
        same = site.right[best & (to_probability(site.clues @ weights) >= least)]
        recall = 2 * same.sum() / best.sum()  # half of the queries have a match
        print(f"from {least}, {name}: precision {same.mean():.3f}, recall {recall:.3f}")
