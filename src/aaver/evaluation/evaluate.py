"""`aaver.evaluate`: from a data set and a model, or a file of vectors, to scores."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np

from aaver.datasets import Record, read_dataset
from aaver.errors import AaverError, UsageError
from aaver.evaluation import scoring
from aaver.evaluation.metrics import APKind
from aaver.evaluation.pose_metrics import PoseErrors
from aaver.evaluation.protocols import Protocol, choose_protocol
from aaver.evaluation.report import is_report, write_report
from aaver.files import PathLike, digest, replacing
from aaver.inference.card import Card
from aaver.inference.embedder import Embedder, as_embedder
from aaver.inference.vector_file import read_vectors
from aaver.outputs import check_output, head
from aaver.retrieval.distances import Vectors, cosine_distances, top_of, unit_vectors
from aaver.retrieval.reranking import Reranking
from aaver.retrieval.site import Site

SUBMITTED_RANKS = 100


def evaluate(
    data: PathLike,
    model: Embedder | PathLike | None = None,
    *,
    protocol: str | None = None,
    rerank: bool | Reranking = False,
    centre: bool = False,
    ap: APKind = "plain",
    seed: int = 0,
    vectors: PathLike | None = None,
    leave_out_seen: bool = False,
    report: PathLike | None = None,
    submission: PathLike | None = None,
    per_query: bool = False,
) -> dict[str, Any]:
    """Return the scores, in percent, under the keys that `aaver evaluate --json` prints.

    `centre` subtracts each camera's mean vector first, as a gallery does.
    `vectors` names an .npz file to score in place of a model. Files that the model was trained on
    are refused, unless `leave_out_seen` drops their vehicles. `report` names an HTML file to write,
    and `submission` the file for a benchmark whose test labels are secret. `per_query` adds each
    query's AP, for paired tests.
    """
    if ap not in get_args(APKind) or seed < 0:
        raise UsageError("ap must be plain or trapezoid, and the seed must not be negative")
    if vectors is not None and model is not None:
        raise UsageError("give a model or a file of vectors, not both")
    dataset = read_dataset(data)
    chosen = choose_protocol(dataset, protocol)
    _check_outputs(chosen, report, submission)
    reranking = Reranking() if rerank is True else rerank or None
    distances: scoring.DistanceBlocks = reranking.distances if reranking else cosine_distances
    records = chosen.records(dataset)
    if not records:
        raise AaverError(f"{dataset.source}: the protocol {chosen.name} finds no images there")
    scores: dict[str, Any] = {
        "data": str(dataset.source),
        "protocol": chosen.name,
        "centre": centre,
        "ap": ap,
        "seed": seed,
        "rerank": reranking and {k.rstrip("_"): v for k, v in asdict(reranking).items()},
    }

    described = None
    if vectors is None:
        embedder = as_embedder(model)
        files = _identify(records, required=True)
        if seen := _seen_vehicles(records, files, embedder.card, leave_out_seen):
            kept = [row for row, record in enumerate(records) if record.vehicle not in seen]
            scores["left_out"] = {"vehicles": len(seen), "images": len(records) - len(kept)}
            records, files = [records[row] for row in kept], [files[row] for row in kept]
        # VeRi's queries are copies of gallery images. Each is embedded, and its pose counted, once.
        once = {file: row for row, file in enumerate(files)}
        places = {file: place for place, file in enumerate(once)}
        described = embedder.describe([records[row].image for row in once.values()], progress=True)
        described = described.take([places[file] for file in files])
        scores["model"], raw = embedder.card.name, described.embedding
        if described.coarse_keypoints is not None:  # the paper's network
            scores["compcars"] = embedder.card.compcars
    else:
        files = _identify(records, required=False)
        scores["model"], raw = str(vectors), read_vectors(Path(vectors), [r.path for r in records])
    unit = _prepared(raw, records, centre)
    del raw
    if submission is not None:
        return scores | _submit(Path(submission), chosen, records, unit, distances)

    labels = scoring.label(records, files, chosen)
    nearest = 0 if report is None else scoring.NEAREST_KEPT
    trials = scoring.run_trials(chosen, records, labels, unit, distances, seed, nearest)
    scores = scoring.summarise(trials, labels.vehicles, ap, seed, per_query) | scores
    pose = None
    if described is not None:
        if described.global_embedding is not None:
            unit = _prepared(described.global_embedding, records, centre)
            alone = scoring.run_trials(chosen, records, labels, unit, distances, seed)
            summary = scoring.summarise(alone, labels.vehicles, ap, seed)
            scores["global"] = {key: summary[key] for key in ("mAP", "rank1")}
        if pose := PoseErrors.measure(records, list(once.values()), described):
            scores["pose"] = pose.summary()
    if report is not None:
        write_report(Path(report), scores, records, trials[0].outcomes, described, pose)
    return scores


def _prepared(vectors: Vectors, records: Sequence[Record], centre: bool) -> Vectors:
    unit = unit_vectors(vectors, [record.path for record in records])
    if not centre:
        return unit
    site, cameras = Site.from_vectors(unit, [record.camera for record in records])
    centres = site.centres[cameras]
    return unit_vectors(np.subtract(unit, centres, out=centres))


def _check_outputs(
    protocol: Protocol, report: PathLike | None, submission: PathLike | None
) -> None:
    if protocol.labelled and submission is not None:
        raise UsageError(f"the protocol {protocol.name} gives scores, not a submission file")
    if not protocol.labelled and (submission is None or report is not None):
        raise UsageError(
            f"{protocol.name} has no public test labels, so there are no scores and no report; "
            "give --submission FILE alone to write its ranking"
        )
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{report}: a report's name must end in .html")
    if report is not None:
        check_output(Path(report), "a report", is_report)
    if submission is not None:
        check_output(Path(submission), "a submission", _is_submission)


def _is_submission(path: Path) -> bool:
    return bool(re.match(rb"\d+( \d+)+\r?\n[\d \r\n]*$", head(path)))


def _identify(records: Sequence[Record], required: bool) -> list[Hashable]:
    """Return each file's hash, or its path where it is missing and not required."""
    missing = {record.path: None for record in records if not record.path.is_file()}
    if missing and required:
        raise AaverError(
            f"{next(iter(missing))}: no such file ({len(missing)} missing in all); "
            "a score on fewer images would be wrong"
        )
    return [r.path if r.path in missing else digest(r.path) for r in records]


