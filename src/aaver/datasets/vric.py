"""VRIC (Kanacı et al.): small, blurred images, with one match for each probe."""

from pathlib import Path

from aaver.datasets.lists import read_rows, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record

LAYOUT = "VRIC"
SPLIT_OF_PART = {"train": "train", "probe": "query", "gallery": "gallery"}


def recognises(root: Path) -> bool:
    if any((root / f"vric_{part}.txt").exists() for part in SPLIT_OF_PART):
        return True
    return (root / "probe_images").is_dir() and not (root / "labels.csv").exists()


def read(root: Path) -> Dataset:
    require(root, LAYOUT, *(n for p in SPLIT_OF_PART for n in (f"{p}_images", f"vric_{p}.txt")))
    records = [
        Record(root / f"{part}_images" / name, vehicle, camera, split=split)
        for part, split in SPLIT_OF_PART.items()
        for _, (name, vehicle, camera) in read_rows(root / f"vric_{part}.txt", 3)
    ]
    return Dataset(root, LAYOUT, records, ("vric",), RESEARCH_ONLY)
