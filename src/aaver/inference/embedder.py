"""From images to vectors, key-points and orientations."""

import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aaver.attributes import ATTRIBUTES
from aaver.console import progress_bar
from aaver.errors import ImageError
from aaver.files import PathLike
from aaver.images import Crop, Encoded, ImageSource, Region, image_name, read_crop
from aaver.inference.model_file import Device, ModelFile
from aaver.inference.workers import workers_at
from aaver.parallel import batched
from aaver.pose import ORIENTATIONS

# A CPU core does best on a batch that stays in its cache; a GPU wants a large one.
BATCH = {"cpu": 4, "cuda": 64}

_Batch = list[tuple[int, ImageSource]]  # with each image's place in the input
_Outcome = tuple[dict[str, NDArray[Any]], list[ImageError]]

# Without so many key-points of this confidence, a picture is not a crop of one vehicle. It is low,
# because a vehicle of an unfamiliar kind gets faint key-points, and anything else almost none.
LEAST_KEYPOINTS, LEAST_CONFIDENCE = 2, 0.2


@dataclass(frozen=True)
class Description:
    """What a model says of one picture."""

    vector: NDArray[np.float32]  # (D,)
    # (20, 3): x and y as fractions of the width and height, and a confidence.
    keypoints: NDArray[np.float32] | None = None
    orientation: str | None = None
    selected: tuple[int, ...] = ()
    # The probabilities of each type and each colour, by those names.
    attributes: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    words: NDArray[np.float32] | None = None  # (W,), to match with a text

    def likeliest(self, attribute: str) -> str | None:
        shares = self.attributes.get(attribute)
        return None if shares is None else ATTRIBUTES[attribute][shares.argmax()]

    @property
    def is_vehicle(self) -> bool:
        if self.keypoints is None:
            return True
        return bool((self.keypoints[:, 2] >= LEAST_CONFIDENCE).sum() >= LEAST_KEYPOINTS)


def merge(views: Sequence[Description]) -> Description:
    """Describe a vehicle by several pictures: their means, and the first one's pose."""
    if len(views) == 1:
        return views[0]
    words = [view.words for view in views if view.words is not None]
    return replace(
        views[0],
        vector=_direction([view.vector for view in views]),
        attributes={
            name: np.mean([view.attributes[name] for view in views], axis=0)
            for name in views[0].attributes
        },
        words=_direction(words) if words else None,
    )


