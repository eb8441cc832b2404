from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import GalleryArgument, JsonOption, print_json


def adapt(
    gallery: GalleryArgument,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.onnx", help="Write the model that the gallery ends with."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Fit the gallery's model to its site, with no labels. It is kept only if it helps."""
    with aaver.Gallery(gallery, create=False) as opened:
        result = opened.adapt(out)
    if json:
        print_json(vars(result))
    elif result.before is None:
        print(
            f"Only {result.vehicles} vehicles are surely linked, too few. The model is unchanged."
        )
    else:
        print(
            f"From {result.vehicles} linked vehicles: the mAP of held-out links is "
            f"{result.before:.1f} before and {result.after:.1f} after. "
            + (
                "The gallery now has the adapted model."
                if result.kept
                else "The model is unchanged."
            )
        )
