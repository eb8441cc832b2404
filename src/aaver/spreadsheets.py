"""Writing results as CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

# A spreadsheet runs a cell that begins with one of these.
FORMULA_STARTS = "=+-@\t\r\uff1d\uff0b\uff0d\uff20"


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)
    content = text.getvalue()
    # Excel needs the byte order mark to read accents. Plain ASCII is spared it.
    return content.encode("ascii" if content.isascii() else "utf-8-sig", "replace")


def to_json(document: object) -> str:
    return json.dumps(document, indent=2, default=as_text, allow_nan=False)


def json_lines(document: Mapping[str, object]) -> Iterator[str]:
    """The same for long tables: a row a line, which is fast and needs no memory."""
    encode = json.JSONEncoder(default=as_text, allow_nan=False).encode
    for place, (key, value) in enumerate(document.items()):
        yield f"{',' if place else '{'}\n  {encode(key)}: "
        if value and isinstance(value, list):
            yield from (f"{',' if n else '['}\n    {encode(row)}" for n, row in enumerate(value))
            yield "\n  ]"
        else:
            yield encode(value)
    yield "\n}\n"


def as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = as_text(value)
    if isinstance(value, datetime) or text.isalnum():
        return text
    # Where the list separator is a semicolon, a cell begins after each one.
    return re.sub(f'(^|[;\\t\\r\\n])(?=[ "]*[{re.escape(FORMULA_STARTS)}])', r"\1'", text)
