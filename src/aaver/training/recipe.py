"""Recipes: what a TOML file may say, and how `--set` changes it."""

import difflib
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from aaver.errors import AaverError, UsageError
from aaver.files import PathLike, read_text

BUILT_IN = Path(__file__).parent / "recipes"

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Width = Annotated[int, Field(ge=2, le=8192)]


def _refuse_unknown(table: object, known: Collection[str]) -> None:
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            (nearest,) = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise ValueError(f"unknown key {key!r}; the nearest is {nearest!r}")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: object) -> object:
        _refuse_unknown(values, cls.model_fields)
        return values


class Network(Section):
    size: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    backbone: str
    pretrained: bool = True
    sigma: Positive = 2.0
    sum_neighbours: bool = False


class PaperNetwork(Network):
    kind: Literal["paper"]
    coarse_weights: str
    coarse_widths: Annotated[list[Width], Field(min_length=5, max_length=5)]
    hourglass_width: Width
    mlp: Annotated[list[Width], Field(min_length=1)]
    branches: Literal["global", "single", "dual"] = "dual"
    shared_layer: Literal["input", "res1", "res2", "res3", "res4"] = "res2"
    selection: Literal["adaptive", "combined"] = "adaptive"


class FastNetwork(Network):
    kind: Literal["fast"]
    sigma: Positive = 4.0
    pose_width: Width = 64
    local_width: Width = 256
    local_weight: Weight = 0.6
    texture_weight: Weight = 0.8
    dimensions: Width = 384
    shrinkage: Positive = 0.3
    evenness: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    mirror: bool = True
    frozen_stride: Literal[0, 2, 4, 8] = 0
    frozen_filters: bool = False
    frozen_norms: bool = False
    deep_width: Annotated[int, Field(ge=0, le=8192)] = 0
    attributes: bool = False


class SiglipNetwork(Section):
    kind: Literal["siglip"]
    size: Literal[224] = 224
    rank: Annotated[int, Field(ge=1, le=768)] = 32
    token_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    # Of the words vector alone, or also of the identity vector and the four summaries.
    lengths: tuple[Weight] | tuple[Weight, Weight, Weight, Weight, Weight, Weight]
    dimensions: Annotated[int, Field(ge=2, le=1024)] = 384
    shrinkage: Positive = 0.3
    evenness: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    partner: str = ""
    partner_share: Share = 0.3


class Augment(Section):
    flip: Share = 0.5
    zoom: Annotated[float, Field(ge=0, le=0.5)] = 0.12
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.06
    degrees: Annotated[float, Field(ge=0, le=180)] = 6.0
    light: Share = 0.25
    tint: Share = 0.03
    blur: Share = 0.0
    erase: Share = 0.3
    decoys: Share = 0.0


class PaperLosses(Section):
    target_sigma: Positive = 2.0
    orientation: Weight = 10.0
    alpha: Positive = 12.0
    smoothing: Share = 0.1
    local: Weight = 1.0


class IdentityLosses(Section):
    scale: Positive = 10.0
    margin: Share = 0.25
    smoothing: Share = 0.1
    contrastive: Weight = 1.0
    temperature: Positive = 0.17


class SiglipLosses(IdentityLosses):
    anchor: Weight = 4.0


class FastLosses(IdentityLosses):
    target_sigma: Positive = 1.0
    position: Weight = 3.0
    visibility: Weight = 2.0
    orientation: Weight = 1.0
    whole: Weight = 1.0
    local: Weight = 0.5
    teacher: Weight = 20.0


class Stage(Section):
    epochs: Weight
    batch: Annotated[int, Field(ge=2, le=65536)]
    learning_rate: Positive
    head_rate: Positive = 1.0
    weight_decay: Weight = 0.05
    warmup: Share = 0.08
    chunk: Annotated[int, Field(ge=4)] = 256
    per_vehicle: Annotated[int, Field(ge=1)] = 1
    pose_repeats: Annotated[int, Field(ge=1, le=100)] = 1


class BaseRecipe(Section):
    STAGES: ClassVar[tuple[str, ...]]

    name: str
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    licence: str = ""
    augment: Augment = Augment()
    stages: dict[str, Stage]

    @field_validator("stages", mode="before")
    @classmethod
    def _require_the_networks_stages(cls, stages: object) -> object:
        _refuse_unknown(stages, cls.STAGES)
        if isinstance(stages, dict) and len(stages) < len(cls.STAGES):
            raise ValueError(f"this network needs the stages {', '.join(cls.STAGES)}")
        return stages

    def has_stage(self, name: str) -> bool:
        return self.stages[name].epochs > 0


class PaperRecipe(BaseRecipe):
    STAGES = ("pretrain", "coarse", "refine", "global", "fusion")

    network: PaperNetwork
    losses: PaperLosses = PaperLosses()

    def has_stage(self, name: str) -> bool:
        spare = {"global": "fusion", "single": "global"}.get(self.network.branches)
        return name != spare and super().has_stage(name)


class FastRecipe(BaseRecipe):
    STAGES = ("joint",)

    network: FastNetwork
    losses: FastLosses = FastLosses()


class SiglipRecipe(BaseRecipe):
    STAGES = ("tune",)

    network: SiglipNetwork
    losses: SiglipLosses = SiglipLosses()


Recipe = PaperRecipe | FastRecipe | SiglipRecipe
KINDS: dict[object, type[Recipe]] = {
    "fast": FastRecipe,
    "paper": PaperRecipe,
    "siglip": SiglipRecipe,
}


def load_recipe(source: PathLike, settings: Mapping[str, object] | None = None) -> Recipe:
    """Read a built-in recipe by name, or a TOML file, then apply settings by dotted key."""
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    path = BUILT_IN / f"{source}.toml" if source in names else Path(source)
    if not path.is_file():
        raise UsageError(f"{source}: neither a file nor one of the recipes {', '.join(names)}")
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise AaverError(f"{path}: {error}") from error
    return make_recipe({"name": path.stem, **values}, settings, source)


def make_recipe(
    values: dict[str, Any], settings: Mapping[str, object] | None, source: object
) -> Recipe:
    for key, value in (settings or {}).items():
        values = _with_setting(values, key.split("."), value)
    kind = dict(flatten(values)).get("network.kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise UsageError(
            f"recipe {source}: network.kind must be 'fast' or 'paper' or 'siglip', not {kind!r}"
        )
    try:
        return KINDS[kind].model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise UsageError(": ".join(filter(None, [f"recipe {source}", where, cause]))) from error


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield a nested table's values by dotted key."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _with_setting(table: object, keys: list[str], value: object) -> dict[str, Any]:
    table = table if isinstance(table, dict) else {}
    key, *deeper = keys
    return {**table, key: _with_setting(table.get(key), deeper, value) if deeper else value}
