from pathlib import Path
from typing import Annotated, Any

import typer

import aaver
from aaver.cli.common import JsonOption, print_json, print_rows
from aaver.cli.evaluate import pretraining
from aaver.cli.train import FromOption, SettingsOption, parse_settings

POSE = {
    "coarse_error": "Key-point error, stage 1",
    "error": "Key-point error, stage 2",
    "precision3": "Precision at r0 = 3",
    "orientation": "Orientation",
}


def ablate(
    data: Annotated[
        list[Path], typer.Argument(help="The data set to score, then any others to train on.")
    ],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the runs and tables.json.")],
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="paper, paper-small or a TOML file.")
    ] = "paper",
    seeds: Annotated[int, typer.Option(help="Runs of each variant. More can be added.")] = 3,
    settings: SettingsOption = None,
    start_from: FromOption = None,
    protocol: Annotated[str | None, typer.Option(help="As for 'aaver evaluate'.")] = None,
    json: JsonOption = False,
) -> None:
    """Train and score the paper's ablations. After a stop, the same command goes on."""
    from aaver.training.memory import reuse_freed_memory

    reuse_freed_memory()
    result = aaver.ablate(
        data,
        out,
        recipe,
        seeds=seeds,
        settings=parse_settings(settings),
        start_from=start_from,
        protocol=protocol,
    )
    (print_json if json else _print_tables)(result)


def _print_tables(result: dict[str, Any]) -> None:
    print_rows(
        [(key, result[key]) for key in ("data", "protocol", "seeds")]
        + [("pre-training", pretraining(result))]
    )
    header = ("", "mAP (95 % interval)", "sd", "rank1", "rank5", "mAP minus AAVER's")
    for title, rows in result["tables"].items():
        print(f"\n{title}")
        print_rows([header, *map(_cells, rows)])
    print("\nThe paper's AAVER")
    published = result["published"].items()
    print_rows([("", "mAP", "rank1"), *((k, v["mAP"], v.get("rank1", "")) for k, v in published)])
    if pose := result["pose"]:
        print("\nTable 2: pose")
        rows = ((name, f"{pose[k]:.2f}", result["published_pose"][k]) for k, name in POSE.items())
        print_rows([("", "here", "the paper, on VeRi-776"), *rows])


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    lead = row["difference"], *(row["difference_interval"] or ())
    return (
        row["variant"],
        "{:.1f} ({:.1f} to {:.1f})".format(row["mAP"], *row["interval"]),
        "" if row["sd"] is None else f"{row['sd']:.1f}",
        f"{row['rank1']:.1f}",
        f"{row['rank5']:.1f}",
        "{:+.1f} ({:+.1f} to {:+.1f})".format(*lead) if lead[1:] else "",
    )
