"""The one image reader and the one resize, shared by training and inference."""

import io
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from aaver.errors import ImageError, UsageError

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Encoded:
    """An image file's content, such as an upload or a stored crop."""

    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Region:
    """A box in an upright picture. What lies outside the frame is clipped."""

    picture: "ImageSource"
    box: Box


ImageSource = str | os.PathLike[str] | Encoded | Region | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 175_000_000
# Of a stored crop: more than any model takes, at a quality that barely moves its vector.
CROP_SIDE, CROP_QUALITY = 384, 92
# Named, because some of Pillow's other decoders start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
# HEIC files are listed so that they get a message and are not passed over in silence.
HEIC_SUFFIXES = {".heic", ".heif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp"),
    *(".tif", ".tiff", ".gif", ".ppm", ".pgm", ".avif"),
}
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError)  # Pillow's decoders raise all four
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"


class Crop(NamedTuple):
    """An image as a network takes it."""

    pixels: NDArray[np.uint8]  # (height, width, 3), RGB
    original_size: tuple[int, int]  # width and height of the upright picture


def parse_box(text: str | None) -> Box | int | None:
    """Read a box, or a single number."""
    if text is None:
        return None
    if not re.fullmatch(
        r"\d{1,9}|(-?\d{1,9},){3}-?\d{1,9}", plain := text.replace(" ", ""), re.ASCII
    ):
        raise UsageError(f"a box is left,top,right,bottom in pixels, or a number, not {text!r}")
    left, *rest = map(int, plain.split(","))
    return (left, rest[0], rest[1], rest[2]) if rest else left


def image_name(source: ImageSource) -> str:
    if isinstance(source, Region):
        return f"{image_name(source.picture)}#box={','.join(map(str, source.box))}"
    if isinstance(source, Encoded):
        return source.name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "image in memory"


def open_file(source: str | os.PathLike[str] | Encoded) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(source.content) if isinstance(source, Encoded) else Path(source).open("rb")


def read_image(source: ImageSource) -> Image.Image:
    """Return a file, a PIL image or an RGB uint8 array as an upright RGB picture."""
    try:
        if isinstance(source, Region):
            return _cut(read_image(source.picture), source.box)
        if isinstance(source, np.ndarray):
            return _upright_rgb(_from_array(source))
        if isinstance(source, Image.Image):
            return _upright_rgb(source)
        with open_file(source) as file, Image.open(file, formats=FORMATS) as image:
            return _upright_rgb(image)
    except Image.DecompressionBombError:
        cause = _TOO_LARGE
    except UnidentifiedImageError:
        assert isinstance(source, str | os.PathLike | Encoded)
        cause = _why_unidentified(source)
    except _DECODING_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise ImageError(f"{image_name(source)}: {cause}")


def count_pixels(source: Encoded) -> int:
    """Read the header alone. A file that is no image has none."""
    try:
        with Image.open(open_file(source), formats=FORMATS) as image:
            return image.width * image.height
    except Image.DecompressionBombError:
        return MAX_PIXELS + 1
    except _DECODING_ERRORS:
        return 0


def read_crop(source: ImageSource, size: tuple[int, int]) -> Crop | ImageError:
    """Return an image stretched to a width and a height, or why it cannot be read."""
    try:
        image = read_image(source)
    except ImageError as error:
        return error
    resized = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
    return Crop(np.asarray(resized), image.size)


def encode_crop(image: Image.Image) -> bytes:
    scale, file = min(1, CROP_SIDE / max(image.size)), io.BytesIO()
    width, height = (max(1, round(scale * side)) for side in image.size)
    shrunk = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
    shrunk.save(file, "JPEG", quality=CROP_QUALITY, subsampling=0, comment=b"")
    return file.getvalue()


def read_exif(picture: Image.Image, source: ImageSource) -> dict[int, object]:
    """Return the camera's own tags. A TIFF's stay behind in its file when its pixels are read."""
    while isinstance(source, Region):
        source = source.picture
    tags = (
        (source if isinstance(source, Image.Image) else picture)
        .getexif()
        .get_ifd(ExifTags.IFD.Exif)
    )
    if tags or isinstance(source, np.ndarray | Image.Image):
        return tags
    with suppress(UnidentifiedImageError), open_file(source) as file:
        return Image.open(file, formats=["TIFF"]).getexif().get_ifd(ExifTags.IFD.Exif)
    return {}


def _cut(image: Image.Image, box: Box) -> Image.Image:
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[2], image.width), min(box[3], image.height)
    if left >= right or top >= bottom:
        raise ValueError("the box has no area inside the picture")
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


def _why_unidentified(source: str | os.PathLike[str] | Encoded) -> str:
    with open_file(source) as file:
        start = file.read(12)
    if not start:
        return "the file is empty"
    if Path(image_name(source)).suffix.lower() in HEIC_SUFFIXES or start[4:11] == b"ftyphei":
        return "HEIC is not read; export the picture as JPEG"
    return f"not an image in a known format ({', '.join(FORMATS)})"
