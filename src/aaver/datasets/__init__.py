"""Readers that turn a public data set, a label file, a folder or an image into records."""

from collections.abc import Callable, Iterable
from os import PathLike as OsPath
from pathlib import Path

from aaver.console import note
from aaver.datasets import cityflow, compcars, labels, vehicleid, veri, veri_wild, vric
from aaver.datasets.folder import read_folder
from aaver.datasets.records import Dataset, Record
from aaver.errors import AaverError
from aaver.files import PathLike

__all__ = ["Dataset", "Record", "read_dataset", "read_datasets", "read_images"]

# VeRi comes before CityFlow, whose folders have the same names.
PUBLIC_SETS = (veri, cityflow, vehicleid, veri_wild, vric, compcars)
SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}


def read_dataset(source: PathLike, report: Callable[[str], None] = note) -> Dataset:
    """Read whatever `source` is, and `report` what is passed over. No image is opened."""
    path = Path(source)
    if not path.exists():
        raise AaverError(f"{path}: no such file or folder")
    if path.suffix.lower() in SPREADSHEETS:
        raise AaverError(f"{path}: save the sheet as CSV, and give that file")
    if path.is_dir():
        read = next((layout.read for layout in PUBLIC_SETS if layout.recognises(path)), read_folder)
        dataset: Dataset = read(path)
    elif path.suffix.lower() in labels.SUFFIXES:
        dataset = labels.read_labels(path)
    else:
        dataset = Dataset(path, "image", [Record(path)])
    if not dataset.records:
        raise AaverError(f"{path}: holds no images")
    for text in dataset.notes:
        report(text)
    return dataset


def read_datasets(sources: PathLike | Iterable[PathLike]) -> list[Dataset]:
    several = [sources] if isinstance(sources, str | OsPath) else sources
    return [read_dataset(source) for source in several]


def read_images(sources: PathLike | Iterable[PathLike]) -> list[Record]:
    """Return one record for each file, though it be listed in several splits or sources."""
    records = (record for dataset in read_datasets(sources) for record in dataset.records)
    return list({record.path: record for record in records}.values())