def _direction(vectors: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    total = np.sum(vectors, axis=0)
    unit: NDArray[np.float32] = total / np.linalg.norm(total)
    return unit


@dataclass(frozen=True)
class Descriptions:
    """What a model says of N images. Arrays that the model does not give are None.

    Key-points are x and y in the upright picture's pixels, and a confidence from 0 to 1.
    """

    rows: NDArray[np.intp]  # (N,): each image's place in the input
    sizes: NDArray[np.intp]  # (N, 2): width and height
    failed: list[ImageError]  # the inputs that have no row
    embedding: NDArray[np.float32]  # (N, D), of unit length
    keypoints: NDArray[np.float32] | None = None  # (N, 20, 3)
    orientation: NDArray[np.float32] | None = None  # (N, 8) probabilities
    selected: NDArray[np.int64] | None = None  # (N, 7) indices of key-points
    coarse_keypoints: NDArray[np.float32] | None = None  # (N, 20, 3), from stage 1
    global_embedding: NDArray[np.float32] | None = None  # (N, D), from the global path alone
    type: NDArray[np.float32] | None = None  # (N, 9) probabilities
    colour: NDArray[np.float32] | None = None  # (N, 10) probabilities
    words: NDArray[np.float32] | None = None  # (N, W), of unit length, to match with a text

    def facing(self, row: int) -> str | None:
        """Return the name of an image's likeliest orientation, if the model gives one."""
        return None if self.orientation is None else ORIENTATIONS[self.orientation[row].argmax()]

    def take(self, rows: list[int]) -> "Descriptions":
        arrays: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def each(self) -> list[Description]:
        keypoints = None
        if self.keypoints is not None:
            keypoints = self.keypoints.copy()
            keypoints[..., :2] = (keypoints[..., :2] + 0.5) / self.sizes[:, None]
        attributes = {name: getattr(self, name) for name in ATTRIBUTES}
        return [
            Description(
                vector,
                None if keypoints is None else keypoints[row],
                self.facing(row),
                () if self.selected is None else tuple(self.selected[row].tolist()),
                {name: shares[row] for name, shares in attributes.items() if shares is not None},
                None if self.words is None else self.words[row],
            )
            for row, vector in enumerate(self.embedding)
        ]


class Embedder:
    """Runs a model file or a run's folder; by default, the bundled model."""

    def __init__(self, model: PathLike | bytes | None = None, device: Device = "cpu") -> None:
        self.file = ModelFile(model, device)
        self.card = self.file.card
        self.batch = BATCH[device]

    def embed(self, images: ImageSource | Iterable[ImageSource]) -> NDArray[np.float32]:
        """Return a unit vector (N, D) for each path, PIL image or RGB uint8 array.

        The first image that cannot be used raises an ImageError.
        """
        return self.describe(images).embedding

    def describe(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        skip_bad: bool = False,
        progress: bool = False,
        ray: str | None = None,
    ) -> Descriptions:
        """Return all of the model's outputs. `skip_bad` lists bad images instead of raising.

        `ray` is the address of a cluster to spread the work over, or `local`.
        """
        sources = as_many(images)
        columns: dict[str, bytearray] = {}  # they grow in place, unlike arrays
        failed: list[ImageError] = []
        with workers_at(ray, self.file.device) as workers, progress_bar(progress) as bar:
            task = bar.add_task(
                "Embedding", total=len(sources) if isinstance(sources, Sized) else None
            )
            layout = None
            jobs = batched(batched(enumerate(sources), self.batch), workers.batches_a_job)
            for arrays, errors in chain.from_iterable(workers.map(self._describe_job, jobs)):
                if errors and not skip_bad:
                    raise errors[0]
                failed += errors
                layout = arrays or layout
                for name, array in arrays.items():
                    columns.setdefault(name, bytearray()).extend(array.tobytes())
                bar.advance(task, self.batch)
        if layout is None:  # nothing was read, so a blank image tells the arrays' shapes
            layout, _ = self._describe_batch([(0, Image.new("RGB", (1, 1), "grey"))])
        whole: dict[str, Any] = {
            name: np.frombuffer(columns.get(name, b""), like.dtype).reshape(-1, *like.shape[1:])
            for name, like in layout.items()
        }
        return Descriptions(failed=failed, **whole)

    def _describe_job(self, batches: list[_Batch]) -> list[_Outcome]:
        return list(map(self._describe_batch, batches))

    def _describe_batch(self, batch: _Batch) -> _Outcome:
        """Decode and run one batch. Each thread does both, so the two overlap across threads."""
        read = {
            row: read_crop(source, (self.card.width, self.card.height)) for row, source in batch
        }
        errors = [result for result in read.values() if isinstance(result, ImageError)]
        crops = {row: result for row, result in read.items() if isinstance(result, Crop)}
        if not crops:
            return {}, errors
        arrays = self.file.run(np.stack([crop.pixels for crop in crops.values()]))
        arrays = {k: v for k, v in arrays.items() if k in Descriptions.__dataclass_fields__}
        arrays["rows"] = np.array(list(crops))
        arrays["sizes"] = np.array([crop.original_size for crop in crops.values()])
        for name in {"keypoints", "coarse_keypoints"} & arrays.keys():
            arrays[name][..., :2] = arrays[name][..., :2] * arrays["sizes"][:, None] - 0.5
        finite = np.isfinite(arrays["embedding"]).all(axis=1)
        errors += [
            ImageError(f"{image_name(source)}: the model gives NaN for it")
            for row, source in batch
            if row in arrays["rows"][~finite]
        ]
        return {name: array[finite] for name, array in arrays.items()}, errors


def as_embedder(model: Embedder | PathLike | None, device: Device = "cpu") -> Embedder:
    return model if isinstance(model, Embedder) else Embedder(model, device)


def as_many(images: ImageSource | Iterable[ImageSource]) -> Iterable[ImageSource]:
    if isinstance(images, str | os.PathLike | Encoded | Region | Image.Image):
        return [images]
    return [images] if isinstance(images, np.ndarray) and images.ndim in (2, 3) else images
