"""Train the bundled model, and put it into the package.

python scripts/bundle.py VERI_SMALL VRIC_TRAIN RUN
"""

import sys
from pathlib import Path

import aaver
from aaver.datasets import read_datasets
from aaver.datasets.drawn import write_drawn
from aaver.inference.model_file import BUNDLED
from aaver.training.weights import WEIGHTS, read_tensors, write_tensors

# Small images train faster, so only the second part runs at the recipe's size.
FIRST = {
    "network.size": 160,
    "augment.decoys": 0,
    "stages.joint.epochs": 16,
    "stages.joint.pose_repeats": 3,
}
SECOND = {
    "name": "bundled",
    "seed": 1,
    "stages.joint.epochs": 8,
    "stages.joint.learning_rate": 1e-3,
    "stages.joint.pose_repeats": 3,
    "licence": "The bundled model's data allow research use only. It saw part of the test splits "
    "of VeRi-776 and VRIC, so do not score it on them. For other uses, train your own: "
    "aaver train DATA --out RUN",
}

*data, run = map(Path, sys.argv[1:])
if not (run / "first" / WEIGHTS).exists():
    aaver.train(data, run / "first", "fast", settings=FIRST)
# A few drawings, so that it reads the demo's. Their seed is not the demo's or a test's.
drawn = write_drawn(run / "drawn", vehicles=60, cameras=4, views=1, seed=1000)
model = aaver.train(
    [*data, drawn], run / "second", "fast", settings=SECOND, start_from=run / "first"
).model
images = [record.image for dataset in read_datasets(data) for record in dataset.training_records()]
print(aaver.export_int8(model, images, BUNDLED / "model.onnx").agreement)
tensors, metadata = read_tensors(model.with_name(WEIGHTS))
halved = {name: t.half() if t.is_floating_point() else t for name, t in tensors.items()}
assert all(tensor.isfinite().all() for tensor in halved.values())
write_tensors(BUNDLED / WEIGHTS, halved, metadata)
