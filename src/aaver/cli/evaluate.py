from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import aaver
from aaver.cli.common import (
    DeviceOption,
    JsonOption,
    ModelOption,
    RerankOption,
    print_json,
    print_rows,
)
from aaver.errors import UsageError


def evaluate(
    data: Annotated[Path, typer.Argument(help="A data set, a label file or a folder.")],
    model: ModelOption = None,
    vectors: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Score these in place of a model.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="Its name; 'aaver info DATA' lists those that fit.")
    ] = None,
    ap: Annotated[
        Literal["plain", "trapezoid"], typer.Option(help="The kind of average precision.")
    ] = "plain",
    rerank: RerankOption = False,
    centre: Annotated[
        bool,
        typer.Option("--centre", help="Subtract each camera's mean vector, as a gallery does."),
    ] = False,
    k1: Annotated[int | None, typer.Option(help="For --rerank.", show_default="20")] = None,
    k2: Annotated[int | None, typer.Option(help="For --rerank.", show_default="6")] = None,
    lambda_: Annotated[
        float | None, typer.Option("--lambda", help="For --rerank.", show_default="0.3")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For random galleries and intervals.")] = 0,
    leave_out_seen: Annotated[
        bool, typer.Option("--leave-out-seen", help="Drop vehicles that the model was trained on.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of charts and pictures.")
    ] = None,
    submission: Annotated[
        Path | None, typer.Option(metavar="FILE.txt", help="Write CityFlow's submission file.")
    ] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Score a model: mAP, CMC and, with labels for it, pose."""
    options = {"k1": k1, "k2": k2, "lambda_": lambda_}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if given and not rerank:
        raise UsageError("--k1, --k2 and --lambda need --rerank")
    scores = aaver.evaluate(
        data,
        model if vectors else aaver.Embedder(model, device),
        protocol=protocol,
        rerank=rerank and aaver.Reranking(**given),
        centre=centre,
        ap=ap,
        seed=seed,
        vectors=vectors,
        leave_out_seen=leave_out_seen,
        report=report,
        submission=submission,
    )
    (print_json if json else print_scores)(scores)


def print_scores(scores: dict[str, Any]) -> None:
    rows = [
        ("model", scores["model"]),
        ("protocol", f"{scores['protocol']}, {scores['ap']} AP, seed {scores['seed']}"),
    ]
    if "compcars" in scores:
        rows.append(("pre-training", pretraining(scores)))
    if scores["centre"]:
        rows.append(("centred", "each camera's mean vector subtracted"))
    if scores["rerank"]:
        rows.append(("re-ranked", ", ".join(f"{k} = {v}" for k, v in scores["rerank"].items())))
    rows += [(key, scores[key]) for key in ("queries", "gallery", "submission") if key in scores]
    if count := scores.get("queries_without_match"):
        rows.append(("without a match", f"{count}, left out"))
    if seen := scores.get("left_out"):
        rows.append(("left out", f"{seen['vehicles']} vehicles that the model was trained on"))
    if "mAP" in scores:
        rows += [(key, _figure(scores, key)) for key in ("mAP", "rank1", "rank5", "rank10", "mINP")]
    if alone := scores.get("global"):
        rows.append(("global path alone", f"mAP {alone['mAP']:.1f}, rank1 {alone['rank1']:.1f}"))
    if pose := scores.get("pose"):
        coarse = f" (stage 1: {pose['coarse_error']:.2f})" if "coarse_error" in pose else ""
        rows += [
            ("key-point error", f"{pose['error']:.2f}{coarse}"),
            (
                "precision",
                f"{pose['precision3']:.1f} at r0 = 3, {pose['precision5']:.1f} at r0 = 5",
            ),
            ("visibility", f"{pose['visibility']:.1f}"),
            ("orientation", f"{pose['orientation']:.1f}"),
        ]
    print_rows(rows)


def pretraining(scores: dict[str, Any]) -> str:
    return "CompCars" if scores["compcars"] else "without CompCars"


def _figure(scores: dict[str, Any], key: str) -> str:
    text = f"{scores[key]:.1f}"
    if "spread" in scores:
        text += f" ± {scores['spread'][key]:.1f} over {scores['trials']} trials"
    if bounds := scores["interval"].get(key):
        text += f" (95 % interval {bounds[0]:.1f} to {bounds[1]:.1f})"
    return text
