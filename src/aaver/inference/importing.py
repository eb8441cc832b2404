"""`aaver model import`: wrapping someone else's ONNX network as a model file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from aaver.errors import AaverError, UsageError, one_line
from aaver.files import PathLike
from aaver.inference.card import METADATA_KEY, Card
from aaver.inference.graph import check_target, load_graph, save_model
from aaver.inference.model_file import INPUT, open_session
from aaver.inference.shipped import locate

OPSET = 13  # the first with per-channel quantisation
MAX_SIDE = 2048


def import_model(
    network: PathLike,
    out: PathLike,
    *,
    channels: Literal["rgb", "bgr"],
    mean: Sequence[float],
    std: Sequence[float],
    size: tuple[int, int] | None = None,
    output: str | None = None,
    licence: str | None = None,
) -> None:
    """Wrap a network that takes floats (N, 3, height, width) and gives a vector an image.

    It is fed `(pixels - mean) / std`, with pixels from 0 to 255 and all three in the order of
    `channels`. `size` is a width and a height, needed if the file does not fix them.
    """
    source, target = locate(network), Path(out)
    check_target(target, source)
    if channels not in ("rgb", "bgr") or len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise UsageError("channels is rgb or bgr; mean and std have 3 values, those of std above 0")
    if 0 < max(mean) < 1 and max(std) < 1:
        raise UsageError("mean and std apply to pixels from 0 to 255: multiply these by 255")
    theirs = load_graph(source)
    if any(entry.key == METADATA_KEY for entry in theirs.metadata_props):
        raise AaverError(f"{source}: it is an aaver model already")
    batch, width, height = _input_shape(theirs.graph, size, source)
    _keep_output(theirs.graph, output, source)
    try:
        model = _wrap(theirs, batch, (width, height), channels, mean, std)
    except RuntimeError as error:
        raise AaverError(
            f"{source}: its operators cannot be updated ({one_line(error)})"
        ) from error
    _check(model, width, height, source)
    save_model(
        model, Card(source.stem, width, height, licences=[licence] if licence else []), target
    )


def _input_shape(
    graph: onnx.GraphProto, size: tuple[int, int] | None, source: Path
) -> tuple[int, int, int]:
    """Return the fixed batch size or 0, the width and the height."""
    # Old exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    shape = [d.dim_value for d in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
    if len(shape) != 4 or shape[1] not in (0, 3):
        raise AaverError(f"{source}: the network must have one input of (batch, 3, height, width)")
    del graph.input[:]
    graph.input.extend(inputs)
    fixed = shape[3], shape[2]
    width, height = size or fixed
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise UsageError(f"{source}: give the input's size, from 1 to {MAX_SIDE} pixels a side")
    if min(fixed) > 0 and (width, height) != fixed:
        raise UsageError(f"{source}: its input is fixed at {fixed[0]}x{fixed[1]}")
    return max(shape[0], 0), width, height


def _keep_output(graph: onnx.GraphProto, name: str | None, source: Path) -> None:
    chosen = [value for value in graph.output if name in (None, value.name)]
    if len(chosen) != 1:
        names = ", ".join(value.name for value in graph.output)
        raise UsageError(f"{source}: name the output that is the vector, one of {names}")
    del graph.output[:]
    graph.output.extend(chosen)


def _wrap(
    theirs: onnx.ModelProto,
    batch: int,
    size: tuple[int, int],
    channels: str,
    mean: Sequence[float],
    std: Sequence[float],
) -> onnx.ModelProto:
    if max(o.version for o in theirs.opset_import if o.domain in ("", "ai.onnx")) < OPSET:
        theirs.ir_version = max(theirs.ir_version, 7)
        theirs = version_converter.convert_version(theirs, OPSET)
    model = compose.add_prefix(theirs, "imported/")
    inner, node = model.graph, helper.make_node
    constants: dict[str, NDArray[Any]] = {
        "order": np.array([0, 1, 2] if channels == "rgb" else [2, 1, 0], np.int64),
        "mean": np.array(mean, np.float32),
        "std": np.array(std, np.float32),
    }
    nodes = [
        node("Cast", [INPUT], ["floats"], to=TensorProto.FLOAT),
        node("Gather", ["floats", "order"], ["ordered"], axis=3),
        node("Sub", ["ordered", "mean"], ["centred"]),
        node("Div", ["centred", "std"], ["scaled"]),
        node("Transpose", ["scaled"], ["planes"], perm=[0, 3, 1, 2]),
        node(
            "Cast", ["planes"], [inner.input[0].name], to=inner.input[0].type.tensor_type.elem_type
        ),
        *inner.node,
        node("Cast", [inner.output[0].name], ["vector"], to=TensorProto.FLOAT),
        node("Flatten", ["vector"], ["flat"]),
        node("LpNormalization", ["flat"], ["embedding"], axis=1),
    ]
    rows = batch or "batch"
    graph = helper.make_graph(
        nodes,
        "imported",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [rows, size[1], size[0], 3])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [rows, None])],
        [*inner.initializer, *(numpy_helper.from_array(v, name) for name, v in constants.items())],
    )
    model.graph.CopyFrom(graph)
    return model


def _check(model: onnx.ModelProto, width: int, height: int, source: Path) -> None:
    session = open_session(model.SerializeToString(), source)
    rows = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value or 3
    noise = np.random.default_rng(0).integers(256, size=(rows, height, width, 3), dtype=np.uint8)
    try:
        (vectors,) = session.run(None, {INPUT: noise})
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise AaverError(
            f"{source}: it does not run at {width}x{height} ({one_line(error)})"
        ) from error
    if len(vectors) != rows or not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3):
        raise AaverError(f"{source}: it does not give one finite, non-zero vector for each image")
