"""VehicleID (Liu et al.): no cameras, and three test lists from which galleries are drawn."""

from pathlib import Path

from aaver.datasets.lists import read_rows, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record

LAYOUT = "VehicleID"
SIZES = (800, 1600, 2400)
TEST_LISTS = {f"test-{size}": f"train_test_split/test_list_{size}.txt" for size in SIZES}
LISTS = {"train": "train_test_split/train_list.txt", **TEST_LISTS}


def recognises(root: Path) -> bool:
    return any((root / name).exists() for name in (*TEST_LISTS.values(), "attribute/img2vid.txt"))


def read(root: Path) -> Dataset:
    require(root, LAYOUT, "image", *LISTS.values())
    records = [
        Record(root / f"image/{stem}.jpg", vehicle, split=split)
        for split, name in LISTS.items()
        for _, (stem, vehicle) in read_rows(root / name, 2)
    ]
    protocols = tuple(f"vehicleid-{size}" for size in SIZES)
    return Dataset(root, LAYOUT, records, protocols, RESEARCH_ONLY)
