"""Finding vehicles in a whole frame, with a detection model in ONNX Runtime."""

import hashlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from aaver.console import stderr
from aaver.errors import AaverError, UsageError, needs_extra, one_line
from aaver.files import PathLike, digest
from aaver.images import Box
from aaver.inference.hub import cache_folder
from aaver.inference.model_file import INPUT, Device, open_session
from aaver.video.boxes import UNTRACKED, Boxes, areas, as_box, clipped, intersections

DEFAULT = "facebook/detr-resnet-50"
REVISIONS = {DEFAULT: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"}
CONVERSION = 1  # raised whenever `conversion.py` changes what it writes
SIZES = range(128, 2049)  # of the longer side
VIDEO_SIZE, STILL_SIZE = 512, 800
# Sure boxes begin tracks and faint ones only carry them on, as in ByteTrack.
FAINT, SURE = 0.4, 0.7
LEAST_SIDE = 10  # in the detector's own pixels
# DETR often reports one vehicle twice, or a part of it beside the whole.
INSIDE_ANOTHER, AS_LARGE = 0.85, 0.7
# But a car in front of a bus is inside it too. It is certain, and has a small share of its area.
CERTAIN, FAR_SMALLER = 0.9, 0.5


class Detector:
    """`model` is a Hugging Face detection model's name, NAME@REVISION or a folder."""

    identity = ""  # tells it from other detectors, wherever its files lie

    def __init__(
        self, model: PathLike | None = None, size: int | None = None, device: Device = "cpu"
    ) -> None:
        if size is not None and size not in SIZES:
            raise UsageError(
                f"the detector's size must be from {SIZES[0]} to {SIZES[-1]}, not {size}"
            )
        self.size, self._path, self._device = size, _converted(str(model or DEFAULT)), device
        self.identity = _identity(str(model or DEFAULT), size)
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
    in_front = (boxes.named & (boxes.scores > CERTAIN))[:, None] & (
        sizes[:, None] < FAR_SMALLER * sizes
    )
    repeats = inside & ~in_front | inside.T & (sizes > AS_LARGE * sizes[:, None])
    return boxes.take(~np.tril(repeats, -1).any(axis=1))


def default_identity() -> str:
    return _identity(DEFAULT, None)


def _identity(name: str, size: int | None) -> str:
    return f"{_key(name)} at {size or VIDEO_SIZE}"


def _key(name: str) -> str:
    files = sorted(
        path for path in Path(name).glob("*") if path.suffix in (".json", ".safetensors")
    )
    return hashlib.sha256(b"".join(map(digest, files)) or name.encode()).hexdigest()[:16]


def _converted(name: str) -> Path:
    """Return the model as ONNX, from the user's cache folder."""
    folder = Path(name)
    if folder.is_file():
        raise AaverError(f"{name}: give a detector's folder, with its config.json, or its name")
    path = cache_folder() / f"detector-{CONVERSION}-{_key(name)}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            stderr.print(f"Converting the detector {name}. This happens once, and takes a minute.")
            _convert(folder if folder.is_dir() else _downloaded(name), name, path)
    return path


def _downloaded(name: str) -> Path:
    """Fetch settings and safetensors only. Given a name, transformers would hand a repository
    that has none of those to a public conversion service."""
    import huggingface_hub

    repository, _, revision = name.partition("@")
    try:
        return Path(
            huggingface_hub.snapshot_download(
                repository,
                revision=revision or REVISIONS.get(repository),
                allow_patterns=["*.json", "*.safetensors"],
            )
        )
    except Exception as error:  # the hub's client and its transport share no base class
        raise AaverError(f"cannot load the detector {name!r}: {one_line(error)[:300]}") from error


def _convert(folder: Path, name: str, path: Path) -> None:
    """In a process of its own, so that the caller's gets neither PyTorch nor its settings."""
    with needs_extra("video"):
        for module in ("torch", "transformers"):
            if not importlib.util.find_spec(module):
                raise ModuleNotFoundError(name=module)
    arguments = [sys.executable, "-P", "-m", "aaver.video.conversion", str(folder), name, str(path)]
    result = subprocess.run(arguments, capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.strip().splitlines()
        raise AaverError(lines[-1] if lines else f"converting the detector {name!r} was cut short")
