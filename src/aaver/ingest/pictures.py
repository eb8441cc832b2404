"""From a still picture to the vehicles in it: the whole of it, a box, or what a detector finds."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from aaver.datasets import read_images
from aaver.errors import ImageError, UsageError, needs_extra
from aaver.files import PathLike
from aaver.gallery.sightings import problem_of
from aaver.images import Box, ImageSource, Region, image_name, read_image
from aaver.inference.embedder import Description, Embedder, as_many
from aaver.inference.model_file import Device

if TYPE_CHECKING:
    from aaver.video.detector import Detector

# A box in pixels, or the number of a detected vehicle, from 1 for the largest.
Choice = Box | int | None
# A vehicle is a photograph's subject if it has this many times the area of the next.
SUBJECT_RATIO = 2


@dataclass(frozen=True)
class DescribedCrop:
    """A crop, and what the model says of it."""

    source: ImageSource
    image: Image.Image
    described: Description
    detected: bool

    @property
    def name(self) -> str:
        return image_name(self.source)

    @property
    def box(self) -> Box:
        return self.source.box if isinstance(self.source, Region) else (0, 0, *self.image.size)

    @property
    def problem(self) -> str | None:
        return problem_of(self.described, min(self.image.size), self.detected)


@dataclass(frozen=True)
class _Crop:
    source: ImageSource
    image: Image.Image
    is_named: bool = True  # False where the detector saw something, but did not call it a vehicle


@dataclass(frozen=True)
class Cropper:
    embedder: Embedder
    detector: "Detector | None" = None
    box: Choice = None

    def __post_init__(self) -> None:
        if isinstance(self.box, int) and (self.detector is None or self.box < 1):
            raise UsageError("a box is left,top,right,bottom or, with --detect, a number from 1")

    @property
    def detects(self) -> bool:
        return self.detector is not None and isinstance(self.box, int | None)

    def crops(self, sources: Sequence[ImageSource]) -> list[list[DescribedCrop] | ImageError]:
        """Return each picture's vehicles, the largest first, or why it cannot be used."""
        cuts = [self._cut(source) for source in sources]
        crops = [crop for each in cuts if isinstance(each, list) for crop in each]
        described = (
            self.embedder.describe([crop.image for crop in crops], skip_bad=True) if crops else None
        )
        views = (
            dict(zip(described.rows.tolist(), described.each(), strict=True)) if described else {}
        )
        found = (views.get(row) for row in range(len(crops)))
        return [
            each
            if isinstance(each, ImageError)
            else self._chosen(source, [(c, next(found)) for c in each])
            for source, each in zip(sources, cuts, strict=True)
        ]

    def subject(self, source: ImageSource) -> DescribedCrop:
        """Return the one vehicle that a picture is about."""
        (found,) = self.crops([source])
        if isinstance(found, ImageError):
            raise found
        if not found:
            raise ImageError(f"{image_name(source)}: no vehicle was found in it")
        if found[1:] and _area(found[0].image) < SUBJECT_RATIO * _area(found[1].image):
            listed = (f"{n} at {','.join(map(str, s.box))}" for n, s in enumerate(found, start=1))
            raise ImageError(
                f"{image_name(source)}: it shows several vehicles; "
                f"pick one with --box: {'; '.join(listed)}"
            )
        return found[0]

    def _cut(self, source: ImageSource) -> list[_Crop] | ImageError:
        source = source if isinstance(self.box, int | None) else Region(source, self.box)
        try:
            image = read_image(source)
        except ImageError as error:
            return error
        if self.detector is None or not self.detects:
            return [_Crop(source, image)]
        crops = [
            _Crop(Region(source, box), image.crop(box), is_named)
            for box, is_named in self.detector.find_sure(image)
        ]
        return sorted(crops, key=lambda crop: -_area(crop.image))

    def _chosen(
        self, source: ImageSource, crops: list[tuple[_Crop, Description | None]]
    ) -> list[DescribedCrop] | ImageError:
        if any(described is None for _, described in crops):
            return ImageError(f"{image_name(source)}: the model gives NaN for it")
        found = [
            DescribedCrop(crop.source, crop.image, described, self.detects)
            for crop, described in crops
            if described and (crop.is_named or described.is_vehicle)
        ]
        if not isinstance(self.box, int):
            return found
        if self.box > len(found):
            return ImageError(
                f"{image_name(source)}: it shows {len(found)} vehicles, not {self.box}"
            )
        return [found[self.box - 1]]


def as_detector(detect: "bool | PathLike | Detector", device: Device = "cpu") -> "Detector | None":
    """False stands for none, True for the default, and a name or a folder for that model."""
    if detect is False:
        return None
    with needs_extra("video"):
        from aaver.video.detector import Detector
    if isinstance(detect, Detector):
        return detect
    return Detector(None if detect is True else detect, device=device)


def expand(queries: ImageSource | Iterable[ImageSource]) -> list[ImageSource]:
    """A query that names a folder or a label file stands for its images."""
    images: list[ImageSource] = []
    for query in as_many(queries):
        is_path = isinstance(query, str | os.PathLike)
        images += [record.image for record in read_images(query)] if is_path else [query]  # type: ignore[arg-type]
    return images


def _area(image: Image.Image) -> int:
    return image.width * image.height
