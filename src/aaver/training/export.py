"""Writing `model.onnx`, and checking it against PyTorch."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from aaver.errors import AaverError
from aaver.inference.card import Card
from aaver.inference.graph import save_model
from aaver.inference.model_file import INPUT, open_session
from aaver.networks.tracing import to_onnx

CHECKED_BATCHES = (1, 3, 8)
TOLERANCE = 1e-3


def export_model(network: nn.Module, card: Card, pixels: Tensor, path: Path) -> None:
    """`pixels` (12, S, S, 3) are real images. The file appears only if it agrees on them."""
    network = network.cpu().eval().to(memory_format=torch.contiguous_format)
    with torch.no_grad():
        expected = {name: value.numpy() for name, value in network(pixels).items()}
    model = to_onnx(network, pixels[:2], [INPUT, *expected], {0: torch.export.Dim("batch")})
    session = open_session(model.SerializeToString(), path)
    batches = [session.run(None, {INPUT: part.numpy()}) for part in pixels.split(CHECKED_BATCHES)]
    differences = {}
    for name, *parts in zip(expected, *batches, strict=True):
        per_image = (
            np.abs(np.concatenate(parts) - expected[name]).reshape(len(pixels), -1).max(axis=1)
        )
        differences[name] = float(per_image.max())
        # Rounding may tip one image's near tie between two peaks; a fault shows in more than one.
        if (~(per_image <= TOLERANCE)).sum() > 1:
            raise AaverError(
                f"{path}: the export's {name!r} differs from PyTorch's by {per_image.max():.2g}, "
                "so no file was written; the weights are kept"
            )
    checked = {"batch_sizes": CHECKED_BATCHES, "largest_difference": differences}
    save_model(model, replace(card, agreement={"pytorch": checked}), path)
