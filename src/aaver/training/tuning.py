"""Tuning SigLIP. The frozen blocks run once for each image, as they do in the model file."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.inference.assembly import ONE_IMAGE, frozen_blocks, last_blocks, tuned_tower
from aaver.inference.model_file import INPUT, open_session
from aaver.inference.siglip import WIDTH
from aaver.networks.siglip import SiglipNet
from aaver.training.data import Batch, TrainingData
from aaver.training.fast_losses import CosineSoftmax
from aaver.training.objective import Objective
from aaver.training.projecting import refit, rows_to_fit
from aaver.training.recipe import SiglipRecipe
from aaver.training.remembering import Arrays, remembered

# Of the projection inside the loss. It is evened, so that colour and type do not drown the rest.
LOSS_DIMENSIONS, LOSS_SHRINKAGE, LOSS_EVENNESS = 384, 0.3, 0.15


def run_frozen_blocks(network: SiglipNet, data: TrainingData, path: Path) -> None:
    """Keep each image's tokens, and what SigLIP as published makes of them."""
    tower = tuned_tower({"ranges": network.ranges.cpu().numpy()})
    tokens, summaries = frozen_blocks(tower)
    top = last_blocks(tower, tokens)
    outputs = {
        "tokens": tokens,
        "summaries": summaries,
        "words": tower.pooled(top),
        "summary": tower.summary(top),
    }
    session = open_session(tower.graph.model(ONE_IMAGE, outputs).SerializeToString(), path)

    def run(row: int) -> Arrays:
        return dict(zip(outputs, session.run(None, {INPUT: data.pixels(row)[None]}), strict=True))

    data.frozen = remembered(path, len(data), run, "Running the frozen blocks")


def stored(data: TrainingData, name: str, rows: list[int], device: torch.device) -> Tensor:
    assert data.frozen is not None
    return torch.from_numpy(np.asarray(data.frozen[name][rows])).to(device).float()


class TuneStage(Objective):
    """Identity losses on the identity head and the last summary. An anchor holds the `words`
    vector where it was, and with it what the blocks know of the world."""

    uses_pixels = False
    usual_words: Tensor

    def __init__(self, network: SiglipNet, recipe: SiglipRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network, self.data, self.config = network, data, recipe.losses
        self.token_share = recipe.network.token_share
        rows, cpu = list(range(len(data))), torch.device("cpu")
        words, summary = (stored(data, name, rows, cpu)[:, 0] for name in ("words", "summary"))
        self.register_buffer("usual_words", words.mean(dim=0), persistent=False)
        # The loss starts from all that a linear map can do, so the blocks learn only the rest.
        self.norm = nn.BatchNorm1d(2 * WIDTH, affine=False)
        plain = F.batch_norm(torch.cat([words, summary], dim=1), None, None, training=True)
        self.damping = nn.Linear(2 * WIDTH, LOSS_DIMENSIONS, bias=False).requires_grad_(False)
        some = rows_to_fit(data)
        unit = F.normalize(plain[some])
        refit(self.damping, unit, data.vehicles[some], LOSS_SHRINKAGE, LOSS_EVENNESS)
        self.softmax = CosineSoftmax(LOSS_DIMENSIONS, data.vehicle_sources, recipe.losses)
        sums = torch.zeros_like(self.softmax.centres)
        self.softmax.centres.data = F.normalize(
            sums.index_add(0, data.vehicles, self.damping(plain))
        )
        self.body, self.heads = [network.down, network.up, self.norm], [self.softmax]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        rows, device, config = batch.rows.tolist(), batch.rows.device, self.config
        tokens = stored(self.data, "tokens", rows, device)
        # Leaving tokens out is this stage's augmentation, and its speed.
        kept = max(round(self.token_share * tokens.shape[1]), 1)
        places = torch.rand(tokens.shape[:2], device=device).topk(kept).indices
        top = self.network.top(tokens.take_along_dim(places.unsqueeze(2), dim=1), places)
        vectors = self.damping(self.norm(torch.cat([top.identity, top.summary], dim=1).float()))
        before = stored(self.data, "words", rows, device)[:, 0]
        kept_words = F.cosine_similarity(top.words - self.usual_words, before - self.usual_words)
        return {
            "identity": self.softmax.with_contrast(vectors, batch.vehicles),
            "anchor": config.anchor * (1 - kept_words).mean(),
        }
