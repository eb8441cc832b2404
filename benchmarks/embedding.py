"""JPEG files to vectors: a model against OSNet-AIN and the `paper` recipe, in one run.

    pip install openvino nncf && pip uninstall openvino-telemetry
    python benchmarks/embedding.py IMAGES [MODEL]

OSNet-AIN x1.0 at 208 px is the network of OpenVINO's vehicle-reid-0001. It and the `paper` network
have random weights, which do not change their speed. All decode with the same code and threads.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import nncf
import numpy as np
import openvino
import torch

import aaver
import peers
from aaver.datasets import read_images
from aaver.images import read_crop
from aaver.inference.card import Card
from aaver.parallel import ordered_map
from aaver.training.build import build_network
from aaver.training.export import export_model
from aaver.training.recipe import load_recipe
from measure import AAVER, seconds

SIDE = 208
ROUNDS = 3


def pixels_of(paths, side):
    return np.stack([read_crop(path, (side, side)).pixels for path in paths])


def osnet(folder):
    network = peers.load("torchreid/reid/models/osnet_ain.py").osnet_ain_x1_0(pretrained=False)
    example = (torch.zeros(1, 3, SIDE, SIDE),)
    torch.onnx.export(network.eval(), example, folder / "raw.onnx", opset_version=18, verbose=False)
    stated = {"channels": "rgb", "mean": [0] * 3, "std": [255] * 3}
    aaver.import_model(folder / "raw.onnx", folder / "osnet.onnx", **stated)
    return folder / "osnet.onnx"


def paper(folder, paths):
    network = build_network(load_recipe("paper").network, download=False)
    export_model(
        network,
        Card("paper", 224, 224),
        torch.tensor(pixels_of(paths[:12], 224)),
        folder / "paper.onnx",
    )
    return folder / "paper.onnx"


def in_openvino(graph):
    compiled = openvino.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    local = threading.local()

    def embed_one(path):
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        local.request.start_async(pixels_of([path], SIDE))
        local.request.wait()
        return local.request.get_output_tensor().data.copy()

    return lambda paths: list(ordered_map(embed_one, paths))


def compare(folder, paths, model):
    theirs = osnet(folder)
    graph = openvino.Core().read_model(theirs)
    calibration = nncf.Dataset([pixels_of([path], SIDE) for path in paths[:16]])
    jobs = {
        "aaver": (aaver.Embedder(model).embed, 800),
        "OSNet, ONNX Runtime": (aaver.Embedder(theirs).embed, 200),
        "OSNet, OpenVINO": (in_openvino(graph), 200),
        "OSNet, OpenVINO int8": (
            in_openvino(nncf.quantize(graph, calibration, subset_size=16)),
            200,
        ),
        "paper recipe": (aaver.Embedder(paper(folder, paths)).embed, 8),
    }
    rates = {name: [] for name in jobs}
    for _ in range(ROUNDS + 1):  # the first warms up
        for name, (embed, count) in jobs.items():
            rates[name].append(len(paths[:count]) / seconds(embed, paths[:count]))
    medians = {name: statistics.median(values[1:]) for name, values in rates.items()}
    for name, rate in medians.items():
        print(f"{name:22} {rate:7.1f} images a second; aaver is {medians['aaver'] / rate:.2f}×")


def whole_search(folder, paths, model):
    for number, path in enumerate(paths[:200]):
        shutil.copy(path, folder / f"{number}.jpg")
    command = [*AAVER, "search", folder, paths[200], "--model", model]
    embed = aaver.Embedder(model).embed
    alone = statistics.median(seconds(embed, paths[:201]) for _ in range(ROUNDS))
    whole = statistics.median(seconds(subprocess.check_output, command) for _ in range(ROUNDS))
    print(f"aaver search in 200 crops: {whole:.2f} s, of which embedding {alone:.2f} s")


if __name__ == "__main__":
    paths = [record.path for record in read_images(sys.argv[1])]
    paths = np.random.default_rng(0).permutation(paths).tolist()
    for benchmark in (compare, whole_search):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder), paths, (sys.argv[2:] or ["bundled"])[0])