def _seen_vehicles(
    records: Sequence[Record], files: Sequence[Hashable], card: Card, leave_out: bool
) -> set[str | None]:
    seen = [
        (file, r.vehicle)
        for file, r in zip(files, records, strict=True)
        if file in card.training_files
    ]
    vehicles = {vehicle for _, vehicle in seen}
    count = f"{len({file for file, _ in seen})} of these files, of {len(vehicles)} vehicles"
    if seen and all(record.vehicle in vehicles for record in records):
        raise AaverError(f"the model was trained on {count}, and no other vehicle is left to score")
    if seen and not leave_out:
        raise AaverError(
            f"the model was trained on {count}, so its score would be too high; "
            "--leave-out-seen scores the other vehicles"
        )
    return vehicles


def _submit(
    path: Path,
    protocol: Protocol,
    records: Sequence[Record],
    vectors: Vectors,
    distances: scoring.DistanceBlocks,
) -> dict[str, Any]:
    """Write a row for each query, in order of name, of the numbers that name its nearest images."""
    ((queries, gallery),) = protocol.trials(records, seed=0)
    if odd := [record.path for record in records if not record.path.stem.isdecimal()]:
        raise AaverError(f"{odd[0]}: a submission needs images that are named by their number")
    numbers = [int(record.path.stem) for record in records]
    ordered = sorted(queries, key=lambda row: numbers[row])
    ranking = top_of(distances(vectors[ordered], vectors[gallery]), SUBMITTED_RANKS)
    rows = (" ".join(str(numbers[row]) for row in gallery[found]) for found in ranking.indices)
    with replacing(path) as partial:
        partial.write_text("".join(f"{row}\n" for row in rows))
    return {"queries": len(queries), "gallery": len(gallery), "submission": str(path)}
