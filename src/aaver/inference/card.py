"""What a model file says about itself."""

import base64
import json
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from aaver.errors import AaverError
from aaver.files import DIGEST_BYTES

FORMAT = 1
METADATA_KEY = "aaver"


@dataclass(frozen=True)
class Card:
    """Stored as JSON in the metadata of `model.onnx` and `weights.safetensors`."""

    name: str
    width: int
    height: int
    recipe: dict[str, Any] | None = None
    # One entry a data set: its name, and its counts of images and vehicles.
    trained_on: list[dict[str, Any]] = field(default_factory=list)
    licences: list[str] = field(default_factory=list)
    # Hashes stand in for names, because file and vehicle names are often number plates.
    training_files: frozenset[bytes] = frozenset()
    # How closely this file follows the network that it was made from.
    agreement: dict[str, Any] = field(default_factory=dict)
    # How widely the cosines of different vehicles scatter, and weights fitted on a user's labels.
    spread: float | None = None
    verdict_weights: list[float] | None = None
    # Whether the paper's ResNets were pre-trained on CompCars, and any parts of a researcher's own.
    compcars: bool = False
    changes: list[str] = field(default_factory=list)

    def inheriting(self, source: "Card") -> Self:
        """Add the data and the terms of a model that this one was made from."""
        own = [entry for entry in self.trained_on if entry not in source.trained_on]
        return replace(
            self,
            trained_on=source.trained_on + own,
            licences=list(dict.fromkeys(source.licences + self.licences)),
            training_files=source.training_files | self.training_files,
        )

    def to_metadata(self) -> dict[str, str]:
        packed = base64.b64encode(b"".join(sorted(self.training_files))).decode()
        values = {"format": FORMAT, **asdict(self), "training_files": packed}
        return {METADATA_KEY: json.dumps(values)}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], source: object) -> Self:
        if METADATA_KEY not in metadata:
            raise AaverError(f"{source}: not an aaver model; wrap it with 'aaver model import'")
        try:
            values = json.loads(metadata[METADATA_KEY])
            if values["format"] > FORMAT:
                raise AaverError(
                    f"{source}: model format {values['format']} is newer than this aaver reads "
                    f"({FORMAT}); upgrade aaver"
                )
            packed = base64.b64decode(values["training_files"])
            values["training_files"] = frozenset(
                packed[start : start + DIGEST_BYTES]
                for start in range(0, len(packed), DIGEST_BYTES)
            )
            return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})
        except (ValueError, KeyError, TypeError) as error:
            raise AaverError(f"{source}: the model's description is damaged ({error!r})") from error
