import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import aaver
from aaver.attributes import ATTRIBUTES
from aaver.cli.common import (
    BoxOption,
    DetectOption,
    DetectorOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    RerankOption,
    exit_if_left_out,
    print_json,
    print_notes,
    print_rows,
    print_table,
)
from aaver.console import note
from aaver.errors import UsageError
from aaver.spreadsheets import to_csv

if TYPE_CHECKING:
    from aaver.api.matching import Matches

SHOWN = (
    "similarity",
    "probability",
    "verdict",
    "id",
    "camera",
    "time",
    "vehicle",
    "orientation",
    "problem",
    "path",
)
SEEN = {True: "seen before", False: "not seen before", None: "perhaps seen before"}


def search(
    gallery: Annotated[
        str, typer.Argument(help="A stored gallery, a folder, a label file or a data set.")
    ],
    queries: Annotated[
        list[Path] | None, typer.Argument(help="Images of vehicles, or folders of them.")
    ] = None,
    sighting: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Search from a stored sighting.")
    ] = None,
    text: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Search by words, with strong or open.")
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="The images all show one vehicle.")
    ] = False,
    top: Annotated[int, typer.Option(min=1, help="Matches for each query.")] = 10,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only matches from here.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only matches from then on.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only matches before then.")
    ] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="NAME", help="Such as car, van or truck.")
    ] = None,
    colours: Annotated[
        list[str] | None,
        typer.Option("--colour", "--color", metavar="NAME", help="Such as white, grey or red."),
    ] = None,
    query_camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where the queries are from.")
    ] = None,
    centre: Annotated[bool, typer.Option(help="Subtract each camera's mean vector.")] = True,
    rerank: RerankOption = False,
    detect: DetectOption = False,
    detector: DetectorOption = None,
    box: BoxOption = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw each query beside its matches.")
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print one row a match, as CSV.")] = False,
) -> None:
    """Find each query's vehicle again, and say how sure that is. With no query, list."""
    from aaver.images import parse_box

    if json and csv:
        raise UsageError("give --json or --csv, not both")
    found = aaver.search(
        gallery,
        queries or [],
        model,
        sightings=sighting or [],
        text=text,
        together=together,
        query_camera=query_camera,
        detect=detector or detect,
        box=parse_box(box),
        picture=picture,
        device=device,
        top=top,
        cameras=camera or [],
        since=since,
        until=until,
        types=types or [],
        colours=colours or [],
        rerank=rerank,
        centre=centre,
    )
    if json:
        print_json([answer.as_json() for answer in found.answers])
    elif csv:
        rows = (
            {"query": answer.query.name, "rank": rank, **vars(match)}
            for answer in found.answers
            for rank, match in enumerate(answer, start=1)
        )
        sys.stdout.buffer.write(to_csv(("query", "rank", *SHOWN, *ATTRIBUTES), rows))
    else:
        for answer in found.answers:
            print_answer(answer)
    for answer in found.answers:
        if answer.query.problem:
            note(
                f"{answer.query.name}: {answer.query.problem}, so no match is called the "
                "same. For a whole frame, give --detect or --box"
            )
    if count := found.answers[0].without_time:
        note(f"{count} sightings have no time, and the time filter left them out")
    if count := found.answers[0].without_type:
        note(f"{count} sightings have no type or colour, and the filter left them out")
    if found.answers[0].query.name is None and len(found.answers[0]) == top:
        note(f"these are the last {top} that were added; --top lists more")
    print_notes(found.notes)
    exit_if_left_out(found.failed)


def print_answer(answer: "Matches") -> None:
    query = answer.query
    columns = ["rank", *SHOWN[:-1], *ATTRIBUTES, "path"]
    if query.described:
        facing = query.problem or query.described.orientation
        print_rows(
            [["Query:", query.name, f"({facing})" if facing else "", SEEN[answer.seen_before]]]
        )
    else:  # words and filters give no verdicts
        columns.remove("verdict")
        print_rows([["Query:", query.name or "none"]])
    if answer:
        print_table(
            columns, [{"rank": n, **vars(match)} for n, match in enumerate(answer, start=1)]
        )
    else:
        print("No sighting was found.")
    print()
