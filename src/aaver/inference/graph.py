"""Reading and writing a model file's graph."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from aaver.errors import AaverError, UsageError, one_line
from aaver.files import PathLike, replacing
from aaver.inference.card import METADATA_KEY, Card
from aaver.inference.model_file import ModelFile
from aaver.outputs import check_output


def check_target(target: Path, source: Path) -> None:
    if target.suffix.lower() != ".onnx":
        raise UsageError(f"{target}: the output must be another file, whose name ends in .onnx")
    check_output(target, "a model file", _has_card, [source])


def _has_card(path: Path) -> bool:
    return any(entry.key == METADATA_KEY for entry in load_graph(path).metadata_props)


def copy_model(model: PathLike, target: Path) -> Path:
    file = ModelFile(model)
    check_target(target, file.path)
    with replacing(target) as partial:
        partial.write_bytes(file.content)
    return target


def save_model(model: onnx.ModelProto, card: Card, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(with_card(model, card).SerializeToString())


def with_card(model: onnx.ModelProto, card: Card) -> onnx.ModelProto:
    """Make the card the model's only metadata."""
    graph = model.graph
    # Exporters note stack traces here, which hold paths on the machine that made the file.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.helper.set_model_props(model, card.to_metadata())
    return model


def projected(model: onnx.ModelProto, matrix: NDArray[np.float32]) -> onnx.ModelProto:
    """Send the model's `embedding` through a matrix (D, D), and back to unit length."""
    graph = model.graph
    before, weight, after = (f"projected{len(graph.node)}/{n}" for n in ("in", "weight", "out"))
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [before if name == "embedding" else name for name in names]
    graph.initializer.append(onnx.numpy_helper.from_array(matrix.T.copy(), weight))
    graph.node.append(onnx.helper.make_node("MatMul", [before, weight], [after]))
    graph.node.append(onnx.helper.make_node("LpNormalization", [after], ["embedding"], axis=1))
    return model


def load_graph(path: Path) -> onnx.ModelProto:
    """Read an ONNX file. Weights in files beside it are read too, from that folder only."""
    try:
        return onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise AaverError(f"{path}: cannot be loaded as ONNX ({one_line(error)})") from error
