"""What the readers of public data sets share: their list files, and checks that a set is whole."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from aaver.datasets.folder import find_files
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


def listed_images(root: Path, part: str) -> list[Path]:
    """Return `image_<part>`'s files by `name_<part>.txt` if it exists, so a missing one shows."""
    folder, names = root / f"image_{part}", root / f"name_{part}.txt"
    if not names.exists():
        return list(find_files(folder))
    return [folder / file_name(name) for _, (name,) in read_rows(names, 1)]


def read_tracks(root: Path) -> dict[str, str]:
    """Return the track of each test image, by file name. `test_track.txt` has a row a track."""
    if not (path := root / "test_track.txt").exists():
        return {}
    # Some copies start each row with a track name, which matches no image and so does no harm.
    return {file_name(name): str(line) for line, names in read_rows(path) for name in names}
