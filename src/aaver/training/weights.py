"""Tensors on disk, as safetensors: opening them runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from aaver.errors import AaverError
from aaver.files import PathLike, digest, replacing
from aaver.inference.card import Card
from aaver.inference.shipped import WEIGHTS, locate
from aaver.networks.layers import copy_shared
from aaver.training.build import Net, build_network
from aaver.training.recipe import Recipe, make_recipe

# Parts that a run may add to a network that it starts from.
NEW_PARTS = ("deep_head.", "attributes.", "up.", "down.")
# These are fitted again in any case, so new parts only widen them.
FITTED = ("projection.", "attributes.", "means", "gains")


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

    def shares_paths(self, recipe: Recipe) -> bool:
        """Whether these weights can start the identity paths of the recipe's network."""
        return not self._differs(recipe, "backbone", "mlp")

    def network(self, recipe: Recipe) -> Net:
        """Return the recipe's network with these weights.

        Another variant of the paper's network takes the pose networks and, if its backbone and MLPs
        are the same, what the two have in common of their paths.
        """
        if self.card.changes:
            raise AaverError(
                f"{self.path}: its network has parts that no recipe describes "
                f"({', '.join(self.card.changes)}), so no run can start from it"
            )
        is_variant = self._differs(
            recipe, "backbone", "mlp", "branches", "shared_layer", "selection"
        )
        network = build_network(recipe.network, download=not self.shares_paths(recipe))
        try:
            if is_variant:
                for part in ("coarse", "refine"):
                    network.get_submodule(part).load_state_dict(self._part(part))
                for part in ("global_path", "local_path") if self.shares_paths(recipe) else ():
                    copy_shared(self._part(part), network.get_submodule(part))
            else:
                network.load_state_dict(self._completed(network.state_dict()))
        except RuntimeError as error:
            raise AaverError(
                f"{self.path}: these weights, of the recipe {self.card.name!r}, do not fit the "
                f"network of the recipe {recipe.name!r}; leave out --recipe to use their own"
            ) from error
        return network

    def _completed(self, fresh: dict[str, Tensor]) -> dict[str, Tensor]:
        tensors = {name: t for name, t in fresh.items() if name.startswith(NEW_PARTS)}
        for name, old in self.tensors.items():
            tensors[name] = old
            if name.startswith(FITTED) and name in fresh and old.shape != fresh[name].shape:
                shared = tuple(map(slice, map(min, old.shape, fresh[name].shape)))
                tensors[name] = torch.zeros_like(fresh[name])
                tensors[name][shared] = old[shared]
        return tensors

    def _part(self, name: str) -> dict[str, Tensor]:
        pairs = ((key.partition("."), tensor) for key, tensor in self.tensors.items())
        return {rest: tensor for (first, _, rest), tensor in pairs if first == name}

    def _differs(self, recipe: Recipe, *keys: str) -> bool:
        """Tell two of the paper's networks apart by these keys."""
        ours, theirs = recipe.network, self.recipe().network
        return ours.kind == theirs.kind == "paper" and any(
            getattr(ours, key) != getattr(theirs, key) for key in keys
        )
