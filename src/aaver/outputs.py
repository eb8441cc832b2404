"""The one check before a result is written: it may replace only an earlier result of its kind."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from aaver.errors import UsageError

HEAD_BYTES = 4096


def check_output(
    path: Path, kind: str, is_earlier: Callable[[Path], bool], inputs: Iterable[object] = ()
) -> None:
    """`is_earlier` recognises a file of this `kind`, also one that an older version wrote."""
    if not path.exists():
        return
    files = (each for each in inputs if isinstance(each, str | os.PathLike) and Path(each).exists())
    if any(path.samefile(each) for each in files):
        raise UsageError(f"{path}: it is also an input, so the output must be another file")
    try:
        may_go = path.is_file() and (not path.stat().st_size or is_earlier(path))
    except Exception:  # whatever a reader makes of someone else's file, it is not ours
        may_go = False
    if not may_go:
        raise UsageError(
            f"{path}: it exists, and is not {kind} that aaver wrote; "
            "move it, or choose another name"
        )


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
