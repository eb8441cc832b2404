"""Making a model file of SigLIP's published weights and a small file of our own."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto
from safetensors import safe_open

from aaver.attributes import ATTRIBUTES
from aaver.inference.building import Graph, Weights
from aaver.inference.card import Card
from aaver.inference.graph import load_graph, save_model
from aaver.inference.model_file import INPUT
from aaver.inference.published import vision_weights
from aaver.inference.shipped import locate
from aaver.inference.siglip import BLOCKS, SIZE, Tower

FROZEN_BLOCKS = 9
# After so many frozen blocks, the tokens' summary joins the vector.
SUMMARISED = (3, 6, 9)
# One image a run: the integers' ranges would otherwise depend on the rest of the batch.
ONE_IMAGE = {INPUT: (TensorProto.UINT8, (1, SIZE, SIZE, 3))}


def with_identity_head(published: Weights) -> Weights:
    """The identity head starts as a copy of SigLIP's pooling head."""
    head = {f"identity{name[4:]}": a for name, a in published.items() if name.startswith("head.")}
    return {**published, **head}


def frozen_blocks(tower: Tower) -> tuple[str, str]:
    """Return the last frozen block's tokens (T, WIDTH), and the summaries (K, WIDTH)."""
    tokens, summaries = tower.patches(INPUT), []
    for index in range(FROZEN_BLOCKS):
        tokens = tower.block(tokens, index)
        if index + 1 in SUMMARISED:
            summaries.append(tower.summary(tokens))
    return tokens, tower.graph.op("Concat", *summaries, axis=0)


def last_blocks(tower: Tower, tokens: str) -> str:
    for index in range(FROZEN_BLOCKS, BLOCKS):
        tokens = tower.block(tokens, index)
    return tokens


def tuned_tower(ours: Weights) -> Tower:
    weights = dict(with_identity_head(vision_weights()))
    for key in (key.removeprefix("up.") for key in ours if key.startswith("up.")):
        up, down = (ours[f"{side}.{key}"].astype(np.float64) for side in ("up", "down"))
        weights[key.replace("/", ".")] = weights[key.replace("/", ".")] + up @ down
    return Tower(Graph(), weights, ours["ranges"])


def write_assembled(weights: Path, path: Path) -> None:
    with safe_open(weights, "np") as file:
        ours = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        card = Card.from_metadata(file.metadata(), weights)
    assert card.recipe
    save_model(assemble(ours, card.recipe["network"]), card, path)


def assemble(ours: Weights, network: dict[str, Any]) -> onnx.ModelProto:
    """`ours` are the tensors of `networks/siglip.py`, and `network` is that table of its recipe.

    A partner, which is a fast model, adds its vector and its pose, and has half the say on type
    and colour.
    """
    tower = tuned_tower(ours)
    graph, op = tower.graph, tower.graph.op
    tokens, summaries = frozen_blocks(tower)
    tokens = last_blocks(tower, tokens)
    words = tower.pooled(tokens)
    parts = op("MatMul", words, ours["focus"])
    if len(network["lengths"]) > 1:
        others = tower.pooled(tokens, "identity"), tower.summary(tokens), summaries
        parts = op("Concat", parts, *others, axis=0)
    units = graph.unit(op("Mul", op("Sub", parts, ours["means"]), ours["gains"]))
    joined = op("Reshape", op("Mul", units, np.array(network["lengths"], float)[:, None]), [1, -1])
    outputs = {
        "embedding": graph.unit(graph.linear(joined, ours["projection.weight"])),
        "words": graph.unit(words),
    }
    for name in ATTRIBUTES:
        weight, bias = (ours[f"attributes.to_{name}.{part}"] for part in ("weight", "bias"))
        outputs[name] = op("Softmax", graph.linear(joined, weight, bias))
    if network["partner"]:
        partner = load_graph(locate(network["partner"]))
        theirs = graph.include(partner, _resized_for(graph, partner))
        share = network["partner_share"]
        halves = (
            op("Mul", outputs["embedding"], (1 - share) ** 0.5),
            op("Mul", theirs["embedding"], share**0.5),
        )
        for name in [name for name in ATTRIBUTES if name in theirs]:
            outputs[name] = op("Mean", outputs[name], theirs[name])
        outputs = {**theirs, **outputs, "embedding": op("Concat", *halves, axis=1)}
    return graph.model(ONE_IMAGE, outputs)


def _resized_for(graph: Graph, partner: onnx.ModelProto) -> str:
    _, height, width, _ = (d.dim_value for d in partner.graph.input[0].type.tensor_type.shape.dim)
    op = graph.op
    planes = op("Transpose", op("Cast", INPUT, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    # The image has been smoothed once on its way here, so the sharper filter.
    planes = op("Resize", planes, "", "", [1, 3, height, width], mode="cubic")
    pixels = op("Cast", op("Round", op("Clip", planes, 0.0, 255.0)), to=TensorProto.UINT8)
    return op("Transpose", pixels, perm=[0, 2, 3, 1])
