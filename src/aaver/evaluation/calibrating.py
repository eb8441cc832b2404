"""`aaver model calibrate`: fitting the verdicts' weights to labelled images, by mock searches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaver.coding import codes
from aaver.datasets import Record, read_images
from aaver.errors import AaverError, ImageError
from aaver.files import PathLike, digest
from aaver.inference.card import Card
from aaver.inference.embedder import Descriptions, Embedder
from aaver.inference.graph import check_target, load_graph, save_model
from aaver.retrieval.centring import SITE_SAMPLE, spread_of
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers, facings_of, to_probability
from aaver.retrieval.judging import DEFAULT_WEIGHTS, RIVALS, Judge
from aaver.retrieval.site import Site

LEAST_VEHICLES = 10
MOST_VEHICLES = 2000
QUERIES = 1200  # for each size of gallery
JUDGED = 3  # matches a query
# Labelled sets are too small to show how chance matches multiply among a million. By Bayes' rule
# the weight is -1, less what the lead says already.
WEAKEST_SIZE_WEIGHT = -0.5
# In a mock search many rivals are other views of the match, which hides what a lead is worth.
WEAKEST_LEAD = 0.25
# Only the evidence knows how common a vehicle's looks are, which matters most at other sites.
WEAKEST_EVIDENCE = 0.25


class Searches(NamedTuple):
    """Matches of mock searches."""

    clues: Numbers  # (N, 5)
    right: Numbers  # (N,), 1 or 0
    is_best: Numbers  # (N,)


@dataclass(frozen=True)
class Calibrated:
    model: Path
    vehicles: int
    # On the best matches of the mock searches that it was fitted to.
    error_before: float
    error_after: float
    failed: list[ImageError]


def calibrate(model: PathLike | None, data: PathLike, out: PathLike) -> Calibrated:
    """Write a copy of a model whose probabilities fit the labelled images of `data`."""
    embedder = Embedder(model)
    card = embedder.card
    check_target(Path(out), embedder.file.path)
    records = _usable(data, card.training_files)
    described = embedder.describe([r.image for r in records], skip_bad=True, progress=True)
    records, vectors = [records[row] for row in described.rows], described.embedding
    if (vehicles := len(_seen_twice(records))) < LEAST_VEHICLES:
        raise AaverError(
            f"{data}: calibrating needs {LEAST_VEHICLES} vehicles that have two images each, and "
            f"that the model was not trained on; it has {vehicles}"
        )
    sample = np.random.default_rng(0).permutation(vectors)[:SITE_SAMPLE]
    spread = spread_of(sample)
    searches = mock_searches(described, records, replace(card, spread=spread))
    if not np.isfinite(searches.clues).all():
        raise AaverError(f"{data}: the model gives these vehicles nearly the same vector")
    # The mock searches reuse the same vehicles, so few vehicles must not move the weights far.
    weights = fit_weights(searches, pull=len(searches.right) / (10 * vehicles))
    before, after = (
        calibration_error(
            to_probability(searches.clues @ w)[searches.is_best > 0],
            searches.right[searches.is_best > 0],
        )
        for w in (np.array(card.verdict_weights or DEFAULT_WEIGHTS), weights)
    )
    card = replace(card, spread=spread, verdict_weights=weights.round(4).tolist())
    save_model(load_graph(embedder.file.path), card, Path(out))
    return Calibrated(Path(out), vehicles, before, after, described.failed)


def halves(
    records: Sequence[Record], vehicles: int, images: int, random: np.random.Generator
) -> tuple[Indices, Indices]:
    """Return a query for each of some vehicles, and a gallery that lacks half of those.

    The gallery holds up to `images` of a vehicle, from other cameras than its query's if it can.
    """
    chosen = list(_seen_twice(records).values())
    queries: list[int] = []
    gallery: list[int] = []
    for place, index in enumerate(random.permutation(len(chosen))[:vehicles]):
        query, *rest = random.permutation(chosen[index]).tolist()
        elsewhere = [row for row in rest if records[row].camera != records[query].camera]
        queries.append(query)
        gallery += (elsewhere or rest)[:images] if place % 2 else []
    return np.array(queries), random.permutation(gallery)


def mock_searches(described: Descriptions, records: Sequence[Record], card: Card) -> Searches:
    """Search galleries from one image to all of them, with one or several images a vehicle."""
    random, owners = np.random.default_rng(0), codes(record.vehicle for record in records)
    everyone, vectors = len(_seen_twice(records)), described.embedding
    facings = facings_of(map(described.facing, range(len(vectors))))

    def searches() -> Iterator[tuple[Numbers, Numbers, Numbers]]:
        for vehicles, images, count in (
            (2, 1, 300),
            (max(everyone // 5, 2), 1, QUERIES // 2),
            (max(everyone // 5, 2), 20, QUERIES // 2),
            (everyone, 1, QUERIES),
            (everyone, 20, QUERIES),
        ):
            for _ in range(-(-count // vehicles)):
                queries, gallery = halves(records, vehicles, images, random)
                site, cameras = Site.from_vectors(
                    vectors[gallery], [records[i].camera for i in gallery]
                )
                judge = Judge.of(card, site)
                stored = judge.looks(site.centre(vectors[gallery], cameras), facings[gallery])
                asked = judge.looks(site.centre(vectors[queries]), facings[queries])
                nearest = np.argsort(-asked.vectors @ stored.vectors.T, axis=1)[:, :RIVALS]
                judged = np.arange(min(JUDGED, len(gallery)))
                matches, rivals = stored.take(nearest[:, judged]), stored.vectors[nearest]
                clues = judge.clues(asked.take(np.s_[:, None]), matches, rivals)
                right = owners[gallery[nearest[:, judged]]] == owners[queries, None]
                yield (
                    clues.reshape(-1, len(DEFAULT_WEIGHTS)),
                    right.ravel().astype(float),
                    np.tile(judged == 0, len(queries)).astype(float),
                )

    return Searches(*map(np.concatenate, zip(*searches(), strict=True)))


def fit_weights(searches: Searches, pull: float) -> Numbers:
    """Logistic regression, drawn towards the default weights. A best match counts four times."""
    from scipy.optimize import minimize

    counts, start = 1 + 3 * searches.is_best, np.array(DEFAULT_WEIGHTS)

    def loss(weights: Numbers) -> float:
        odds = searches.clues @ weights
        fit = counts @ (np.logaddexp(0, odds) - searches.right * odds)
        return float((fit + pull * np.square(weights - start).sum()) / counts.sum())

    bounds = [
        (WEAKEST_EVIDENCE, None),
        (0, None),
        (WEAKEST_LEAD, None),
        (None, WEAKEST_SIZE_WEIGHT),
        (None, None),
    ]
    weights: Numbers = minimize(loss, start, bounds=bounds).x
    return weights


def calibration_error(probabilities: Numbers, right: Numbers) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    bins = np.minimum(10 * probabilities, 9).astype(int)
    return float(np.abs(np.bincount(bins, probabilities - right)).sum() / len(right))


def _usable(data: PathLike, training_files: frozenset[bytes]) -> list[Record]:
    """Return labelled images, once each, without the vehicles that the model was trained on."""
    labelled = [record for record in read_images(data) if record.vehicle is not None]
    files = {digest(r.path) if r.path.is_file() else r.path: r for r in labelled}
    seen = {record.vehicle for file, record in files.items() if file in training_files}
    vehicles = set(
        [*dict.fromkeys(r.vehicle for r in labelled if r.vehicle not in seen)][:MOST_VEHICLES]
    )
    return [record for record in files.values() if record.vehicle in vehicles]


def _seen_twice(records: Sequence[Record]) -> dict[str | None, list[int]]:
    rows: dict[str | None, list[int]] = {}
    for row, record in enumerate(records):
        rows.setdefault(record.vehicle, []).append(row)
    return {vehicle: own for vehicle, own in rows.items() if own[1:]}
