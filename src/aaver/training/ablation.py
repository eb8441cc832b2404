"""`aaver ablate`: the paper's tables 3 to 8, from runs that share their common stages."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aaver.console import stderr
from aaver.datasets import compcars, read_datasets
from aaver.errors import UsageError
from aaver.evaluation.evaluate import evaluate
from aaver.evaluation.metrics import bootstrap
from aaver.evaluation.protocols import choose_protocol
from aaver.files import PathLike, replacing
from aaver.networks.resnet import SHARED_LAYERS
from aaver.spreadsheets import to_json
from aaver.training.recipe import PaperRecipe, load_recipe
from aaver.training.trainer import train

MOST_SEEDS = 100
AAVER = "res2"

# Each variant's settings, the run that it starts from, and the one stage that it trains.
VARIANTS: dict[str, tuple[dict[str, str], str, str]] = {
    "global": ({"branches": "global"}, "pose", "global"),
    AAVER: ({}, "global", "fusion"),
    "combined": ({"selection": "combined"}, "global", "fusion"),
    "single": ({"branches": "single"}, "pose", "fusion"),
    **{n: ({"shared_layer": n}, "global", "fusion") for n in SHARED_LAYERS if n != AAVER},
}
TABLES = {
    "Tables 3 to 5: against the baseline": {"Global path alone": "global", "AAVER": AAVER},
    "Table 6: the shared layer": {name.capitalize(): name for name in SHARED_LAYERS},
    "Table 7: branches": {"Single": "single", "Dual": AAVER},
    "Table 8: key-point maps": {"All combined": "combined", "Adaptive selection": AAVER},
}
# The paper's own figures for AAVER, and where they were measured.
PUBLISHED = {
    "VeRi-776, ResNet-101": {"mAP": 61.18, "rank1": 88.97},
    "VeRi-776, ResNet-101, re-ranked": {"mAP": 66.35, "rank1": 90.17},
    "VERI-Wild small, ResNet-50": {"mAP": 62.23},
    "VERI-Wild medium, ResNet-50": {"mAP": 53.66},
    "VERI-Wild large, ResNet-50": {"mAP": 41.68},
}
PUBLISHED_POSE = {"coarse_error": 1.95, "error": 1.56, "precision3": 95.30, "orientation": 84.44}


def ablate(
    data: PathLike | Iterable[PathLike],
    out: PathLike,
    recipe: PathLike = "paper",
    *,
    seeds: int = 3,
    settings: Mapping[str, object] | None = None,
    start_from: PathLike | None = None,
    protocol: str | None = None,
) -> dict[str, Any]:
    """Train and score each variant with each seed, or go on with that, and return the tables.

    The first data set is scored. The pose networks and CompCars' stage are trained once for all.
    """
    config, folder = load_recipe(recipe, settings), Path(out)
    if not isinstance(config, PaperRecipe) or not 1 <= seeds <= MOST_SEEDS:
        raise UsageError(f"give a recipe of the paper's network, and 1 to {MOST_SEEDS} seeds")
    datasets = read_datasets(data)
    protocol = choose_protocol(datasets[0], protocol).name  # before hours of training

    def run(name: Path, stages: list[str], origin: PathLike | None, own: dict[str, Any]) -> Path:
        stderr.print(f"Run {name}")
        skipped = {f"stages.{stage}.epochs": 0 for stage in config.STAGES if stage not in stages}
        sources = [
            d.source for d in datasets if "pretrain" in stages or d.layout != compcars.LAYOUT
        ]
        changed = {**(settings or {}), **skipped, **own}
        train(sources, name, recipe, settings=changed, start_from=origin)
        return name

    runs = {"pose": run(folder / "pose", ["pretrain", "coarse", "refine"], start_from, {})}
    scores: dict[str, list[dict[str, Any]]] = {name: [] for name in VARIANTS}
    for seed in range(config.seed, config.seed + seeds):
        for name, (network, origin, stage) in VARIANTS.items():
            own: dict[str, Any] = {f"network.{key}": value for key, value in network.items()}
            own |= {"seed": seed, "name": f"{config.name}, {name}"}
            runs[name] = run(folder / f"seed-{seed}" / name, [stage], runs[origin], own)
            scores[name].append(_scores(runs[name], datasets[0].source, protocol))
    result = _tables(scores)
    with replacing(folder / "tables.json") as partial:
        partial.write_text(to_json(result))
    return result


def _scores(run: Path, data: Path, protocol: str) -> dict[str, Any]:
    path = run / f"scores-{protocol}.json"
    if not path.exists():
        with replacing(path) as partial:
            partial.write_text(to_json(evaluate(data, run, protocol=protocol, per_query=True)))
    scores: dict[str, Any] = json.loads(path.read_text())
    return scores


def _tables(scores: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """Intervals resample the query vehicles. The variation between seeds is in `sd`."""
    first = scores[AAVER][0]
    vehicles = np.array(first["per_query"]["vehicle"])
    ap = {name: np.array([s["per_query"]["ap"] for s in own]) for name, own in scores.items()}

    def row(label: str, name: str) -> dict[str, Any]:
        lead = (ap[name] - ap[AAVER]).mean(axis=0)
        return {
            "variant": label,
            **{k: float(np.mean([s[k] for s in scores[name]])) for k in ("mAP", "rank1", "rank5")},
            "interval": bootstrap(ap[name].mean(axis=0), vehicles, seed=0),
            "sd": float(ap[name].mean(axis=1).std(ddof=1)) if scores[name][1:] else None,
            "difference": None if name == AAVER else float(lead.mean()),
            "difference_interval": None if name == AAVER else bootstrap(lead, vehicles, seed=0),
        }

    return {
        **{key: first[key] for key in ("data", "protocol", "compcars")},
        "seeds": len(scores[AAVER]),
        "tables": {title: [row(*each) for each in rows.items()] for title, rows in TABLES.items()},
        "pose": first.get("pose"),
        "published": PUBLISHED,
        "published_pose": PUBLISHED_POSE,
    }
