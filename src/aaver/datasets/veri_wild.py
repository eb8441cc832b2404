"""VERI-Wild (Lou et al.), whose lists come in two styles."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from aaver.datasets.lists import read_rows, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record
from aaver.datasets.table import Names, Table
from aaver.errors import AaverError

LAYOUT = "VERI-Wild"
SIZES = {"small": 3000, "medium": 5000, "large": 10000}
INFO = "train_test_split/vehicle_info.txt"


def recognises(root: Path) -> bool:
    lists = root / "train_test_split"
    return (root / INFO).exists() or any(any(lists.glob(f"test_{n}*")) for n in SIZES.values())


def read(root: Path) -> Dataset:
    folder = root / "train_test_split"
    style = "_id" if any(folder.glob("test_*_id*.txt")) else ""
    renumbered = (folder / "train_list_start0.txt").exists()
    names = {"train": "train_list_start0.txt" if renumbered else "train_list.txt"}
    for size, count in SIZES.items():
        names[f"query-{size}"] = f"test_{count}{style}_query.txt"
        names[f"gallery-{size}"] = f"test_{count}{style}.txt"
    require(root, LAYOUT, "images", *(f"{folder.name}/{name}" for name in names.values()))
    cameras = cache(partial(_read_cameras, root))  # only one style needs them
    records = [
        _record(root, split, words, cameras)
        for split, name in names.items()
        for _, words in read_rows(folder / name, 1, 3)
    ]
    protocols = tuple(f"veri-wild-{size}" for size in SIZES)
    return Dataset(root, LAYOUT, records, protocols, RESEARCH_ONLY)


def _record(
    root: Path, split: str, words: list[str], cameras: Callable[[], dict[str, str]]
) -> Record:
    image = words[0].removesuffix(".jpg")
    camera = words[2] if len(words) == 3 else cameras().get(image)
    if camera is None:
        raise AaverError(f"{root / INFO}: no camera for {image}")
    # The folder names the vehicle: a row's label is numbered anew in each list.
    return Record(root / f"images/{image}.jpg", image.partition("/")[0], camera, split=split)


def _read_cameras(root: Path) -> dict[str, str]:
    require(root, LAYOUT, INFO)
    rows = Table(root / INFO, {"image": Names(("idimage",)), "camera": Names(("cameraid",))})
    return {row["image"]: row["camera"] for _, row in rows if len(row) == 2}
