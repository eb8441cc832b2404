"""What every reader yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aaver.images import Box, Region

RESEARCH_ONLY = "research use only"


@dataclass(frozen=True, slots=True)
class Record:
    """One image and what is known of it. Labels are text, as the user wrote them."""

    path: Path
    vehicle: str | None = None
    camera: str | None = None
    time: str | None = None
    track: str | None = None
    split: str | None = None
    # (20, 2): x and y in the upright picture's pixels, NaN where hidden.
    keypoints: NDArray[np.float32] | None = field(default=None, compare=False)
    orientation: int | None = None
    box: Box | None = None
    # The type and the colour, by those names, where they are known.
    attributes: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def image(self) -> Path | Region:
        return self.path if self.box is None else Region(self.path, self.box)


@dataclass(frozen=True)
class Dataset:
    """The records found at one source."""

    source: Path
    layout: str
    records: list[Record]
    # The benchmark's own protocols, the usual one first. Empty for a user's data.
    protocols: tuple[str, ...] = ()
    licence: str | None = None
    notes: list[str] = field(default_factory=list)  # on what was not read

    def split(self, name: str) -> list[Record]:
        return [record for record in self.records if record.split == name]

    def training_records(self) -> list[Record]:
        """Return the training split or, where nothing is split, every labelled record."""
        is_split = any(record.split for record in self.records)
        records = self.split("train") if is_split else self.records
        return [record for record in records if record.vehicle is not None]

    def counts(self) -> dict[str, dict[str, int]]:
        """Return what each split holds, and how many of its files are not on disk."""
        splits: dict[str, list[Record]] = {}
        for record in self.records:
            splits.setdefault(record.split or "no split", []).append(record)
        return {
            name: {
                "images": len(records),
                "vehicles": len({r.vehicle for r in records} - {None}),
                "cameras": len({r.camera for r in records} - {None}),
                "tracks": len({(r.vehicle, r.camera, r.track) for r in records if r.track}),
                "keypoints": sum(r.keypoints is not None for r in records),
                "missing": sum(not r.path.exists() for r in records),
            }
            for name, records in splits.items()
        }
