"""Running a protocol's trials on vectors, and summing them up."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aaver.coding import UNKNOWN, codes
from aaver.datasets import Record
from aaver.errors import AaverError
from aaver.evaluation import metrics
from aaver.evaluation.metrics import APKind, Labels, Outcome
from aaver.evaluation.protocols import Protocol
from aaver.retrieval.distances import Distances, Indices, Vectors

DistanceBlocks = Callable[[Vectors, Vectors], Iterator[Distances]]

CMC_RANKS = 50
NEAREST_KEPT = 5


@dataclass(frozen=True)
class Trial:
    """Its outcomes refer to rows of the records. A track is named by its first image."""

    outcomes: list[Outcome]
    queries: int
    gallery: int


def label(records: Sequence[Record], files: Sequence[Hashable], protocol: Protocol) -> Labels:
    cameras = codes(record.camera for record in records)
    # With one camera for all, ignoring the query's camera would leave no match.
    if not protocol.other_cameras or cameras.max() < 1:
        cameras[:] = UNKNOWN
    return Labels(codes(record.vehicle for record in records), cameras, codes(files))


def run_trials(
    protocol: Protocol,
    records: Sequence[Record],
    labels: Labels,
    vectors: Vectors,
    distances: DistanceBlocks,
    seed: int,
    nearest: int = 0,
) -> list[Trial]:
    trials = []
    for queries, gallery in protocol.trials(records, seed):
        outcomes = []
        if len(queries) and len(gallery):
            asked = _take(vectors, queries)
            blocks = distances(asked, asked if queries is gallery else _take(vectors, gallery))
            if protocol.by_track:
                blocks, gallery = _by_track(blocks, records, gallery)
            ranked = metrics.rank_matches(
                blocks, labels.take(queries), labels.take(gallery), nearest
            )
            outcomes = [
                replace(
                    o,
                    query=queries[o.query],
                    matches=gallery[o.matches],
                    nearest=gallery[o.nearest],
                )
                for o in ranked
            ]
        if not outcomes:
            raise AaverError(
                f"none of the {len(queries)} queries has a match: that needs another image of its "
                "vehicle in the gallery and, if there are several cameras, from another camera"
            )
        trials.append(Trial(outcomes, len(queries), len(gallery)))
    return trials


def summarise(
    trials: list[Trial], vehicles: Indices, kind: APKind, seed: int, keep_queries: bool = False
) -> dict[str, Any]:
    """Return the scores in percent. Trials score equally many queries, so they are pooled."""
    outcomes = [outcome for trial in trials for outcome in trial.outcomes]
    wrong = [outcome.wrong_before for outcome in outcomes]
    first = np.array([before[0] for before in wrong])
    per_query = {
        "mAP": 100 * np.array([metrics.average_precision(before, kind) for before in wrong]),
        **{f"rank{k}": 100.0 * (first < k) for k in (1, 5, 10)},
        "mINP": 100 * np.array([metrics.inverse_negative_penalty(before) for before in wrong]),
    }
    owners = vehicles[[outcome.query for outcome in outcomes]]
    scores: dict[str, Any] = {name: float(values.mean()) for name, values in per_query.items()}
    scores["interval"] = {
        k: metrics.bootstrap(per_query[k], owners, seed) for k in ("mAP", "rank1")
    }
    if keep_queries:
        scores["per_query"] = {"ap": per_query["mAP"].tolist(), "vehicle": owners.tolist()}
    if len(trials) > 1:
        cuts = np.cumsum([len(trial.outcomes) for trial in trials])[:-1]
        scores["spread"] = {
            name: float(np.std([part.mean() for part in np.split(values, cuts)], ddof=1))
            for name, values in per_query.items()
        }
    return scores | {
        "queries": len(trials[0].outcomes),
        "queries_without_match": trials[0].queries - len(trials[0].outcomes),
        "gallery": trials[0].gallery,
        "trials": len(trials),
        "cmc": [float(100 * (first < k).mean()) for k in range(1, CMC_RANKS + 1)],
    }


def _take(vectors: Vectors, rows: Indices) -> Vectors:
    """Return `vectors[rows]` for rising rows, without a copy where they follow one another."""
    return vectors[rows[0] : rows[-1] + 1] if np.ptp(rows) + 1 == len(rows) else vectors[rows]


def _by_track(
    blocks: Iterator[Distances], records: Sequence[Record], gallery: Indices
) -> tuple[Iterator[Distances], Indices]:
    # Cameras number their tracks alike, and an image with no track stands alone.
    tracks = codes((r.vehicle, r.camera, r.track or r.path) for r in (records[i] for i in gallery))
    order = np.argsort(tracks, kind="stable")
    starts = np.unique(tracks[order], return_index=True)[1]
    least = (np.minimum.reduceat(block[:, order], starts, axis=1) for block in blocks)
    return least, gallery[order[starts]]
