"""Measure whether the paper model's local path uses its key-point maps.

    python benchmarks/local_response.py RUN DATA

It scores the local feature alone with each image's own maps, another image's, and none.
"""

import sys

import numpy as np
import torch

from aaver import read_dataset
from aaver.evaluation import scoring
from aaver.evaluation.protocols import choose_protocol
from aaver.images import read_crop
from aaver.retrieval.distances import cosine_distances, unit_vectors
from aaver.training.weights import Origin

origin, dataset = Origin.open(sys.argv[1]), read_dataset(sys.argv[2])
network = origin.network(origin.recipe()).eval().requires_grad_(False)
protocol = choose_protocol(dataset, None)
records = protocol.records(dataset)
size = origin.card.width, origin.card.height
features = {"own": [], "another image's": [], "none": []}
order = np.random.default_rng(0).permutation(len(records))
for rows in np.array_split(order, len(order) // 16):
    pixels = torch.tensor(np.stack([read_crop(records[row].image, size).pixels for row in rows]))
    outputs, local = network.features(pixels)
    _, maps = network.selection(outputs["keypoints"], outputs["orientation"])
    shared = network.global_path.shallow(network.normalize(pixels))
    features["own"].append(local)
    features["another image's"].append(network.local_path(shared, maps.roll(1, dims=0)))
    features["none"].append(network.local_path(shared, 0 * maps))

labels = scoring.label(records, [record.path for record in records], protocol)
mean = torch.cat(features["own"]).mean(dim=0)
vectors = {k: unit_vectors((torch.cat(v) - mean)[order.argsort()]) for k, v in features.items()}
for name, unit in vectors.items():
    trials = scoring.run_trials(protocol, records, labels, unit, cosine_distances, seed=0)
    score = scoring.summarise(trials, labels.vehicles, "plain", seed=0)["mAP"]
    cosine = (unit * vectors["own"]).sum(axis=1).mean()
    print(f"maps: {name:16} mAP {score:.1f}  cosine to the feature with its own maps {cosine:.3f}")
