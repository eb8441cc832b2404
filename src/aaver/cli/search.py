from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import aaver
from aaver.cli.common import (
    DeviceOption,
    JsonOption,
    ModelOption,
    RerankOption,
    exit_if_left_out,
    print_json,
    print_rows,
)

if TYPE_CHECKING:
    from aaver.gallery.search import Answer


def search(
    gallery: Annotated[Path, typer.Argument(help="A folder, a label file or a data set.")],
    queries: Annotated[list[Path], typer.Argument(help="Images of vehicles, or folders of them.")],
    top: Annotated[int, typer.Option(min=1, help="Matches for each query.")] = 10,
    rerank: RerankOption = False,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw each query beside its matches.")
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Find the images that look most like each query."""
    embedder = aaver.Embedder(model, device)
    found = aaver.search(gallery, queries, embedder, top=top, rerank=rerank, picture=picture)
    if json:
        print_json([asdict(answer) for answer in found.answers])
    else:
        for answer in found.answers:
            print_answer(answer)
    exit_if_left_out(found.failed)


def print_answer(answer: "Answer") -> None:
    known = [
        column
        for column in ("orientation", "vehicle", "camera", "path")
        if any(getattr(match, column) for match in answer.matches)
    ]
    rows = [
        [rank, f"{match.similarity:.3f}", *(getattr(match, column) or "" for column in known)]
        for rank, match in enumerate(answer.matches, start=1)
    ]
    print_rows([["Query:", answer.query, f"({answer.orientation})" if answer.orientation else ""]])
    print_rows([["rank", "similarity", *known], *rows])
    print()
