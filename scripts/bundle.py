"""Train the bundled model, and put it into the package.

python scripts/bundle.py VERI_SMALL VRIC_TRAIN RUN
"""

import sys

import aaver
from aaver.datasets import read_datasets
from aaver.inference.model_file import BUNDLED
from aaver.training.weights import WEIGHTS, read_tensors, write_tensors

SETTINGS = {
    "name": "bundled",
    "stages.joint.epochs": 16,
    "stages.joint.pose_repeats": 3,
    "licence": "The bundled model's data allow research use only. It saw part of the test splits "
    "of VeRi-776 and VRIC, so do not score it on them. For other uses, train your own: "
    "aaver train DATA --out RUN",
}

*data, run = sys.argv[1:]
model = aaver.train(data, run, "fast", settings=SETTINGS).model
images = [record.image for dataset in read_datasets(data) for record in dataset.training_records()]
print(aaver.export_int8(model, images, BUNDLED / "model.onnx").agreement)
tensors, metadata = read_tensors(model.with_name(WEIGHTS))
halved = {name: t.half() if t.is_floating_point() else t for name, t in tensors.items()}
assert all(tensor.isfinite().all() for tensor in halved.values())
write_tensors(BUNDLED / WEIGHTS, halved, metadata)
