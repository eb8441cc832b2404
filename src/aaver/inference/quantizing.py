"""`aaver model export --int8`: static quantisation, from ONNX to ONNX."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
from onnxruntime import quantization

from aaver.console import quiet
from aaver.errors import AaverError, ImageError
from aaver.files import PathLike
from aaver.images import Crop, ImageSource, read_crop
from aaver.inference.embedder import Descriptions, Embedder
from aaver.inference.graph import check_target, load_graph, save_model
from aaver.inference.model_file import INPUT
from aaver.pose import PAPER_GRID, VISIBLE_FROM

CALIBRATION_IMAGES = 256
CHECKED_IMAGES = 256
LEAST_IMAGES = 16
LEAST_COSINE = 0.9
# The first layers' channels differ most in range, so one 8-bit scale for all costs most there.
FLOAT_SHARE = 1 / 8
# Between two convolutions these run on integers too, which saves converting there and back.
CARRIERS = {"Add", "Relu", "Clip", "MaxPool", "Resize"}


@dataclass(frozen=True)
class Exported:
    model: Path
    agreement: dict[str, Any]
    failed: list[ImageError]


def export_int8(
    model: PathLike, images: Sequence[ImageSource], out: PathLike | None = None
) -> Exported:
    """Calibrate on some of the images, and measure the agreement with `model` on others."""
    original = Embedder(model)
    card, source = original.card, original.file.path
    target = Path(out) if out else source.with_stem(f"{source.stem}-int8")
    check_target(target, source)
    graph = load_graph(source)
    if any(node.op_type.endswith("QuantizeLinear") for node in graph.graph.node):
        raise AaverError(f"{source}: it is quantised already")

    order = np.random.default_rng(0).permutation(len(images))[: CALIBRATION_IMAGES + CHECKED_IMAGES]
    read = [read_crop(images[row], (card.width, card.height)) for row in order]
    pixels = [crop.pixels for crop in read if isinstance(crop, Crop)]
    if len(pixels) < LEAST_IMAGES:
        raise AaverError(f"int8 needs at least {LEAST_IMAGES} readable images, not {len(pixels)}")
    calibration, checked = pixels[::2], pixels[1::2]

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "draft.onnx"
        _quantize_static(graph, calibration, draft)
        save_model(quantized := load_graph(draft), card, draft)
        agreement = _agreement(original.describe(checked), Embedder(draft).describe(checked))
    if agreement["mean_cosine"] < LEAST_COSINE:
        raise AaverError(
            f"{source}: in int8 its vectors keep a cosine of only {agreement['mean_cosine']:.2f} "
            "with the original's, so no file was written"
        )
    stored = {**card.agreement, "unquantised": agreement}
    save_model(quantized, replace(card, name=f"{card.name} (int8)", agreement=stored), target)
    return Exported(target, agreement, [error for error in read if isinstance(error, ImageError)])


def _quantize_static(model: onnx.ModelProto, pixels: Iterable[Any], path: Path) -> None:
    # The quantiser advises through `logging.warning`, which would give the root logger a handler.
    with quiet(None), patch.object(logging.root, "handlers", [logging.NullHandler()]):
        quantization.quantize_static(
            model,
            path,
            _Feed(pixels),
            nodes_to_quantize=_convolutional_nodes(model.graph),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
            # Without VNNI, x86 adds pairs of products in 16 bits. Weights of 7 bits cannot
            # overflow that, so one file is right on every processor.
            reduce_range=True,
            # Each image's extremes are averaged, so that one outlier does not set the range.
            extra_options={"CalibMovingAverage": True},
        )


class _Feed:
    def __init__(self, pixels: Iterable[Any]) -> None:
        self._feeds = ({INPUT: image[None]} for image in pixels)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def _convolutional_nodes(graph: onnx.GraphProto) -> list[str]:
    """Name the convolutions and what joins them. Peaks, selection and pooling stay in float."""
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"  # imported graphs may have no names
    convolutions = [node.name for node in graph.node if node.op_type == "Conv"]
    del convolutions[: int(FLOAT_SHARE * len(convolutions))]
    if not convolutions:
        raise AaverError("the model has no convolutions to quantise")
    names, quantized = [], set[str]()
    for node in graph.node:
        operands = node.input if node.op_type == "Add" else node.input[:1]
        if node.name in convolutions or (
            node.op_type in CARRIERS and quantized.issuperset(operands)
        ):
            names.append(node.name)
            quantized.update(node.output)
    return names


def _agreement(before: Descriptions, after: Descriptions) -> dict[str, Any]:
    cosines = (before.embedding * after.embedding).sum(axis=1)
    agreement = {
        "images": len(cosines),
        "mean_cosine": float(cosines.mean()),
        "least_cosine": float(cosines.min()),
    }
    if before.keypoints is not None and after.keypoints is not None:
        moved = (before.keypoints - after.keypoints)[..., :2] / before.sizes[:, None] * PAPER_GRID
        visible = before.keypoints[..., 2] >= VISIBLE_FROM
        agreement["keypoint_shift"] = float(
            np.linalg.norm(moved[visible], axis=1).sum() / max(visible.sum(), 1)
        )
    if before.orientation is not None and after.orientation is not None:
        same = before.orientation.argmax(axis=1) == after.orientation.argmax(axis=1)
        agreement["same_orientation"] = float(100 * same.mean())
    return agreement
