"""Finding vehicles in a whole frame, with a detection model in ONNX Runtime."""

import hashlib
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock
from PIL import Image

from aaver.console import stderr
from aaver.errors import AaverError, UsageError, needs_extra
from aaver.files import PathLike, digest
from aaver.images import Box
from aaver.inference.model_file import INPUT, Device, open_session
from aaver.video.boxes import UNTRACKED, Boxes, areas, as_box, clipped, intersections

DEFAULT = "facebook/detr-resnet-50"
CONVERSION = 1  # raised whenever `conversion.py` changes what it writes
SIZES = range(128, 2049)  # of the longer side
VIDEO_SIZE, STILL_SIZE = 512, 800
FAINT, SURE = 0.4, 0.7
LEAST_SIDE = 10  # in the detector's own pixels
# DETR often reports one vehicle twice, or a part of it beside the whole.
INSIDE_ANOTHER = 0.85


class Detector:
    """`model` is a Hugging Face detection model's name or folder."""

    def __init__(
        self, model: PathLike | None = None, size: int | None = None, device: Device = "cpu"
    ) -> None:
        if size is not None and size not in SIZES:
            raise UsageError(
                f"the detector's size must be from {SIZES[0]} to {SIZES[-1]}, not {size}"
            )
        self.size, self._path, self._device = size, _converted(str(model or DEFAULT)), device
        self._open(self._path.read_bytes())

    def __getstate__(self) -> tuple[object, ...]:
        """Another machine gets the converted model, and so needs no PyTorch and no download."""
        return self.size, self._path, self._device, self._path.read_bytes()

    def __setstate__(self, state: tuple[int | None, Path, Device, bytes]) -> None:
        self.size, self._path, self._device, content = state
        self._open(content)

    def _open(self, content: bytes) -> None:
        self._session = open_session(content, self._path, self._device)
        self._shape = self._session.get_inputs()[0].shape[2:0:-1]

    def find(self, image: Image.Image, size: int = STILL_SIZE) -> Boxes:
        """Return the boxes, best first, down to faint ones that only a tracker can use."""
        scale = (self.size or size) / max(image.size)
        width, height = (
            fixed if isinstance(fixed, int) else max(64, round(side * scale))
            for fixed, side in zip(self._shape, image.size, strict=True)
        )
        small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
        fractions, scores = self._session.run(None, {INPUT: np.asarray(small)[None]})
        sides = (fractions[:, 2:] - fractions[:, :2]) * (width, height)
        kept = np.flatnonzero((scores[:, 0] >= FAINT) & (sides.min(axis=1) >= LEAST_SIDE))
        named, untracked = scores[:, 1] >= SURE, np.full(len(scores), UNTRACKED)
        boxes = Boxes(fractions * (image.size * 2), scores[:, 0].astype(float), named, untracked)
        order = np.lexsort((-scores[kept, 0], ~named[kept]))
        return _distinct(clipped(boxes.take(kept[order]), image.size))

    def find_sure(self, image: Image.Image) -> list[tuple[Box, bool]]:
        """Return a still picture's boxes, and whether each is called a vehicle."""
        boxes = self.find(image)
        boxes = boxes.take(boxes.scores >= SURE)
        return list(zip(map(as_box, boxes.corners), boxes.named.tolist(), strict=True))


def _distinct(boxes: Boxes) -> Boxes:
    """Drop each box almost wholly within a better one, unless it is sure and far smaller."""
    sizes = areas(boxes.corners)
    inside = intersections(boxes.corners[:, None], boxes.corners) > INSIDE_ANOTHER * sizes[:, None]
    in_front = (boxes.named & (boxes.scores > 0.9))[:, None] & (sizes[:, None] < 0.5 * sizes)
    repeats = inside & ~in_front | inside.T & (sizes > 0.7 * sizes[:, None])
    return boxes.take(~np.tril(repeats, -1).any(axis=1))


def _converted(name: str) -> Path:
    """Return the model as ONNX, from the user's cache folder."""
    folder = Path(name)
    if folder.is_file():
        raise AaverError(f"{name}: give a detector's folder, with its config.json, or its name")
    files = sorted(path for path in folder.glob("*") if path.suffix in (".json", ".safetensors"))
    key = hashlib.sha256(b"".join(map(digest, files)) or name.encode()).hexdigest()[:16]
    path = (
        platformdirs.user_cache_path("aaver", ensure_exists=True)
        / f"detector-{CONVERSION}-{key}.onnx"
    )
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            stderr.print(f"Converting the detector {name}. This happens once, and takes a minute.")
            with needs_extra("video"):
                from aaver.video.conversion import convert

                convert(name, path)
    return path
