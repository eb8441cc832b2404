"""The label CSV: a path, and optionally a vehicle, a camera, a time, a track and a split."""

import os
import re
from pathlib import Path

from aaver.attributes import ATTRIBUTES, plain_name
from aaver.datasets.records import Dataset, Record
from aaver.datasets.table import read_table
from aaver.errors import AaverError

SUFFIXES = {".csv", ".tsv", ".txt"}
SPLITS = ("train", "query", "gallery")
COLUMNS = {
    "path": ("file", "filename", "filepath", "image", "imagename", "imagepath", "img"),
    "vehicle": ("vehicleid", "id", "identity", "pid", "plate"),
    "camera": ("cameraid", "cam", "camid"),
    "time": ("timestamp", "datetime"),
    "date": ("day",),
    "track": ("trackid",),
    "split": (),
    "type": (),
    "colour": ("color",),
}


def read_labels(path: Path) -> Dataset:
    records: dict[Record, None] = {}  # ordered, and a repeated row counts once
    first_seen: dict[Path, tuple[int, str | None]] = {}
    cameras: dict[str, str] = {}
    for line, row in read_table(path, COLUMNS):
        if "camera" in row:  # as two cameras, "North" and "north" would let easy matches count
            row["camera"] = cameras.setdefault(row["camera"].casefold(), row["camera"])
        record = _record(path, line, row)
        first_line, vehicle = first_seen.setdefault(record.path, (line, record.vehicle))
        if vehicle != record.vehicle:
            raise AaverError(
                f"{path}, line {line}: {row['path']} is vehicle {record.vehicle!r} here "
                f"and {vehicle!r} on line {first_line}"
            )
        records[record] = None
    return Dataset(path, "label file", list(records))


def _record(path: Path, line: int, row: dict[str, str]) -> Record:
    if "path" not in row:
        raise AaverError(f"{path}, line {line}: the path is empty")
    split = row.get("split", "").lower() or None
    if split not in (None, *SPLITS):
        raise AaverError(
            f"{path}, line {line}: the split is {row['split']!r}, not one of {', '.join(SPLITS)}"
        )
    image = path.parent / row["path"].replace("\\", os.sep)
    time = row.get("time")
    if "date" in row and not re.search(r"\d{4}", time or ""):  # the time has no date of its own
        time = f"{row['date']} {time or ''}".strip()
    attributes = {name: plain_name(row[name]) for name in ATTRIBUTES if name in row}
    labels = row.get("vehicle"), row.get("camera"), time, row.get("track"), split
    return Record(image, *labels, attributes=attributes)
