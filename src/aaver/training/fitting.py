"""The steps that need no gradients: labels before; projection, attributes and spread after."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from aaver.console import progress_bar
from aaver.networks.fast import FastNet
from aaver.networks.siglip import SiglipNet
from aaver.parallel import batched
from aaver.pose import VISIBLE_FROM
from aaver.retrieval.centring import SITE_SAMPLE, spread_of
from aaver.training.data import TrainingData
from aaver.training.machine import autocast
from aaver.training.projecting import fit_classifier, refit, rows_to_fit
from aaver.training.recipe import FastNetwork, SiglipNetwork
from aaver.training.sampler import Rows
from aaver.training.tuning import stored

BATCH = 32


@torch.no_grad()
def label_by_itself(network: FastNet, data: TrainingData) -> None:
    """Where the data have no labels of a kind, take the network's own, so that it keeps them."""
    device = network.eval().projection.weight.device
    if network.attributes and not all(known.any() for known in data.attributes.values()):
        some = rows_to_fit(data)
        _keep_unlabelled(network.attributes(_joined(network, data, some)), data, some)
    if data.has_pose.any():
        return
    for rows in _batches(np.arange(len(data)), "Labelling the pose"):
        parts = network.parts(data[rows].pixels.to(device), mirror=True)
        keypoints = parts.keypoints.cpu()
        data.keypoints[rows] = keypoints[..., :2].where(
            keypoints[..., 2:] >= VISIBLE_FROM, torch.nan
        )
        data.orientations[rows] = parts.pose.orientation.argmax(dim=1).cpu()


@torch.no_grad()
def fit_heads(
    network: FastNet | SiglipNet, data: TrainingData, config: FastNetwork | SiglipNetwork
) -> None:
    rows = rows_to_fit(data)
    if isinstance(network, FastNet):
        vectors = _joined(network, data, rows)
    else:
        vectors = _standardise(network, siglip_parts(network, data, rows), data, rows)
    refit(network.projection, vectors, data.vehicles[rows], config.shrinkage, config.evenness)
    for name, shares in data.attributes.items() if network.attributes else ():
        layer = network.get_submodule(f"attributes.to_{name}")
        fit_classifier(layer, vectors, shares[rows].to(vectors.device))  # type: ignore[arg-type]


@torch.no_grad()
def measure_spread(network: torch.nn.Module, data: TrainingData) -> float:
    """Return how widely the cosines of different vehicles scatter, for judging a lone pair."""
    device = next(network.eval().parameters()).device
    batches = batched(spread_rows(data), BATCH)
    parts = [network(data[some].pixels.to(device))["embedding"] for some in batches]
    return spread_of(torch.cat(parts).float().cpu().numpy())


def spread_rows(data: TrainingData) -> list[int]:
    rows: list[int] = np.random.default_rng(0).permutation(len(data))[:SITE_SAMPLE].tolist()
    return rows


def siglip_parts(network: SiglipNet, data: TrainingData, rows: Rows) -> Tensor:
    device, parts = network.means.device, []
    for some in _batches(rows, "Fitting the projection"):
        with autocast("auto", device):
            given = (stored(data, name, some, device) for name in ("tokens", "summaries"))
            parts.append(network.parts(*given))
    return torch.cat(parts)


def _standardise(network: SiglipNet, parts: Tensor, data: TrainingData, rows: Rows) -> Tensor:
    """Fit the means and gains to parts (N, P, WIDTH), and return those joined."""
    _keep_unlabelled(network.attributes(network.joined(parts)), data, rows)
    network.means.copy_(parts.mean(dim=0))
    variances = parts.var(dim=0)
    network.gains.copy_((variances + variances.mean(dim=1, keepdim=True)).rsqrt())
    return network.joined(parts)


def _keep_unlabelled(guesses: dict[str, Tensor], data: TrainingData, rows: Rows) -> None:
    """An attribute for which the data have no label at all is fitted to what it says now."""
    for name, known in data.attributes.items():
        if not known.any():
            known[rows] = guesses[name].cpu()


def _joined(network: FastNet, data: TrainingData, rows: Rows) -> Tensor:
    device, vectors = network.eval().projection.weight.device, []
    for some in _batches(rows, "Describing the images"):
        with autocast("auto", device):
            vectors.append(network.joined(network.parts(data[some].pixels.to(device))))
    return torch.cat(vectors)


def _batches(rows: Rows, title: str) -> Iterator[list[int]]:
    with progress_bar() as bar:
        yield from bar.track(list(batched(rows.tolist(), BATCH)), description=title)
