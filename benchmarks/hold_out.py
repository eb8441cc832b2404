"""Split a VeRi training set anew, to choose settings without touching its test split.

    python benchmarks/hold_out.py VERI OUT

Every third training vehicle becomes the test set of OUT, and all its images are queries.
"""

import shutil
import sys
from pathlib import Path

from aaver import read_dataset

source, out = map(Path, sys.argv[1:])
records = read_dataset(source).split("train")
held_out = set(sorted({record.vehicle for record in records})[1::3])
for record in records:
    for part in ("test", "query") if record.vehicle in held_out else ("train",):
        (out / f"image_{part}").mkdir(parents=True, exist_ok=True)
        shutil.copy(record.path, out / f"image_{part}")
shutil.copy(source / "keypoint_train.txt", out)
