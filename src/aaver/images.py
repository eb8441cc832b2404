"""The one image reader and the one resize, shared by training and inference."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from aaver.errors import ImageError

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Region:
    """A box in a file's upright picture. What lies outside the frame is clipped."""

    path: Path
    box: Box


ImageSource = str | os.PathLike[str] | Region | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 175_000_000
# Named, because some of Pillow's other decoders start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
# HEIC files are listed so that they get a message and are not passed over in silence.
HEIC_SUFFIXES = {".heic", ".heif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp"),
    *(".tif", ".tiff", ".gif", ".ppm", ".pgm", ".avif"),
}
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"


class Crop(NamedTuple):
    """An image as a network takes it."""

    pixels: NDArray[np.uint8]  # (height, width, 3), RGB
    original_size: tuple[int, int]  # width and height of the upright picture


def image_name(source: ImageSource) -> str:
    if isinstance(source, Region):
        return str(source.path)
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "image in memory"


def read_image(source: ImageSource) -> Image.Image:
    """Return a file, a PIL image or an RGB uint8 array as an upright RGB picture."""
    try:
        if isinstance(source, Region):
            return _cut(read_image(source.path), source.box)
        if isinstance(source, np.ndarray):
            return _upright_rgb(_from_array(source))
        if isinstance(source, Image.Image):
            return _upright_rgb(source)
        with Image.open(os.fspath(source), formats=FORMATS) as image:
            return _upright_rgb(image)
    except Image.DecompressionBombError:
        cause = _TOO_LARGE
    except UnidentifiedImageError:
        cause = _why_unidentified(Path(image_name(source)))
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
    ) as error:  # Pillow's decoders raise all four
        cause = getattr(error, "strerror", None) or str(error)
    raise ImageError(f"{image_name(source)}: {cause}")


def read_crop(source: ImageSource, size: tuple[int, int]) -> Crop | ImageError:
    """Return an image stretched to a width and a height, or why it cannot be read."""
    try:
        image = read_image(source)
    except ImageError as error:
        return error
    resized = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
    return Crop(np.asarray(resized), image.size)


def _cut(image: Image.Image, box: Box) -> Image.Image:
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[2], image.width), min(box[3], image.height)
    if left >= right or top >= bottom:
        raise ValueError(f"the box {box} has no area inside the picture")
    return image.crop((left, top, right, bottom))


def _from_array(array: NDArray[np.uint8]) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        raise ValueError(
            f"an array must be RGB uint8 of shape (height, width, 3), "
            f"not {array.dtype} of shape {array.shape}"
        )
    return Image.fromarray(array)


def _upright_rgb(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(_TOO_LARGE)
    if image.width * image.height == 0:
        raise ValueError("the picture has no area")
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white, not scale it
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def _why_unidentified(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(12)
    if not start:
        return "the file is empty"
    if path.suffix.lower() in HEIC_SUFFIXES or start[4:11] == b"ftyphei":
        return "HEIC is not read; export the picture as JPEG"
    return f"not an image in a known format ({', '.join(FORMATS)})"
