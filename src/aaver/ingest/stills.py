"""Adding still pictures: crops, folders, label files and whole frames."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from PIL import ExifTags

from aaver import times
from aaver.console import progress_bar
from aaver.errors import AaverError, ImageError, command
from aaver.files import source_name
from aaver.gallery.cameras import camera_key, known_cameras
from aaver.gallery.database import Database
from aaver.gallery.sightings import NOT_A_VEHICLE
from aaver.gallery.storing import (
    Added,
    NewSighting,
    store,
    stored_pictures,
)
from aaver.images import (
    CROP_SIDE,
    Encoded,
    ImageSource,
    Region,
    encode_crop,
    image_name,
    open_file,
    read_exif,
    read_image,
)
from aaver.ingest.pictures import Cropper, DescribedCrop
from aaver.ingest.sources import Source
from aaver.parallel import Workers, batched

# A sighting's digest is its picture's key and then its number within that picture.
KEY_BYTES = 14
COMMIT_SECONDS = 1
COMMIT_SIGHTINGS = 1000
KEPT_AS_IT_IS = 100_000  # bytes of a JPEG file


@dataclass(frozen=True)
class Describer:
    """Turns stills into sightings, on any thread or machine."""

    cropper: Cropper
    zone: ZoneInfo
    is_kept: bool

    def key(self, source: ImageSource) -> bytes | ImageError:
        """Hash a file's content or an image's pixels, and the way that it is cut."""
        cuts: list[object] = [self.cropper.detects, self.cropper.box]
        while isinstance(source, Region):
            cuts.append(source.box)
            source = source.picture
        try:
            if isinstance(source, str | os.PathLike | Encoded):
                with open_file(source) as file:
                    content = hashlib.file_digest(file, "sha256")
            else:
                image = read_image(source)
                content = hashlib.sha256(repr(image.size).encode() + image.tobytes())
        except (ImageError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            return (
                error
                if isinstance(error, ImageError)
                else ImageError(f"{image_name(source)}: {cause}")
            )
        content.update(repr(cuts).encode())
        return content.digest()[:KEY_BYTES]

    def __call__(self, stills: list[Source]) -> tuple[list[NewSighting], Added]:
        """Return the sightings, and the failures and notes."""
        new, result = [], Added()
        for still, found in zip(stills, self.cropper.crops([s.image for s in stills]), strict=True):
            try:
                if isinstance(found, ImageError):
                    raise found
                new += [self._sighting(still, number, crop) for number, crop in enumerate(found)]
            except ImageError as error:
                result.failed.append(error)
                continue
            if not found:
                result.notes.append(f"{image_name(still.image)}: no vehicle was found in it")
            elif found[0].problem == NOT_A_VEHICLE:
                result.notes.append(
                    f"{found[0].name}: {NOT_A_VEHICLE}; --detect reads whole frames"
                )
        return new, result

    def _sighting(self, still: Source, number: int, crop: DescribedCrop) -> NewSighting:
        picture = still.image.picture if isinstance(still.image, Region) else still.image
        return NewSighting(
            digest=still.key + number.to_bytes(2),
            camera=still.camera,
            path=source_name(crop.name, self.is_kept and isinstance(picture, str | os.PathLike)),
            described=crop.described,
            crops=[_jpeg(crop)],
            side=min(crop.image.size),
            time=_exif_time(crop, self.zone) if still.time is None else still.time,
            vehicle=still.vehicle,
            track=still.track,
            scene=still.key if crop.detected else None,
        )


def add_stills(
    database: Database, describer: Describer, stills: list[Source], workers: Workers, result: Added
) -> None:
    """Store the sightings about once a second, so that a run that is killed loses little."""
    waiting: list[NewSighting] = []
    embedder = describer.cropper.embedder

    def commit() -> None:
        if waiting:
            with database.writing() as connection:
                store(connection, embedder.file.digest, waiting, result)
            waiting.clear()

    size = 1 if describer.cropper.detects else embedder.batch * workers.batches_a_job
    with progress_bar() as bar:
        missing = _missing(database, describer, bar.track(stills, description="Adding"), result)
        committed = time.monotonic()
        for new, outcome in workers.map(describer, batched(missing, size)):
            waiting.extend(new)
            result.failed += outcome.failed
            result.notes += outcome.notes
            if time.monotonic() - committed > COMMIT_SECONDS or len(waiting) >= COMMIT_SIGHTINGS:
                commit()
                committed = time.monotonic()
    commit()


def _missing(
    database: Database, describer: Describer, stills: Iterable[Source], result: Added
) -> Iterator[Source]:
    """Yield the stills that are not stored yet, with their keys."""
    doubles: Counter[tuple[str, str]] = Counter()
    for batch in batched(stills, 32):
        keyed = [(still, describer.key(still.image)) for still in batch]
        missing = []
        with database.reading() as connection:
            names = {camera.id: camera.name for camera in known_cameras(connection).values()}
            for still, key in keyed:
                if isinstance(key, AaverError):
                    result.failed.append(key)
                    continue
                counts = {names[n]: count for n, count in stored_pictures(connection, key).items()}
                if own := [
                    n for name, n in counts.items() if camera_key(name) == camera_key(still.camera)
                ]:
                    result.present += own[0]
                else:
                    doubles.update((name, still.camera) for name in islice(counts, 1))
                    missing.append(replace(still, key=key))
        yield from missing
    for (before, now), count in doubles.items():
        merge = command(
            "gallery", "rename", database.name, *((before, now) if now else (now, before))
        )
        result.notes.append(
            f"{count} of these pictures were added before, under {before or 'no camera'}; "
            f"if that is the same camera, {merge} makes them one"
        )


def _jpeg(crop: DescribedCrop) -> bytes:
    """A small JPEG file without EXIF data is kept as it is: encoding it again would blur it."""
    is_plain = max(crop.image.size) <= CROP_SIDE and "exif" not in crop.image.info
    if is_plain and isinstance(crop.source, str | os.PathLike | Encoded):
        with open_file(crop.source) as file:
            content = file.read(KEPT_AS_IT_IS)
        if content.startswith(b"\xff\xd8") and len(content) < KEPT_AS_IT_IS:
            return content
    return encode_crop(crop.image)


def _exif_time(crop: DescribedCrop, zone: ZoneInfo) -> int | None:
    tags = read_exif(crop.image, crop.source)
    taken, offset = (
        str(tags.get(tag, "")).strip("\0 :")
        for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal)
    )
    try:
        when = datetime.strptime(taken + offset, "%Y:%m:%d %H:%M:%S" + "%z" * bool(offset))
        return times.to_stored(when, zone)
    except ValueError:  # cameras whose clock was never set write zeros or blanks
        return None
    except AaverError as error:
        raise ImageError(f"{crop.name}: {error}") from None
