"""Vehicle re-identification: find the same vehicle again in another camera's footage."""

import os
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from aaver.errors import AaverError, needs_extra
from aaver.openmp import refuse_beside

if TYPE_CHECKING:
    from aaver.api.comparing import compare
    from aaver.api.gallery import Gallery
    from aaver.api.searching import search
    from aaver.datasets import read_dataset
    from aaver.evaluation.calibrating import calibrate
    from aaver.evaluation.evaluate import evaluate
    from aaver.inference.embedder import Embedder
    from aaver.inference.importing import import_model
    from aaver.inference.quantizing import export_int8
    from aaver.retrieval.reranking import Reranking, rerank
    from aaver.training.ablation import ablate
    from aaver.training.changes import Changes
    from aaver.training.trainer import train
    from aaver.video.detector import Detector

__all__ = [
    "AaverError",
    "Changes",
    "Detector",
    "Embedder",
    "Gallery",
    "Reranking",
    "ablate",
    "calibrate",
    "compare",
    "evaluate",
    "export_int8",
    "import_model",
    "read_dataset",
    "rerank",
    "search",
    "train",
]

# Both report usage to their makers by default. They read this when they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Imported on first use, so that the command starts fast and only training loads PyTorch.
_HOMES = {
    "Changes": "training.changes",
    "Detector": "video.detector",
    "Embedder": "inference.embedder",
    "Gallery": "api.gallery",
    "Reranking": "retrieval.reranking",
    "ablate": "training.ablation",
    "calibrate": "evaluation.calibrating",
    "compare": "api.comparing",
    "evaluate": "evaluation.evaluate",
    "export_int8": "inference.quantizing",
    "import_model": "inference.importing",
    "read_dataset": "datasets",
    "rerank": "retrieval.reranking",
    "search": "api.searching",
    "train": "training.trainer",
}
_EXTRAS = {"training": "train", "video": "video"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'aaver' has no attribute {name!r}")
        if _HOMES[name].startswith("training"):
            refuse_beside("faiss")
        extra = _EXTRAS.get(_HOMES[name].partition(".")[0])
        with needs_extra(extra) if extra else nullcontext():
            return getattr(import_module(f"aaver.{_HOMES[name]}"), name)
