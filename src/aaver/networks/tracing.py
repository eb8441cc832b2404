"""From a PyTorch module to an ONNX graph."""

import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn

from aaver.console import quiet

OPSET = 18


def to_onnx(
    network: nn.Module, example: Tensor, names: list[str], free_axes: Mapping[int, object]
) -> onnx.ModelProto:
    """`names` are the one input's and then the outputs'."""
    # The exporter's notes are about its own internals.
    with quiet("torch.onnx"), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(dict(free_axes),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program.model_proto
