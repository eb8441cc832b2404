"""Reading text, recognising a file by its content, and writing a file whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from aaver.errors import AaverError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 512 * 2**20
DIGEST_BYTES = 8


def read_text(path: Path) -> str:
    """Return a text file as editors and spreadsheets save it."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise AaverError(f"{path}: larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")
    text = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if text is None:
        raise AaverError(f"{path}: not a text file; save it as UTF-8")
    return str(text)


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
