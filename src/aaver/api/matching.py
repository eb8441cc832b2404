"""A query's best matches: by a picture, with a verdict on each; by words; or by filters alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from aaver.errors import UsageError
from aaver.gallery.database import Connection
from aaver.gallery.filters import Conditions, Filter, list_ids
from aaver.gallery.known import read_known
from aaver.gallery.nearest import View
from aaver.gallery.sightings import Sighting, read_sightings
from aaver.gallery.site import camera_number
from aaver.gallery.words import nearest_to_text
from aaver.inference.card import Card
from aaver.inference.embedder import Description, merge
from aaver.ingest.pictures import DescribedCrop
from aaver.retrieval.distances import Indices, Vectors, top_of, unit_vectors
from aaver.retrieval.evidence import facings_of
from aaver.retrieval.judging import RIVALS, UNKNOWN, Verdict

SHORTLIST = 256  # enough for the index's recall of 0.99, and for re-ranking
MAX_TOP = 10_000


@dataclass(frozen=True)
class Query:
    """One that has no picture is named by its text, if it has one."""

    name: str | None
    described: Description | None = None
    problem: str | None = None
    camera: str | None = None
    sighting: int | None = None  # its own number, if it is a stored one

    @classmethod
    def of(cls, views: Sequence[DescribedCrop], camera: str | None = None) -> Self:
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
class QueryOptions:
    top: int = 10
    filter: Filter = Filter()  # noqa: RUF009
    rerank: bool = False
    centre: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise UsageError(f"top must be from 1 to {MAX_TOP}, not {self.top}")


@dataclass(frozen=True)
class Match(Sighting):
    similarity: float | None  # a cosine, also when the order is re-ranked; None without a query
    probability: float | None  # None where there is too little to go on
    verdict: Verdict


@dataclass
class Answer:
    """What `search --json` prints of each query."""

    query: str | None
    orientation: str | None
    problem: str | None
    seen_before: bool | None
    without_time: int | None
    without_type: int | None
    matches: list[Match]


class Matches(list[Match]):
    """The matches, best first, and what is known of the query."""

    def __init__(self, query: Query, kept: Conditions, matches: Iterable[Match] = ()) -> None:
        super().__init__(matches)
        self.query = query
        # The sightings that a filter by time, or by type or colour, could not consider.
        self.without_time, self.without_type = kept.without_time, kept.without_type

    @property
    def seen_before(self) -> bool | None:
        verdicts = {match.verdict for match in self}
        is_open = "unsure" in verdicts or self.query.described is None
        return "same" in verdicts or (None if is_open else False)

    def as_answer(self) -> Answer:
        name, described, problem = self.query.name, self.query.described, self.query.problem
        facing, left_out = (
            described.orientation if described else None,
            (self.without_time, self.without_type),
        )
        return Answer(name, facing, problem, self.seen_before, *left_out, list(self))

    def as_json(self) -> dict[str, object]:
        return vars(self.as_answer()) | {"matches": list(map(vars, self))}


@dataclass(frozen=True)
class Matcher:
    """Answers within one transaction."""

    connection: Connection
    zone: ZoneInfo
    options: QueryOptions
    kept: Conditions

    def listed(self) -> Matches:
        ids = list_ids(self.connection, self.kept.where, self.options.top)
        return self._matches(Query(None), self._read(ids), [None] * len(ids))

    def by_text(self, text: str, vector: Vectors) -> Matches:
        rows = nearest_to_text(self.connection, vector, self.kept.where, self.options.top)
        found = self._read(rows.ids.tolist())
        return self._matches(Query(text), found, (rows.vectors @ vector).tolist())

    def by_picture(self, query: Query, view: View | None, card: Card) -> Matches:
        assert query.described is not None
        if view is None:
            return Matches(query, self.kept)
        site, options, raw = view.site, self.options, query.described.vector
        at_site = site.centre(raw, camera_number(self.connection, query.camera))
        vector, count = at_site if options.centre else raw, max(SHORTLIST, 2 * options.top)
        rows = view.shortlist(self.connection, vector, self.kept.where, count, options.centre)
        if query.sighting:
            rows = rows.take(rows.ids != query.sighting)
        if not len(rows.ids):
            return Matches(query, self.kept)
        judge, order = view.judge(card), np.arange(len(rows.ids))[: options.top]
        # Verdicts rest on centred vectors, however the matches are ranked.
        centred = rows.vectors if options.centre else site.centre(rows.vectors, rows.cameras)
        if options.rerank:
            order = _reranked(
                vector, rows.vectors, judge.sure_matches(centred[:SHORTLIST]), options.top
            )
        ids, cosines = rows.ids[order].tolist(), (rows.vectors[order] @ vector).clip(-1, 1)
        if self.kept.where or not options.centre:  # what a filter hides is still a rival
            rows = view.shortlist(self.connection, at_site, [], SHORTLIST, centre=True)
        found = self._read(ids)
        verdicts = judge.verdicts(
            judge.looks(at_site[None], facings_of([query.described.orientation])),
            judge.looks(centred[order], facings_of(each.orientation for each in found)),
            rows.vectors[np.flatnonzero(rows.ids != query.sighting)[:RIVALS]],
            read_known(self.connection, query.sighting, ids),
        )
        return self._matches(query, found, cosines.tolist(), verdicts)

    def _read(self, ids: Sequence[int]) -> list[Sighting]:
        return [sighting for sighting, _ in read_sightings(self.connection, self.zone, ids)]

    def _matches(
        self,
        query: Query,
        found: Sequence[Sighting],
        cosines: Sequence[float | None],
        verdicts: Sequence[tuple[float | None, Verdict]] = (),
    ) -> Matches:
        matches = Matches(query, self.kept)
        for row, (sighting, cosine) in enumerate(zip(found, cosines, strict=True)):
            is_judged = verdicts and not (query.problem or sighting.problem)
            chance, verdict = verdicts[row] if is_judged else UNKNOWN
            similarity = None if cosine is None else round(cosine, 6)
            matches.append(
                Match(**vars(sighting), similarity=similarity, probability=chance, verdict=verdict)
            )
        return matches


def _reranked(query: Vectors, shortlist: Vectors, sightings: float, top: int) -> Indices:
    """The papers' k1 takes a vehicle to have many sightings, and does harm where it has few."""
    from aaver.retrieval.reranking import Reranking  # SciPy is slow to import

    if (k1 := min(int(2 * sightings), Reranking.k1)) < 2:
        return np.arange(len(shortlist))[:top]
    method = Reranking(k1, round(k1 * Reranking.k2 / Reranking.k1))
    distances = method.distances(unit_vectors(query[None]), unit_vectors(shortlist))
    order: Indices = top_of(distances, top).indices[0]
    return order
