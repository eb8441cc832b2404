from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import GalleryArgument, JsonOption, print_json, print_rows, print_table
from aaver.console import note

FLOWS = (
    "interval",
    "origin",
    "destination",
    "matched_trips",
    "median_seconds",
    "p15_seconds",
    "p85_seconds",
)


def link(
    gallery: GalleryArgument,
    travel_times: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Rows of from, to, least, greatest.")
    ] = None,
    gap: Annotated[str, typer.Option(metavar="LENGTH", help="A longer pause ends a trip.")] = "30m",
    interval: Annotated[
        str, typer.Option(metavar="LENGTH", help="Trips are counted by this.")
    ] = "1h",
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
        journeys = opened.link(travel_times, gap, interval)
    if count := journeys.unfinished_videos:
        note(f"{count} videos are unfinished, and count only in part; add them again")
    files = [] if out is None else journeys.write(out)
    if json:
        print_json(journeys.as_json())
        return
    print_rows(
        [
            (key.replace("_", " "), count)
            for key, count in journeys.summary.items()
            if count or key not in ("not_linked_yet", "unfinished_videos")
        ]
    )
    if journeys.origin_destination:
        print("\nMatched trips are part of the flow only. Read them beside each camera's total.\n")
        print_table(FLOWS, journeys.origin_destination)
        print()
        print_table(COLUMNS["cameras"], journeys.cameras)
    if files:
        print(f"\nWrote {', '.join(path.name for path in files)} to {out}")
