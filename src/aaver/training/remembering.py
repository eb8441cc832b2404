"""What is worked out once for each training image, kept on disk so that a run can go on."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aaver.console import progress_bar
from aaver.parallel import ordered_map

Arrays = Mapping[str, NDArray[Any]]


def row_type(arrays: Arrays) -> np.dtype[np.void]:
    return np.dtype([(name, np.float16, array.shape) for name, array in arrays.items()])


def remembered(
    path: Path, count: int, work: Callable[[int], Arrays], title: str
) -> NDArray[np.void]:
    """Return `work(row)` for every row, in fp16, as a table with a column for each name."""
    layout = row_type(work(0))
    with path.open("ab") as file, progress_bar() as bar:
        done = file.tell() // layout.itemsize
        file.truncate(done * layout.itemsize)
        task = bar.add_task(title, total=count, completed=done)
        for arrays in ordered_map(work, range(done, count)):
            file.write(np.array(tuple(arrays.values()), layout).tobytes())
            bar.advance(task)
    return np.memmap(path, layout, "r")
