"""Finding the header and the columns of a CSV file as people save it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from aaver.errors import AaverError
from aaver.files import read_text

HEADER_WITHIN_ROWS = 50


def read_table(
    path: Path, columns: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the filled cells of each row below the header.

    `columns` maps each wanted column to its other names. The first is required.
    """
    text = read_text(path)
    try:
        delimiter, header_line, header = _find_header(path, text, columns)
        positions = _positions(path, header, columns)
        for line, cells in _rows(text, delimiter, strict=True):
            if line <= header_line or not any(cells) or list(map(_plain, cells)) == header:
                continue
            if any(cells[len(header) :]):
                raise AaverError(
                    f"{path}, line {line}: more cells than the header has; "
                    f"put quotes around a value that holds {delimiter!r}"
                )
            yield line, {name: cells[i] for name, i in positions.items() if any(cells[i : i + 1])}
    except csv.Error as error:
        raise AaverError(f"{path}: not a CSV file, or a quote is left open ({error})") from error


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _find_header(
    path: Path, text: str, columns: Mapping[str, tuple[str, ...]]
) -> tuple[str, int, list[str]]:
    """Return the separator, line and cells of the row that names the most wanted columns."""
    required = next(iter(columns))
    known = {name for column, others in columns.items() for name in (column, *others)}
    candidates = [
        (delimiter, line, header)
        for delimiter in ",;\t|"
        for line, cells in islice(_rows(text, delimiter), HEADER_WITHIN_ROWS)
        if {required, *columns[required]} & set(header := list(map(_plain, cells)))
    ]
    if not candidates:
        raise AaverError(f"{path}: no header row with a '{required}' column")
    return max(candidates, key=lambda found: (len(known & set(found[2])), len(found[2])))


def _positions(
    path: Path, header: list[str], columns: Mapping[str, tuple[str, ...]]
) -> dict[str, int]:
    positions = {}
    for column, others in columns.items():
        names = (column,) if column in header else others
        found = [i for i, heading in enumerate(header) if heading in names]
        if len(found) > 1:
            rivals = " and ".join(repr(header[i]) for i in found)
            raise AaverError(
                f"{path}: {rivals} could each be the {column}; name exactly one column '{column}'"
            )
        if found:
            positions[column] = found[0]
    return positions
