"""The label CSV: a path, and optionally a vehicle, a camera, a time, a track and a split."""

import os
import re
from pathlib import Path

from aaver.attributes import ATTRIBUTES, plain_name
from aaver.datasets.records import Dataset, Record
from aaver.datasets.table import Names, Table
from aaver.errors import AaverError

SUFFIXES = {".csv", ".tsv", ".txt"}
SPLITS = ("train", "query", "gallery")
COLUMNS = {
    "path": Names(("file", "filename", "filepath", "image", "imagename", "imagepath", "img")),
    "vehicle": Names(("vehicleid", "id", "identity", "pid", "plate")),
    "camera": Names(("cameraid", "cam", "camid"), ("cameraname", "camname")),
    "time": Names(("timestamp", "datetime"), ("starttime", "start", "localtime", "timelocal")),
    "utc": Names(rare=("timeutc", "utctime", "timestamputc", "datetimeutc", "starttimeutc")),
    "date": Names(("day",), ("startdate", "dateutc")),
    "track": Names(("trackid",)),
    "split": Names(),
    "type": Names(rare=("vehicletype",)),
    "colour": Names(rare=("color",)),
}
# A time that holds a date: it has a year, a date's three parts, or all the digits of a Unix time.
_HAS_DATE = re.compile(
    r"(?<![\d.,+:-])\d{4}(?!\d)|\d[-/.]\d\d?[-/.]\d{4}|\d/\d\d?/\d|(?<![\d.,])\d{8}"
)


def read_labels(path: Path) -> Dataset:
    table = Table(path, COLUMNS)
    if "time" in table.positions:
        table.positions.pop("utc", None)
    elif "utc" not in table.positions and "date" in table.positions:
        table.positions["time"] = table.positions.pop("date")  # it is all that is known
    records: dict[Record, None] = {}  # ordered, and a repeated row counts once
    first_seen: dict[Path, tuple[int, str | None]] = {}
    cameras: dict[str, str] = {}
    for line, row in table:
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
    return Dataset(path, "label file", list(records), notes=table.unused())


def _record(path: Path, line: int, row: dict[str, str]) -> Record:
    if "path" not in row:
        raise AaverError(f"{path}, line {line}: the path is empty")
    split = row.get("split", "").lower() or None
    if split not in (None, *SPLITS):
        raise AaverError(
            f"{path}, line {line}: the split is {row['split']!r}, not one of {', '.join(SPLITS)}"
        )
    image = path.parent / row["path"].replace("\\", os.sep)
    attributes = {name: plain_name(row[name]) for name in ATTRIBUTES if name in row}
    labels = row.get("vehicle"), row.get("camera"), _time(row), row.get("track"), split
    return Record(image, *labels, attributes=attributes)


def _time(row: dict[str, str]) -> str | None:
    """A date beside an empty time is no time: it would otherwise stand for midnight."""
    if not (time := row.get("time") or row.get("utc")):
        return None
    if "date" in row:
        if digits := re.fullmatch(r"(\d{3,6})(\.\d+)?", time):
            # A spreadsheet drops the zero before 0830 or 083015.
            pairs = re.findall("..", digits[1].zfill(len(digits[1]) + len(digits[1]) % 2))
            time = ":".join(pairs) + (digits[2] or "")
        if not _HAS_DATE.search(time):
            time = f"{row['date']} {time}"
    is_plain = not re.search(r"^[\d.]{10,}$|(Z|UTC|GMT|:\d\d(\.\d+)? ?[-+]\d\d:?\d\d)$", time)
    return f"{time} UTC+00:00" if "utc" in row and is_plain else time
