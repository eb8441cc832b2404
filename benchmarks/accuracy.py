"""The fast model's scores.

python benchmarks/accuracy.py bundled DATA...    the bundled model, in int8 and unquantised, centred
python benchmarks/accuracy.py MINUTES DATA       the fast recipe, trained for so long on DATA
"""

import sys
import tempfile
import time
from pathlib import Path

import torch

import aaver
from aaver.cli.evaluate import print_scores
from aaver.training.export import CHECKED_BATCHES, export_model
from aaver.training.weights import Origin


def unquantised(path):
    origin = Origin.open("bundled")
    shape = (sum(CHECKED_BATCHES), origin.card.height, origin.card.width, 3)
    noise = torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    export_model(origin.network(origin.recipe()), origin.card, noise, path)
    return path


what, *sources = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    if what == "bundled":
        models = ["bundled", unquantised(Path(folder) / "model.onnx")]
    else:
        start = time.monotonic()
        models = [aaver.train(sources, folder, minutes=float(what)).model]
        print(f"Trained in {(time.monotonic() - start) / 60:.1f} minutes")
    for source in sources:
        for model in models:
            scores = aaver.evaluate(source, model, centre=what == "bundled")
            print(f"\n{source}: mAP {scores['mAP']:.2f}")
            print_scores(scores)
