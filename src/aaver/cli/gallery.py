from pathlib import Path
from typing import Annotated, Literal

import typer

import aaver
from aaver.cli.common import DeviceOption, GalleryArgument, JsonOption, print_json
from aaver.errors import DamageError, command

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
    gallery: GalleryArgument,
    model: Annotated[
        Path, typer.Option(help="bundled, strong, open, a model file or a run's folder.")
    ],
    device: DeviceOption = "cpu",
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
        found = opened.rescue_to(target)
    print(f"{found.sightings} sightings copied")
    if not found.is_whole:
        raise DamageError(f"the copy lacks what is damaged: {found.in_words()}")


@app.command()
def check(gallery: GalleryArgument, json: JsonOption = False) -> None:
    """Read the whole gallery, and name what is damaged."""
    with aaver.Gallery(gallery, create=False) as opened:
        found = opened.check()
    print_json(vars(found)) if json else print(f"{found.sightings} sightings are whole")
    if not found.is_whole:
        advice = command("gallery", "copy", opened.database.name, "rescued.db")
        if not (found.damaged or found.problems):
            named = (word for number in found.damaged_crops for word in ("--sighting", number))
            advice = command("remove", opened.database.name, *named, "--yes")
        raise DamageError(f"damaged: {found.in_words()}. {advice} keeps the rest")


@app.command()
def rename(
    gallery: GalleryArgument,
    old: Annotated[str, typer.Argument(help='A camera, or "" for the sightings that have none.')],
    new: str,
) -> None:
    """Rename a camera. If the new name is another camera's, the two become one."""
    with aaver.Gallery(gallery, create=False) as opened:
        if doubles := opened.rename(old, new):
            print(f"{doubles} sightings were under both names, and are now there once")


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
def reject(
    gallery: GalleryArgument,
    sighting: int,
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark back.")] = False,
) -> None:
    """Mark a sighting as no vehicle. It is then never linked or counted."""
    with aaver.Gallery(gallery, create=False) as opened:
        opened.reject(sighting, not undo)


@app.command()
def spot_check(
    gallery: GalleryArgument,
    draw: Annotated[
        int | None, typer.Option(metavar="COUNT", help="Take a new sample of so many joins.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Measure how often link is right here, from your reviews of a random sample of its joins."""
    with aaver.Gallery(gallery, create=False) as opened:
        found, name = opened.spot_check(draw), opened.database.name
    if json:
        print_json(vars(found))
        return
    if found.checked:
        print(
            f"{found.right} of {found.checked} joins are right: {found.precision:.0%}, "
            f"with a 90 % interval from {found.low:.0%} to {found.high:.0%}"
        )
    if found.open:
        print("Still to review:", ", ".join(f"{a} {b}" for a, b in found.open))
    elif not found.checked:
        print(
            f"There is no sample; {command('gallery', 'spot-check', name, '--draw', 50)} takes one"
        )


@app.command()
def labels(gallery: GalleryArgument, out: Annotated[Path, typer.Option(metavar="FOLDER")]) -> None:
    """Write the reviewed sightings as crops and a label file, for 'aaver train'."""
    with aaver.Gallery(gallery, create=False) as opened:
        print(opened.export_labels(out))
