"""Tensors on disk, as safetensors: opening them runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from aaver.errors import AaverError
from aaver.files import PathLike, digest, replacing
from aaver.inference.card import Card
from aaver.inference.model_file import locate
from aaver.training.build import Net, build_network
from aaver.training.recipe import Recipe, make_recipe

WEIGHTS = "weights.safetensors"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save({k: v.cpu().contiguous() for k, v in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            # Cloned, so that no mapping of the file stays open while it is being replaced.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            return tensors, file.metadata() or {}
    except SafetensorError as error:
        raise AaverError(f"{path}: not a readable safetensors file ({error})") from error


@dataclass(frozen=True)
class Origin:
    """The finished run that `--from` names."""

    path: Path
    tensors: dict[str, Tensor]
    card: Card
    digest: str

    @classmethod
    def open(cls, run: PathLike) -> Self:
        path = locate(run, WEIGHTS)
        tensors, metadata = read_tensors(path)
        return cls(path, tensors, Card.from_metadata(metadata, path), digest(path).hex())

    def recipe(self, settings: Mapping[str, object] | None = None) -> Recipe:
        return make_recipe(self.card.recipe or {}, settings, self.path)

    def network(self, recipe: Recipe) -> Net:
        """Return the recipe's network with these weights.

        The paper's network may change its identity paths: they then start from their pretrained
        weights, and only the pose networks come from here.
        """
        ours, theirs = recipe.network, self.recipe().network
        only_pose = (
            ours.kind == "paper"
            and theirs.kind == "paper"
            and (ours.backbone, ours.mlp) != (theirs.backbone, theirs.mlp)
        )
        network = build_network(ours, download=only_pose)
        tensors = self.tensors
        if only_pose:
            pose = ("coarse.", "refine.")
            tensors = {k: v for k, v in network.state_dict().items() if not k.startswith(pose)}
            tensors |= {k: v for k, v in self.tensors.items() if k.startswith(pose)}
        try:
            network.load_state_dict(tensors)
        except RuntimeError as error:
            raise AaverError(
                f"{self.path}: these weights, of the recipe {self.card.name!r}, do not fit the "
                f"network of the recipe {recipe.name!r}; leave out --recipe to use their own"
            ) from error
        return network
