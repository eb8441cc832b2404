"""Options and output that the commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from aaver.console import stderr

ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", help="A model file or a run's folder.", show_default="the bundled model"
    ),
]
DeviceOption = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where the network runs.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
RerankOption = Annotated[bool, typer.Option("--rerank", help="Apply k-reciprocal re-ranking.")]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str, allow_nan=False))


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    """Print columns that line up. Nothing is cut or wrapped, so that paths can be copied."""
    # Control characters in a name would otherwise reach the terminal.
    texts = [
        [text if (text := str(cell)).isprintable() else ascii(text) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def exit_if_left_out(failures: Sequence[Exception]) -> None:
    for failure in failures:
        stderr.print(f"Left out: {failure}")
    if failures:
        raise typer.Exit(1)
