"""Progress and warnings. They go to standard error, so standard output holds only results."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

# Without markup, a file named "[red].jpg" prints as it is named.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def note(text: str) -> None:
    stderr.print(f"Note: {text}")


@contextmanager
def quiet(logger: str | None) -> Iterator[None]:
    """Hold back a library's advice for a while, and leave its logger as it was."""
    target = logging.getLogger(logger)
    level = target.level
    target.setLevel(logging.ERROR)
    try:
        yield
    finally:
        target.setLevel(level)


def progress_bar(show: bool = True) -> Progress:
    """Return a bar with the time left, which draws only on a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=stderr,
        transient=True,
        refresh_per_second=2,
        disable=not (show and stderr.is_terminal),
    )
