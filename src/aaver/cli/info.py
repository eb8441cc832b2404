from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import JsonOption, print_json, print_rows, print_table


def info(
    source: Annotated[
        str,
        typer.Argument(help="A gallery, a data set, a label file, a folder, a model or its name."),
    ],
    json: JsonOption = False,
) -> None:
    """Describe a gallery, a data set or a model."""
    from aaver.gallery.opening import names_gallery
    from aaver.inference.shipped import NAMES

    path = Path(source)
    is_named = source == "bundled" or (source in NAMES and not path.exists())
    if (path / "model.onnx").is_file() or path.suffix.lower() == ".onnx" or is_named:
        _model_info(path, json)
    elif names_gallery(source):
        _gallery_info(source, json)
    else:
        _data_info(path, json)


def _gallery_info(source: str, json: bool) -> None:
    with aaver.Gallery(source, create=False) as gallery:
        found = gallery.info()
    if json:
        print_json(found)
        return
    if paths := found.pop("unfinished_videos"):
        found["unfinished_videos"] = f"{len(paths)}, from {paths[0]} on; add them again to go on"
    cameras = [{"camera": name, **camera} for name, camera in found.pop("cameras").items()]
    print_rows([(key.replace("_", " "), value) for key, value in found.items()])
    if cameras:
        print()
        print_table(list(cameras[0]), cameras)


def _data_info(source: Path, json: bool) -> None:
    from aaver.evaluation.protocols import fitting_protocols

    dataset = aaver.read_dataset(source)
    splits, protocols = dataset.counts(), fitting_protocols(dataset)
    if json:
        print_json({"layout": dataset.layout, "protocols": protocols, "splits": splits})
        return
    print_rows([("layout", dataset.layout), ("protocols", ", ".join(protocols) or "none")])
    print()
    header = ["split", *next(iter(splits.values()))]
    print_rows([header, *([name, *counts.values()] for name, counts in splits.items())])


def _model_info(source: Path, json: bool) -> None:
    from aaver.inference.model_file import ModelFile

    model = ModelFile(source)
    card = model.card
    if json:
        print_json(
            asdict(card)
            | {
                "training_files": len(card.training_files),
                "outputs": model.outputs,
                "file": model.path,
            }
        )
        return
    trained_on = "{name}: {images} images of {vehicles} vehicles"
    print_rows(
        [
            ("name", card.name),
            ("file", model.path),
            ("input", f"{card.width} × {card.height} RGB"),
            ("outputs", ", ".join(model.outputs)),
            *(("trained on", trained_on.format_map(entry)) for entry in card.trained_on),
            *(("licence", licence) for licence in card.licences),
            *(("checked against", name) for name in card.agreement),
        ]
    )
