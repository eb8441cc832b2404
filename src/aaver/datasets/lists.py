"""What the readers of public data sets share: their list files, and checks that a set is whole."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from aaver.errors import AaverError
from aaver.files import read_text


def require(root: Path, layout: str, *names: str) -> None:
    if missing := [name for name in names if not (root / name).exists()]:
        raise AaverError(f"{root} looks like {layout}, but lacks {', '.join(missing)}")


def read_rows(path: Path, *widths: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the words of each filled line, which has one of `widths` words."""
    for line, text in enumerate(read_text(path).splitlines(), start=1):
        if words := text.split():
            if widths and len(words) not in widths:
                expected = " or ".join(map(str, widths))
                raise AaverError(f"{path}, line {line}: {len(words)} values, not {expected}")
            yield line, words


def file_name(listed: str) -> str:
    """Return the last part of a path that was written on any system."""
    return PureWindowsPath(listed).name
