"""`aaver.search`: each query's nearest images in a folder, a label file or a data set."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aaver.datasets import Record, read_images
from aaver.errors import AaverError, ImageError, UsageError
from aaver.files import PathLike
from aaver.images import ImageSource, image_name
from aaver.inference.drawing import Tile, check_picture, save_picture
from aaver.inference.embedder import Descriptions, Embedder, as_embedder, as_many
from aaver.retrieval.distances import cosine_distances, top_of, unit_vectors


@dataclass(frozen=True)
class Match:
    path: Path
    similarity: float  # the cosine, also when the order is re-ranked
    vehicle: str | None
    camera: str | None
    orientation: str | None


@dataclass(frozen=True)
class Answer:
    query: str
    orientation: str | None
    matches: list[Match]


@dataclass(frozen=True)
class Search:
    answers: list[Answer]
    failed: list[ImageError]  # queries and gallery images that were left out


def search(
    gallery: PathLike,
    queries: ImageSource | Iterable[ImageSource],
    model: Embedder | PathLike | None = None,
    *,
    top: int = 10,
    rerank: bool = False,
    picture: PathLike | None = None,
) -> Search:
    """Rank a source's images for each query. A query that names a folder stands for its images."""
    if top < 1:
        raise UsageError(f"top must be at least 1, not {top}")
    records = read_images(gallery)
    images = [image for query in as_many(queries) for image in _expand(query)]
    if picture is not None:
        check_picture(Path(picture), len(images) * (1 + min(top, len(records))))
    embedder = as_embedder(model)
    asked = _describe(embedder, images, "query")
    stored = _describe(embedder, [record.image for record in records], "gallery image")

    distances = cosine_distances
    if rerank:
        from aaver.retrieval.reranking import Reranking  # SciPy is slow to import

        distances = Reranking().distances
    ranking = top_of(distances(unit_vectors(asked.embedding), unit_vectors(stored.embedding)), top)

    answers, tiles = [], []
    for row, found in enumerate(ranking.indices):
        image = images[asked.rows[row]]
        answers.append(Answer(image_name(image), asked.facing(row), []))
        tiles.append([Tile(image, "query", asked, row)])
        similarities = (stored.embedding[found] @ asked.embedding[row]).clip(-1, 1).tolist()
        for rank, (index, similarity) in enumerate(zip(found, similarities, strict=True), start=1):
            record = records[stored.rows[index]]
            answers[-1].matches.append(_match(record, similarity, stored.facing(index)))
            tiles[-1].append(Tile(record.image, f"{rank}:  {similarity:.3f}", stored, index))
    if picture is not None:
        save_picture(Path(picture), tiles)
    return Search(answers, asked.failed + stored.failed)


def _expand(query: ImageSource) -> list[ImageSource]:
    if isinstance(query, str | os.PathLike):
        return [record.image for record in read_images(query)]
    return [query]


def _describe(embedder: Embedder, images: Sequence[ImageSource], kind: str) -> Descriptions:
    described = embedder.describe(images, skip_bad=True, progress=True)
    if not len(described.rows):
        raise described.failed[0] if described.failed else AaverError(f"no {kind} was given")
    return described


def _match(record: Record, similarity: float, orientation: str | None) -> Match:
    return Match(record.path, round(similarity, 6), record.vehicle, record.camera, orientation)
