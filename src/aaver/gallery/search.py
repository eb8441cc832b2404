"""A query's best matches, each with its probability of being the same vehicle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection

from aaver.errors import UsageError
from aaver.gallery.nearest import View
from aaver.gallery.pictures import Seen
from aaver.gallery.schema import sightings
from aaver.gallery.sightings import (
    Filter,
    Sighting,
    count_where,
    read_sightings,
)
from aaver.inference.card import Card
from aaver.inference.embedder import Description, merge
from aaver.retrieval.calibration import Calibration, Verdict, evidence, judge
from aaver.retrieval.distances import Indices, Vectors, top_of, unit_vectors

SHORTLIST = 256
MAX_TOP = 10_000


@dataclass(frozen=True)
class Query:
    name: str
    described: Description
    problem: str | None = None
    camera: str | None = None
    sighting: int | None = None  # its own number, if it is a stored one

    @classmethod
    def of(cls, views: Sequence[Seen], camera: str | None = None) -> Self:
        """Join pictures of one vehicle."""
        if not views:
            raise UsageError("no image was given to search for")
        problem = next((view.problem for view in views if view.problem), None)
        name = " + ".join(view.name for view in views)
        return cls(name, merge([view.described for view in views]), problem, camera)

    @classmethod
    def stored(cls, sighting: Sighting, described: Description) -> Self:
        return cls(
            f"sighting {sighting.id}", described, sighting.problem, sighting.camera, sighting.id
        )


@dataclass(frozen=True)
class Asking:
    """How to search."""

    top: int = 10
    filter: Filter = Filter()  # noqa: RUF009
    rerank: bool = False
    centre: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise UsageError(f"top must be from 1 to {MAX_TOP}, not {self.top}")


@dataclass(frozen=True)
class Match(Sighting):
    similarity: float  # a cosine, also when the order is re-ranked
    probability: float | None  # None where there is too little to go on
    verdict: Verdict


class Matches(list[Match]):
    """The matches, best first, and what is known of the query."""

    def __init__(
        self, query: Query, matches: Iterable[Match] = (), without_time: int | None = None
    ) -> None:
        super().__init__(matches)
        self.query = query
        self.without_time = without_time  # sightings that a time filter could not consider

    @property
    def seen_before(self) -> bool | None:
        verdicts = {match.verdict for match in self}
        return "same" in verdicts or (None if "unsure" in verdicts else False)

    def as_json(self) -> dict[str, object]:
        return {
            "query": self.query.name,
            "orientation": self.query.described.orientation,
            "problem": self.query.problem,
            "seen_before": self.seen_before,
            "without_time": self.without_time,
            "matches": [vars(match) for match in self],
        }


def find_matches(
    connection: Connection,
    view: View | None,
    card: Card,
    query: Query,
    asking: Asking,
    zone: ZoneInfo,
) -> Matches:
    by_camera, by_time = asking.filter.by_camera(connection), asking.filter.by_time(zone)
    without_time = (
        count_where(connection, sightings.c.time.is_(None), *by_camera) if by_time else None
    )
    if view is None:
        return Matches(query, [], without_time)
    site = view.site
    raw = query.described.vector
    at_site = site.at(connection, query.camera, raw)
    vector = at_site if asking.centre else raw

    count = max(SHORTLIST, 2 * asking.top)
    rows = view.shortlist(connection, vector, by_camera + by_time, count, asking.centre)
    if query.sighting:
        rows = rows.take(rows.ids != query.sighting)
    if not len(rows.ids):
        return Matches(query, [], without_time)
    order = (
        _reranked(vector, rows.vectors, asking.top)
        if asking.rerank
        else np.arange(len(rows.ids))[: asking.top]
    )
    # Verdicts are calibrated on centred vectors, however the matches are ranked.
    candidates = rows.vectors if asking.centre else site.centre(rows).vectors
    calibration = Calibration.of(card.calibration, card.spread, site.scatter)
    clues = evidence(candidates @ at_site, candidates, order, site.count)
    chances = calibration.probabilities(clues)
    found = read_sightings(connection, zone, rows.ids[order].tolist())
    similarities = (rows.vectors[order] @ vector).clip(-1, 1).tolist()
    matches = [
        _match(sighting, similarity, chance, query.problem)
        for (sighting, _), similarity, chance in zip(found, similarities, chances, strict=True)
    ]
    return Matches(query, matches, without_time)


def _match(
    sighting: Sighting, similarity: float, chance: float | None, problem: str | None
) -> Match:
    probability, verdict = judge(None if problem or sighting.problem else chance)
    return Match(
        **vars(sighting), similarity=round(similarity, 6), probability=probability, verdict=verdict
    )


def _reranked(query: Vectors, shortlist: Vectors, top: int) -> Indices:
    from aaver.retrieval.reranking import Reranking  # SciPy is slow to import

    distances = Reranking().distances(unit_vectors(query[None]), unit_vectors(shortlist))
    order: Indices = top_of(distances, top).indices[0]
    return order
