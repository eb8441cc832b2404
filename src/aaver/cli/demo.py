from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import ModelOption
from aaver.cli.evaluate import print_scores
from aaver.cli.search import print_answer
from aaver.outputs import check_output, head

QUERIES = 4


def demo(
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("aaver-demo"),
    model: ModelOption = None,
) -> None:
    """Draw some vehicles, find them again in other cameras, and score the result."""
    from aaver.datasets.drawn import write_drawn

    check_output(
        out / "gallery.csv", "a list of drawn vehicles", lambda path: b"\nvehicles" in head(path)
    )
    embedder = aaver.Embedder(model)
    data = write_drawn(out / "vehicles", vehicles=36, cameras=6, views=1)
    # One camera's images are looked for among the other cameras'.
    records = aaver.read_dataset(data).split("gallery")
    queries = [record.path for record in records if record.camera == "c001"][:QUERIES]
    gallery = out / "gallery.csv"
    rows = (
        f"{r.path.relative_to(out)},{r.vehicle},{r.camera}\n" for r in records if r.camera != "c001"
    )
    gallery.write_text("path,vehicle,camera\n" + "".join(rows))

    picture, report = out / "search.png", out / "report.html"
    print_answer(aaver.search(gallery, queries, embedder, top=5, picture=picture).answers[0])
    print_scores(aaver.evaluate(data, embedder, report=report))
    print(f"\nSee {picture} and {report}")
