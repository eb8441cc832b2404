"""The training images of one or more data sets, as tensors."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from aaver.attributes import ATTRIBUTES
from aaver.console import progress_bar
from aaver.datasets import Dataset, Record, compcars
from aaver.errors import AaverError, ImageError
from aaver.files import digest
from aaver.images import read_crop
from aaver.parallel import ordered_map
from aaver.pose import KEYPOINTS

# Decoded images are kept in memory up to this size; beyond it, threads read them again.
CACHE_BYTES = 4 * 2**30
UNKNOWN = -1


class Batch(NamedTuple):
    pixels: Tensor  # (N, S, S, 3), from 0 to 255
    vehicles: Tensor  # (N,)
    keypoints: Tensor  # (N, 20, 2) as fractions of the side; NaN where hidden or unlabelled
    orientations: Tensor  # (N,); UNKNOWN where the image has no pose label
    rows: Tensor = torch.empty(0)  # (N,): each image's place in the data


@dataclass(frozen=True)
class _Sample:
    record: Record
    dataset: int
    digest: bytes
    original_size: tuple[int, int]
    pixels: NDArray[np.uint8] | None


class TrainingData:
    """Indexed by a whole batch's rows. Images that cannot be read are listed in `failed`."""

    def __init__(self, datasets: Sequence[Dataset], size: int, hold: bool = True) -> None:
        self.datasets = datasets
        self.size = (size, size)
        self.failed: list[ImageError] = []
        self._samples = self._read(hold)
        # Two data sets may each have a vehicle 12.
        numbers: dict[tuple[int, str | None], int] = {}
        self.vehicles = torch.tensor(
            [numbers.setdefault((s.dataset, s.record.vehicle), len(numbers)) for s in self._samples]
        )
        self.vehicle_count = len(numbers)
        if self.vehicle_count < 2:
            cause = f" ({self.failed[0]})" if self.failed else ""
            raise AaverError(f"training needs readable images of at least 2 vehicles{cause}")
        self.vehicle_sources = torch.tensor([dataset for dataset, _ in numbers])
        self.sources = np.array([sample.dataset for sample in self._samples])
        self.keypoints = torch.tensor(np.stack([_fractions(s) for s in self._samples]))
        orientations = (sample.record.orientation for sample in self._samples)
        self.orientations = torch.tensor([UNKNOWN if o is None else o for o in orientations])
        self.pose_is_given = self.has_pose
        # (N, classes) shares, which are all 0 where nothing is known.
        self.attributes = {
            name: (self._labels(name, values)[:, None] == torch.arange(len(values))).float()
            for name, values in ATTRIBUTES.items()
        }
        self.teacher_vectors: Tensor | None = None  # (N, D)
        self.frozen: NDArray[np.void] | None = None  # what SigLIP's frozen blocks give

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, rows: list[int]) -> Batch:
        pixels = torch.from_numpy(np.stack([self.pixels(row) for row in rows]))
        return self.labels(rows)._replace(pixels=pixels)

    def labels(self, rows: list[int]) -> Batch:
        """Return a batch whose pixels are empty."""
        labels = self.vehicles[rows], self.keypoints[rows], self.orientations[rows]
        return Batch(torch.empty(len(rows), 0), *labels, torch.tensor(rows))

    def record(self, row: int) -> Record:
        return self._samples[row].record

    def fill_attributes(self, guesses: Mapping[str, Tensor]) -> None:
        """Take a model's probabilities (N, classes) for the images that have no label."""
        for name in self.attributes.keys() & guesses.keys():
            known = self.attributes[name]
            self.attributes[name] = known.where(known.any(dim=1, keepdim=True), guesses[name])

    @property
    def in_memory(self) -> bool:
        return self._samples[0].pixels is not None

    @property
    def has_pose(self) -> NDArray[np.bool_]:
        return (self.orientations != UNKNOWN).numpy()

    @property
    def is_compcars(self) -> NDArray[np.bool_]:
        chosen = [n for n, data in enumerate(self.datasets) if data.layout == compcars.LAYOUT]
        return np.isin(self.sources, chosen)

    @property
    def digests(self) -> frozenset[bytes]:
        return frozenset(sample.digest for sample in self._samples)

    def fingerprint(self) -> str:
        """Return a hash of the images and their labels that does not depend on where they lie."""
        content = hashlib.sha256(b"".join(sample.digest for sample in self._samples))
        labels = (self.vehicles, self.keypoints.nan_to_num(-1), self.orientations)
        content.update(json.dumps([label.tolist() for label in labels]).encode())
        return content.hexdigest()[:16]

    def summary(self) -> list[dict[str, object]]:
        return [
            {
                "name": "/".join(dataset.source.resolve().parts[-1 - dataset.source.is_file() :]),
                "images": int((self.sources == index).sum()),
                "vehicles": len(self.vehicles[self.sources == index].unique()),
            }
            for index, dataset in enumerate(self.datasets)
        ]

    def pixels(self, row: int) -> NDArray[np.uint8]:
        sample = self._samples[row]
        if sample.pixels is not None:
            return sample.pixels
        crop = read_crop(sample.record.image, self.size)
        if isinstance(crop, ImageError):
            raise crop
        return crop.pixels

    def _labels(self, name: str, values: Sequence[str]) -> Tensor:
        places = {value: place for place, value in enumerate(values)}
        found = (sample.record.attributes.get(name, "") for sample in self._samples)
        return torch.tensor([places.get(value, UNKNOWN) for value in found])

    def _read(self, hold: bool) -> list[_Sample]:
        listed = []
        for index, dataset in enumerate(self.datasets):
            if not (records := dataset.training_records()):
                raise AaverError(
                    f"{dataset.source}: nothing to train on; it needs images with a vehicle, "
                    "in the split 'train' if it has splits"
                )
            listed += [(index, record) for record in records]
        keep = hold and len(listed) * 3 * self.size[0] * self.size[1] <= CACHE_BYTES
        crops = ordered_map(lambda entry: read_crop(entry[1].image, self.size), listed)
        samples = []
        with progress_bar() as bar:
            tracked = bar.track(crops, total=len(listed), description="Reading images")
            for (index, record), crop in zip(listed, tracked, strict=True):
                if isinstance(crop, ImageError):
                    self.failed.append(crop)
                    continue
                pixels = crop.pixels if keep else None
                samples.append(
                    _Sample(record, index, digest(record.path), crop.original_size, pixels)
                )
        return samples


def _fractions(sample: _Sample) -> NDArray[np.float32]:
    if sample.record.keypoints is None:
        return np.full((len(KEYPOINTS), 2), np.nan, dtype=np.float32)
    return ((sample.record.keypoints + 0.5) / sample.original_size).astype(np.float32)
