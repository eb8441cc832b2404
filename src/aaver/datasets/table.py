"""Finding the separator, the header and the columns of a CSV file as people save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from aaver.errors import AaverError
from aaver.files import read_text

HEADER_WITHIN_ROWS = 50
SEPARATORS = ",;\t|"


class Names(NamedTuple):
    """A column's other names. The `rare` ones count only where none of the rest is found."""

    usual: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()


class Sheet:
    """A file's rows of cells, cut at the separator under which one of its first rows fits best."""

    def __init__(
        self, path: Path, fit: Callable[[list[str]], tuple[int, ...]], separators: str = SEPARATORS
    ) -> None:
        self.path, self._text = path, read_text(path)
        guesses = [
            (separator, line, cells)
            for separator in separators
            for line, cells in islice(self._rows(separator, strict=False), HEADER_WITHIN_ROWS)
        ]
        best = max(guesses, key=lambda guess: fit(guess[2]), default=(",", 0, []))
        self.separator, self.best_line, self.best_cells = best

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row that is not empty."""
        return (row for row in self._rows(self.separator, strict=True) if any(row[1]))

    def _rows(self, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(self._text, newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise AaverError(
                f"{self.path}: not a CSV file, or a quote is left open ({error})"
            ) from error


class Table:
    """The rows below a header. Of the wanted `columns`, the first is required."""

    def __init__(self, path: Path, columns: Mapping[str, Names]) -> None:
        required = next(iter(columns))
        known = {name for key, (usual, rare) in columns.items() for name in (key, *usual, *rare)}

        def fit(cells: list[str]) -> tuple[int, ...]:
            header = set(map(_plain, cells))
            has_required = bool({required, *columns[required].usual} & header)
            return has_required, len(known & header), len(cells)

        self.path, self._sheet = path, Sheet(path, fit)
        if not fit(self._sheet.best_cells)[0]:
            raise AaverError(f"{path}: no header row with a '{required}' column")
        self._header = list(map(_plain, self._sheet.best_cells))
        found = {key: self._position(key, names) for key, names in columns.items()}
        self.positions = {key: place for key, place in found.items() if place is not None}

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line number and the filled cells of each row."""
        for line, cells in self._sheet:
            if line <= self._sheet.best_line or list(map(_plain, cells)) == self._header:
                continue
            if any(cells[len(self._header) :]):
                raise AaverError(
                    f"{self.path}, line {line}: more cells than the header has; "
                    f"put quotes around a value that holds {self._sheet.separator!r}"
                )
            places = self.positions.items()
            yield line, {name: cells[i] for name, i in places if any(cells[i : i + 1])}

    def unused(self) -> list[str]:
        """Return a note on the columns that nothing reads, if there are any."""
        cells = enumerate(self._sheet.best_cells)
        names = [repr(cell) for i, cell in cells if cell and i not in self.positions.values()]
        return [f"{self.path}: these columns were not used: {', '.join(names)}"] if names else []

    def _position(self, column: str, others: Names) -> int | None:
        for names in ((column,), *others):
            found = [i for i, heading in enumerate(self._header) if heading in names]
            if len(found) == 1:
                return found[0]
            if found and names is not others.rare:
                rivals = " and ".join(repr(self._header[i]) for i in found)
                raise AaverError(
                    f"{self.path}: {rivals} could each be the {column}; "
                    f"name exactly one column '{column}'"
                )
        return None


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()
