"""CompCars (Yang et al.), for pre-training. Its classes, make and model, stand in for vehicles."""

from pathlib import Path

from aaver.datasets.folder import find_files
from aaver.datasets.lists import read_rows, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record
from aaver.errors import AaverError

LAYOUT = "CompCars"


def recognises(root: Path) -> bool:
    return any(root.glob("label/[0-9]*/[0-9]*/*/*.txt")) or any(
        root.glob("image/[0-9]*/[0-9]*/[0-9][0-9][0-9][0-9]/*.jpg")
    )


def read(root: Path) -> Dataset:
    require(root, LAYOUT, "image", "label")
    records = [_record(root, path) for path in find_files(root / "image")]
    return Dataset(root, LAYOUT, records, licence=RESEARCH_ONLY)


def _record(root: Path, path: Path) -> Record:
    inside = path.relative_to(root / "image")
    label = Path("label", inside).with_suffix(".txt")
    require(root, LAYOUT, str(label))
    try:
        _viewpoint, _count, (_, box), *_ = read_rows(root / label)
        left, top, right, bottom = map(int, box)
    except ValueError as error:
        raise AaverError(f"{root / label}: not a viewpoint, a count and a box") from error
    # The file counts pixels from 1.
    return Record(
        path, "/".join(inside.parts[:2]), split="train", box=(left - 1, top - 1, right, bottom)
    )
