"""Vehicle re-identification: find the same vehicle again in another camera's footage."""

from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from aaver.errors import AaverError, needs_extra

if TYPE_CHECKING:
    from aaver.datasets import read_dataset
    from aaver.evaluation.evaluate import evaluate
    from aaver.gallery.search import search
    from aaver.inference.embedder import Embedder
    from aaver.inference.importing import import_model
    from aaver.inference.quantizing import export_int8
    from aaver.retrieval.reranking import Reranking, rerank
    from aaver.training.trainer import train

__all__ = [
    "AaverError",
    "Embedder",
    "Reranking",
    "evaluate",
    "export_int8",
    "import_model",
    "read_dataset",
    "rerank",
    "search",
    "train",
]

# Imported on first use, so that the command starts fast and only training loads PyTorch.
_HOMES = {
    "Embedder": "inference.embedder",
    "Reranking": "retrieval.reranking",
    "evaluate": "evaluation.evaluate",
    "export_int8": "inference.quantizing",
    "import_model": "inference.importing",
    "read_dataset": "datasets",
    "rerank": "retrieval.reranking",
    "search": "gallery.search",
    "train": "training.trainer",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'aaver' has no attribute {name!r}")
        with needs_extra("train") if name == "train" else nullcontext():
            return getattr(import_module(f"aaver.{_HOMES[name]}"), name)
