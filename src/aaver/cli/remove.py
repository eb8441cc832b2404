from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import GalleryArgument, JsonOption, print_json


def remove(
    gallery: GalleryArgument,
    sighting: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="A sighting's number.")
    ] = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A camera's sightings.")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Such as 30d. One with no time counts from its adding."),
    ] = None,
    recording: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A video, or a folder of them.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: JsonOption = False,
) -> None:
    """Erase the sightings that meet all the options given."""
    with aaver.Gallery(gallery, create=False) as opened:
        plan = opened.plan_removal(sighting or [], camera or [], older_than, recording or [])
        if plan.count and not yes:
            total = opened.info()["sightings"]
            typer.confirm(
                f"Erase {plan.count} of {total} sightings for good?", abort=True, err=True
            )
        count = opened.remove(plan)
    print_json({"removed": count}) if json else print(f"{count} removed")
