import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import aaver
from aaver.cli.common import GalleryArgument, JsonOption, print_rows, print_table
from aaver.console import note
from aaver.spreadsheets import json_lines

_COUNTS = ("origin", "destination", "estimated_trips", "low", "high", "matched_trips")
WAYS = (*_COUNTS, "median_seconds", "p15_seconds", "p85_seconds", "thin")
FLOWS = ("interval", *WAYS)
SHOWN_ROWS = 200


def link(
    gallery: GalleryArgument,
    travel_times: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Rows of from, to, least, greatest.")
    ] = None,
    gap: Annotated[str, typer.Option(metavar="LENGTH", help="A longer pause ends a trip.")] = "30m",
    interval: Annotated[
        str, typer.Option(metavar="LENGTH", help="Trips are counted by this.")
    ] = "1h",
    end: Annotated[
        list[str] | None,
        typer.Option(metavar="CAMERA", help="Trips begin and end here. Give it for each camera."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the tables here, as CSV and JSON.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Join sightings into vehicles, and count their trips between the cameras."""
    from aaver.journeys.tables import COLUMNS, check_tables

    if out is not None:
        check_tables(out, [travel_times])
    with aaver.Gallery(gallery, create=False) as opened:
        journeys = opened.link(travel_times, gap, interval, end or ())
    if count := journeys.unfinished_videos:
        note(f"{count} videos are unfinished, and count only in part; add them again")
    for text in journeys.warnings:
        note(text)
    files = [] if out is None else journeys.write(out)
    if json:
        sys.stdout.writelines(json_lines(journeys.as_json()))
        return
    print_rows(
        [
            (key.replace("_", " "), count)
            for key, count in journeys.summary.items()
            if count or key not in ("not_linked_yet", "unfinished_videos")
        ]
    )
    if journeys.ways:
        _show("The ways between the cameras", WAYS, journeys.ways)
        _show("Trips from their first camera to their last", FLOWS, journeys.origin_destination)
        _show("Each camera's passes", COLUMNS["cameras"], journeys.cameras)
        print("\nMatched trips are part of the flow only. Low to high is a 90 % interval.")
    if files:
        print(f"\nWrote {', '.join(path.name for path in files)} to {out}")


def _show(title: str, columns: Sequence[str], rows: list[dict[str, Any]]) -> None:
    print(f"\n{title}")
    print_table(
        columns, [row | {"thin": "thin" if row.get("thin") else None} for row in rows[:SHOWN_ROWS]]
    )
    if more := len(rows[SHOWN_ROWS:]):
        print(f"and {more} more rows, which --out writes")
