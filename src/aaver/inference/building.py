"""Writing an ONNX graph from NumPy weights, with standard operators only."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[Any]]
Shapes = Mapping[str, tuple[int, Sequence[int | str]]]  # by name: the element type and the shape

OPSET, IR_VERSION = 20, 10
# Without VNNI, x86 adds pairs of products in 16 bits. Weights of 7 bits cannot overflow that.
LARGEST_WEIGHT = 64


class Graph:
    """Each method adds nodes, and returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{kind}{len(self.nodes)}.{index}" for index in range(count)]
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def unit(self, rows: str) -> str:
        return self.op("Div", rows, self.op("ReduceL2", rows, [-1]))

    def linear(self, rows: str, weight: NDArray[Any], bias: NDArray[Any] | None = None) -> str:
        """Rows (T, I) and a weight (O, I) to (T, O)."""
        product = self.op("MatMul", rows, weight.T)
        return product if bias is None else self.op("Add", product, bias)

    def linear_int8(self, rows: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        """The same on integers, with the rows' range measured at each run."""
        steps = np.abs(weight).max(axis=1).clip(min=1e-12) / LARGEST_WEIGHT
        levels = np.rint(weight.T / steps).astype(np.int8)
        integers, step, zero = self.ops("DynamicQuantizeLinear", 3, rows)
        product = self.op("MatMulInteger", integers, levels, zero)
        product = self.op("Cast", product, to=TensorProto.FLOAT)
        return self.op("Add", self.op("Mul", product, self.op("Mul", step, steps)), bias)

    def include(self, model: onnx.ModelProto, source: str) -> dict[str, str]:
        """Run another model of one input on `source`. Return its outputs' names here."""
        prefix = f"part{len(self.nodes)}/"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        self.nodes += [helper.make_node("Identity", [source], [graph.input[0].name]), *graph.node]
        self.constants += graph.initializer
        return {output.name.removeprefix(prefix): output.name for output in graph.output}

    def model(self, inputs: Shapes, outputs: Mapping[str, str]) -> onnx.ModelProto:
        """`outputs` gives the result that each of the model's outputs stands for."""
        named = [helper.make_node("Identity", [result], [name]) for name, result in outputs.items()]
        graph = helper.make_graph(
            [*self.nodes, *named],
            "aaver",
            [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name
