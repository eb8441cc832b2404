"""Options and output that the commands share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from aaver.console import note, stderr
from aaver.spreadsheets import to_json

SHOWN_NOTES = 20

ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model",
        help="bundled, strong, open, a model file or a run's folder.",
        show_default="bundled",
    ),
]
DeviceOption = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where the network runs.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
RerankOption = Annotated[bool, typer.Option("--rerank", help="Apply k-reciprocal re-ranking.")]
GalleryArgument = Annotated[
    str, typer.Argument(help="A gallery's file, such as street.db, or a postgresql:// URL.")
]
RayOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS|local", help="Spread the work over a Ray cluster.")
]
DetectOption = Annotated[bool, typer.Option("--detect", help="Find the vehicles in whole frames.")]
DetectorOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FOLDER",
        help="A Hugging Face detection model.",
        show_default="facebook/detr-resnet-50",
    ),
]
BoxOption = Annotated[
    str | None,
    typer.Option(
        metavar="L,T,R,B|N", help="A box in pixels or, with --detect, the Nth largest vehicle."
    ),
]


def print_json(document: object) -> None:
    print(to_json(document))


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    """Print columns that line up. Nothing is cut or wrapped, so that paths can be copied."""
    # Control characters in a name would otherwise reach the terminal.
    texts = [
        [text if (text := str(cell)).isprintable() else ascii(text) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_table(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Print those of the columns that hold anything."""
    filled = [column for column in columns if any(row[column] is not None for row in rows)]
    header = [column.replace("_", " ") for column in filled]
    print_rows([header, *([as_cell(row[column]) for column in filled] for row in rows)])


def as_cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else f"{round(value, 3):g}" if isinstance(value, float) else value


def print_notes(notes: Sequence[str]) -> None:
    for text in notes[:SHOWN_NOTES]:
        note(text)
    if more := len(notes[SHOWN_NOTES:]):
        note(f"and {more} more, which add --json lists")


def exit_if_left_out(failures: Sequence[Exception]) -> None:
    for failure in failures:
        stderr.print(f"Left out: {failure}")
    if failures:
        raise typer.Exit(1)
