from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import (
    DetectOption,
    DetectorOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    as_cell,
    print_json,
    print_rows,
)
from aaver.errors import UsageError


def compare(
    first: Annotated[Path, typer.Argument(metavar="A")],
    second: Annotated[Path, typer.Argument(metavar="B")],
    detect: DetectOption = False,
    detector: DetectorOption = None,
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="L,T,R,B|N", help="The vehicle in A and, given again, in B; - for all."
        ),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the two side by side.")
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Say whether two pictures show the same vehicle."""
    from aaver.images import parse_box

    boxes = [None if text == "-" else parse_box(text) for text in box or []] + [None, None]
    if len(boxes) > 4:
        raise UsageError("--box can be given twice: for A and for B")
    embedder = aaver.Embedder(model, device)
    result = aaver.compare(
        first,
        second,
        embedder,
        detect=detector or detect,
        boxes=(boxes[0], boxes[1]),
        picture=picture,
    )
    if json:
        print_json(vars(result))
        return
    rows = [
        (key, as_cell(getattr(result, key)) or "unknown")
        for key in ("verdict", "probability", "similarity")
    ]
    print_rows(rows + [("problem", problem) for problem in result.problems])
