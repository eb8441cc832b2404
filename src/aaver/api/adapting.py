"""`aaver adapt`: link, fit the model to the sure links, and keep it if other links gain by that."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from aaver.api.linking import last_settings, link, linked
from aaver.evaluation.adapting import Examples, fit, held_out_scores
from aaver.files import PathLike, replacing
from aaver.gallery.database import Connection, Database, read_state
from aaver.gallery.reembedding import reproject
from aaver.gallery.sightings import read_crops, read_rows, with_several_crops
from aaver.inference.embedder import Embedder
from aaver.inference.graph import check_target, projected, with_card
from aaver.inference.model_file import ModelFile
from aaver.retrieval.centring import SITE_SAMPLE, spread_of
from aaver.retrieval.distances import Indices, unit_vectors

SURE = 0.8  # a less likely join teaches nothing
LEAST_VEHICLES = 15  # on several cameras; fewer cannot show whether it helps
MOST_SIGHTINGS, MOST_TRACKS = 12_000, 300


@dataclass(frozen=True)
class Adapted:
    before: float | None  # the mAP of held-out links; None if there are too few
    after: float | None
    kept: bool
    vehicles: int  # that are surely linked between cameras


def adapt(database: Database, embedder: Embedder, out: PathLike | None) -> Adapted:
    if out is not None:
        check_target(Path(out), Path(database.name))
    settings, model = last_settings(database), embedder.file
    generation, ids, found = linked(database, embedder.card, settings)
    vehicles = found.joins.take(found.joins.chances >= SURE).components(len(ids))
    with database.reading() as connection:
        was_linked = read_state(connection).link_settings is not None
        examples = _examples(connection, embedder, ids, vehicles)
    result = Adapted(None, None, False, examples.crossing)
    if result.vehicles >= LEAST_VEHICLES:
        before, after = held_out_scores(examples)
        result = Adapted(before, after, after > before, result.vehicles)
    if result.kept:
        matrix = fit(examples).astype(np.float32)
        sample = np.random.default_rng(0).permutation(examples.vectors)[:SITE_SAMPLE]
        card = replace(
            model.card,
            name=model.card.name.removesuffix(", adapted") + ", adapted",
            spread=spread_of(unit_vectors(sample @ matrix.T)),
        )
        graph = with_card(projected(onnx.load_from_string(model.content), matrix), card)
        model = ModelFile(graph.SerializeToString())
        reproject(database, generation, model, matrix)
        if was_linked:
            link(database, card, settings)
    if out is not None:
        with replacing(Path(out)) as partial:
            partial.write_bytes(model.content)
    return result


def _examples(
    connection: Connection, embedder: Embedder, ids: Indices, vehicles: Indices
) -> Examples:
    """Take whole vehicles at random, those seen more than once first, and some tracks' crops."""
    sizes = np.bincount(vehicles)
    ranks = np.random.default_rng(0).random(len(sizes)) + (sizes == 1)
    chosen = np.sort(np.argsort(ranks[vehicles], kind="stable")[:MOST_SIGHTINGS])
    rows = read_rows(connection, ids[chosen].tolist())
    vehicles = vehicles[ids.searchsorted(rows.ids)]
    examples = Examples(rows.vectors, vehicles, rows.cameras)
    crops = read_crops(connection, with_several_crops(connection, rows.ids.tolist())[:MOST_TRACKS])
    if not crops:
        return examples
    places = rows.ids.searchsorted([number for number, own in crops.items() for _ in own])
    images = [crop for own in crops.values() for crop in own]
    places = np.append(np.arange(len(rows.ids)), places)
    vectors = np.concatenate([rows.vectors, embedder.describe(images, progress=True).embedding])
    return examples.take(places)._replace(vectors=vectors)
