"""Folders of images: flat, or one folder a vehicle."""

import os
from collections.abc import Iterator
from pathlib import Path

from aaver import images
from aaver.datasets.labels import SPLITS, read_labels
from aaver.datasets.records import Dataset, Record

# What macOS, Windows and Synology leave beside pictures, apart from names that start with a dot.
SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "@eaDir"}


def find_files(
    folder: Path, suffixes: set[str] = images.SUFFIXES, _above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield every file of these kinds below a folder, in order of name."""
    if (real := folder.resolve()) in _above:  # a link back to a folder above
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        path = folder / entry.name
        if entry.is_dir():
            yield from find_files(path, suffixes, _above | {real})
        elif path.suffix.lower() in suffixes:
            yield path


def read_folder(folder: Path) -> Dataset:
    """Read a folder. Its `labels.csv`, if it has one, gives the labels; else its subfolders do."""
    paths = list(find_files(folder))
    label_file = next((p for p in folder.iterdir() if p.name.lower() == "labels.csv"), None)
    if label_file is None:
        return Dataset(folder, "folder", [_record(folder, path) for path in paths])
    labels = read_labels(label_file)
    listed = {os.path.abspath(record.path) for record in labels.records}  # noqa: PTH100
    unlisted = [Record(p) for p in paths if os.path.abspath(p) not in listed]  # noqa: PTH100
    return Dataset(folder, "folder with labels.csv", labels.records + unlisted, notes=labels.notes)


def _record(root: Path, path: Path) -> Record:
    folders = list(path.relative_to(root).parts[:-1])
    split = folders.pop(0).lower() if folders and folders[0].lower() in SPLITS else None
    return Record(path, vehicle="/".join(folders) or None, split=split)
