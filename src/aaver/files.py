"""Reading text, recognising a file by its content, and writing a file whole or not at all."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aaver.errors import AaverError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 512 * 2**20
DIGEST_BYTES = 8


def read_text(path: Path) -> str:
    """Return a text file as editors and spreadsheets save it."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise AaverError(f"{path}: larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")
    from bs4.dammit import UnicodeDammit  # slow to import

    # A byte order mark comes first.
    encodings = ("utf-8", "windows-1252")
    return UnicodeDammit(path.read_bytes(), user_encodings=encodings).unicode_markup or ""


def storable(text: str) -> str:
    """Replace what databases refuse: NUL, and the bytes of a file name that are not UTF-8."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def source_name(name: PathLike, is_kept: bool = True) -> str:
    """A gallery that is kept will be opened from other folders, so its paths are absolute."""
    return storable(os.path.abspath(name) if is_kept else os.fspath(name))  # noqa: PTH100


def digest(path: Path, length: int = DIGEST_BYTES) -> bytes:
    """Return a short hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:length]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
