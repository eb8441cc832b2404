from pathlib import Path
from typing import Annotated, Literal

import typer

import aaver
from aaver.cli.common import DeviceOption, GalleryArgument, ModelOption

app = typer.Typer(help="Look after a stored gallery.", no_args_is_help=True)


# Without this setting, a negative offset would be taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def clock(
    gallery: GalleryArgument,
    camera: str,
    offset: Annotated[str, typer.Argument(help="What to add: -90s for a clock that is 90 s fast.")],
) -> None:
    """Correct a camera's times, past and future. It replaces any earlier offset."""
    with aaver.Gallery(gallery, create=False) as opened:
        opened.set_clock(camera, offset)


@app.command()
def zone(
    gallery: GalleryArgument, name: Annotated[str, typer.Argument(help="Such as Europe/Paris.")]
) -> None:
    """Change the zone in which times are read and shown. Stored times do not move."""
    with aaver.Gallery(gallery, create=False) as opened:
        opened.set_zone(name)


@app.command()
def reembed(
    gallery: GalleryArgument, model: ModelOption = None, device: DeviceOption = "cpu"
) -> None:
    """Embed the stored crops with another model. After a stop, the same command goes on."""
    with aaver.Gallery(gallery, device=device, create=False) as opened:
        count = opened.reembed(model)
        print(f"{count} embedded; the gallery's model is now {opened.model.card.name}")


@app.command()
def copy(
    gallery: GalleryArgument,
    target: Annotated[str, typer.Argument(help="A new file, or an empty database's URL.")],
) -> None:
    """Copy a gallery, between files and PostgreSQL, or as a backup. It may be in use meanwhile."""
    with aaver.Gallery(gallery, create=False) as opened:
        print(f"{opened.copy_to(target)} sightings copied")


@app.command()
def review(
    gallery: GalleryArgument,
    first: int,
    second: int,
    decision: Literal["same", "different", "undo"],
) -> None:
    """Decide whether two sightings are one vehicle. The next link obeys."""
    with aaver.Gallery(gallery, create=False) as opened:
        opened.review(first, second, None if decision == "undo" else decision == "same")


@app.command()
def labels(gallery: GalleryArgument, out: Annotated[Path, typer.Option(metavar="FOLDER")]) -> None:
    """Write the reviewed sightings as crops and a label file, for 'aaver train'."""
    with aaver.Gallery(gallery, create=False) as opened:
        print(opened.export_labels(out))
