"""From a trained network to its card, its weights and its model file."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from aaver.console import stderr
from aaver.errors import AaverError
from aaver.inference.assembly import assemble
from aaver.inference.card import Card
from aaver.inference.embedder import Embedder
from aaver.inference.graph import save_model, with_card
from aaver.inference.model_file import ModelFile
from aaver.networks.fast import FastNet
from aaver.networks.siglip import SiglipNet
from aaver.retrieval.centring import spread_of
from aaver.training.build import Net
from aaver.training.changes import Changes
from aaver.training.data import TrainingData
from aaver.training.export import CHECKED_BATCHES, export_model
from aaver.training.fitting import fit_heads, measure_spread, siglip_parts, spread_rows
from aaver.training.recipe import Recipe, SiglipNetwork
from aaver.training.run import Run
from aaver.training.weights import Origin, write_tensors

# Between PyTorch's vectors and the int8 file's. Rounding costs about 0.01; a fault, far more.
LEAST_COSINE = 0.9


def describe(
    recipe: Recipe,
    data: TrainingData,
    origin: Origin | None,
    teacher: ModelFile | None,
    steps: dict[str, int],
    changes: Changes,
) -> Card:
    """The data and the terms of an origin, a teacher and a partner pass on to the model."""
    size, summary = recipe.network.size, data.summary()
    licences = [
        f"{entry['name']}: {dataset.licence}"
        for entry, dataset in zip(summary, data.datasets, strict=True)
        if dataset.licence
    ]
    card = Card(
        recipe.name,
        size,
        size,
        recipe.model_dump(),
        summary,
        list(filter(None, [*licences, recipe.licence])),
        data.digests,
        compcars="pretrain" in steps
        or bool(origin and origin.shares_paths(recipe) and origin.card.compcars),
        changes=changes.names,
    )
    partner = recipe.network.partner if recipe.network.kind == "siglip" else None
    for source in (teacher, ModelFile(partner) if partner else None, origin):
        card = card.inheriting(source.card) if source else card
    return card


def finish(network: Net, recipe: Recipe, card: Card, data: TrainingData, run: Run) -> None:
    if isinstance(network, FastNet | SiglipNet) and recipe.network.kind != "paper":
        fit_heads(network, data, recipe.network)
    stderr.print("Exporting, and checking the file against PyTorch")
    if isinstance(network, SiglipNet) and recipe.network.kind == "siglip":
        _finish_siglip(network, recipe.network, card, data, run)
    else:
        card = replace(card, spread=measure_spread(network, data))
        write_tensors(run.weights_file, network.state_dict(), card.to_metadata())
        rows = torch.linspace(0, len(data) - 1, sum(CHECKED_BATCHES)).long().tolist()
        export_model(network, card, data[rows].pixels, run.model_file)
    run.remove_scratch()


@torch.no_grad()
def _finish_siglip(
    network: SiglipNet, config: SiglipNetwork, card: Card, data: TrainingData, run: Run
) -> None:
    tensors = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    model = assemble({name: t.numpy() for name, t in tensors.items()}, config.model_dump())
    rows = spread_rows(data)
    vectors = Embedder(with_card(model, card).SerializeToString()).embed(map(data.pixels, rows))
    expected = network.projection(network.joined(siglip_parts(network, data, np.array(rows))))
    cosines = F.cosine_similarity(expected.cpu(), torch.tensor(vectors[:, : config.dimensions]))
    checked = {"images": len(rows), "mean_cosine": float(cosines.mean())}
    card = replace(card, spread=spread_of(vectors), agreement={"pytorch": checked})
    write_tensors(run.weights_file, tensors, card.to_metadata())
    if not cosines.mean() >= LEAST_COSINE:
        raise AaverError(
            f"{run.model_file}: the export's vectors keep a cosine of only {cosines.mean():.2f} "
            "with PyTorch's, so no file was written; the weights are kept"
        )
    save_model(model, card, run.model_file)
