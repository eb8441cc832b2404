from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import (
    BoxOption,
    DetectOption,
    DetectorOption,
    DeviceOption,
    GalleryArgument,
    JsonOption,
    ModelOption,
    RayOption,
    exit_if_left_out,
    print_json,
    print_notes,
)
from aaver.errors import AaverError


def add(
    gallery: GalleryArgument,
    sources: Annotated[
        list[Path], typer.Argument(help="Images, folders, label files, data sets or videos.")
    ],
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where a label file names none.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the videos begin, or the images were taken."),
    ] = None,
    name_pattern: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Time videos by name: north_%Y%m%d_%H%M%S")
    ] = None,
    zone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A new gallery's time zone.", show_default="this computer's"
        ),
    ] = None,
    detect: DetectOption = False,
    detector: DetectorOption = None,
    detector_size: Annotated[
        int | None,
        typer.Option(
            metavar="PIXELS", help="The longer side that it sees.", show_default="512; stills 800"
        ),
    ] = None,
    box: BoxOption = None,
    boxes: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Each video's own boxes or tracks, in MOT format."),
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames to look at a second.", show_default="5")
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option(help="The frames a second of a raw stream, such as .h265.")
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Write a video of the tracks.")
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    ray: RayOption = None,
    json: JsonOption = False,
) -> None:
    """Store sightings. After a stop, the same command goes on."""
    from aaver.images import parse_box

    for source in sources:  # before a new gallery is made
        if not source.exists():
            raise AaverError(f"{source}: no such file or folder")
    finder = aaver.Detector(detector, detector_size, device) if detector or detector_size else None
    with aaver.Gallery(gallery, model, zone=zone, device=device) as opened:
        result = opened.add(
            sources,
            camera,
            start,
            detect=detect,
            detector=finder,
            box=parse_box(box),
            boxes=boxes or (),
            name_pattern=name_pattern,
            fps=fps,
            frame_rate=frame_rate,
            annotate=annotate,
            ray=ray,
        )
    if json:
        print_json(result.as_json())
    else:
        print(
            f"{result.added} added, {result.present} present already, {len(result.failed)} failed"
        )
    print_notes(result.notes)
    exit_if_left_out(result.failed)
