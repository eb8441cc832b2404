from pathlib import Path
from typing import Annotated, Literal

import typer

import aaver
from aaver.cli.common import JsonOption, as_cell, exit_if_left_out, print_json, print_rows
from aaver.errors import UsageError

app = typer.Typer(help="Make model files.", no_args_is_help=True)


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A model's name or file, or a run's folder.")],
    int8: Annotated[bool, typer.Option("--int8", help="Quantise it statically to 8 bits.")] = False,
    images: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="For --int8: images like those that it will see."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.onnx", show_default="MODEL's name with -int8")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write a copy of a model. With --int8 it is smaller and faster, and is checked against it."""
    from aaver.datasets import read_images
    from aaver.inference.graph import copy_model

    if not int8:
        if images or out is None:
            raise UsageError("give --int8 and --images to quantise it, or --out alone to copy it")
        _print_result({"model": copy_model(model, out)}, json)
        return
    if not images:
        raise UsageError("--int8 needs --images, to measure the ranges on")
    exported = aaver.export_int8(model, [record.image for record in read_images(images)], out)
    _print_result({"model": exported.model, **exported.agreement}, json)
    exit_if_left_out(exported.failed)


@app.command()
def calibrate(
    model: Annotated[Path, typer.Argument(help="A model file, a run's folder or 'bundled'.")],
    data: Annotated[Path, typer.Argument(help="Labelled images that it was not trained on.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The model file to write.")],
    json: JsonOption = False,
) -> None:
    """Write a copy of a model whose probabilities fit your own site."""
    result = dict(vars(aaver.calibrate(model, data, out)))
    failed = result.pop("failed")
    _print_result(result, json)
    exit_if_left_out(failed)


@app.command("import")
def import_(
    network: Annotated[Path, typer.Argument(help="Someone else's ONNX file.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The model file to write.")],
    channels: Annotated[Literal["rgb", "bgr"], typer.Option(help="The order that it expects.")],
    mean: Annotated[
        str, typer.Option(metavar="A,B,C", help="Subtracted from pixels of 0 to 255; 0 for none.")
    ],
    std: Annotated[str, typer.Option(metavar="A,B,C", help="Then divided by; 1 for none.")],
    size: Annotated[
        str | None, typer.Option(metavar="WIDTHxHEIGHT", help="Needed if the file does not fix it.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="NAME", help="The vector, if it has several outputs.")
    ] = None,
    licence: Annotated[str | None, typer.Option(help="Its terms, to keep with it.")] = None,
) -> None:
    """Wrap another re-identification network, so that every command can use it."""
    sides = None if size is None else _numbers("--size", size.lower().replace("x", ","), 2)
    aaver.import_model(
        network,
        out,
        channels=channels,
        mean=_numbers("--mean", mean, 3),
        std=_numbers("--std", std, 3),
        size=None if sides is None else (int(sides[0]), int(sides[1])),
        output=output,
        licence=licence,
    )
    print(out)


def _numbers(option: str, text: str, count: int) -> list[float]:
    """Read `count` numbers between commas. One number stands for all."""
    parts = text.split(",")
    if len(parts) not in (1, count) or not all(
        p.strip().replace(".", "", 1).isdecimal() for p in parts
    ):
        raise UsageError(f"{option} takes one number or {count}, not {text!r}")
    return [float(part) for part in parts] * (count // len(parts))


def _print_result(result: dict[str, object], json: bool) -> None:
    if json:
        print_json(result)
    else:
        print_rows([(key.replace("_", " "), as_cell(value)) for key, value in result.items()])
