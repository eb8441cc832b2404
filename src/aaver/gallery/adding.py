"""Adding still pictures: crops, folders, label files and whole frames."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from PIL import ExifTags

from aaver import times
from aaver.console import progress_bar
from aaver.errors import AaverError, ImageError
from aaver.gallery.database import Database
from aaver.gallery.pictures import Looker, Seen
from aaver.gallery.schema import sightings
from aaver.gallery.sightings import NOT_A_VEHICLE, camera_key, known_cameras
from aaver.gallery.storing import (
    CROP_SIDE,
    Added,
    NewSighting,
    encode_crop,
    source_name,
    store,
)
from aaver.images import Encoded, ImageSource, Region, image_name, open_file, read_image
from aaver.parallel import Workers, batched

# A sighting's digest is its picture's key and then its number within that picture.
KEY_BYTES = 14
COMMIT_SECONDS = 1
COMMIT_SIGHTINGS = 1000
KEPT_AS_IT_IS = 100_000  # bytes of a JPEG file

_OF_PICTURE = sql.select(sql.func.count()).where(
    sightings.c.camera == sql.bindparam("camera"),
    sightings.c.digest.between(sql.bindparam("first"), sql.bindparam("last")),
)


@dataclass(frozen=True)
class Still:
    """A picture or a video to add, and what is known of it."""

    image: ImageSource
    camera: str = ""
    time: int | None = None
    vehicle: str | None = None
    track: str | None = None
    key: bytes = b""


@dataclass(frozen=True)
class Describer:
    """Turns stills into sightings, on any thread or machine."""

    looker: Looker
    zone: ZoneInfo
    is_kept: bool

    def key(self, source: ImageSource) -> bytes | ImageError:
        """Hash a file's content or an image's pixels, and the way that it is cut."""
        cuts: list[object] = [self.looker.detects, self.looker.box]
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

    def __call__(self, stills: list[Still]) -> tuple[list[NewSighting], Added]:
        """Return the sightings, and the failures and notes."""
        new, result = [], Added()
        for still, found in zip(stills, self.looker.look([s.image for s in stills]), strict=True):
            try:
                if isinstance(found, ImageError):
                    raise found
                new += [self._sighting(still, number, seen) for number, seen in enumerate(found)]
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

    def _sighting(self, still: Still, number: int, seen: Seen) -> NewSighting:
        picture = still.image.picture if isinstance(still.image, Region) else still.image
        return NewSighting(
            digest=still.key + number.to_bytes(2),
            camera=still.camera,
            path=source_name(seen.name, self.is_kept and isinstance(picture, str | os.PathLike)),
            described=seen.described,
            crops=[_jpeg(seen)],
            side=min(seen.image.size),
            time=_exif_time(seen, self.zone) if still.time is None else still.time,
            vehicle=still.vehicle,
            track=still.track,
            scene=still.key if seen.detected else None,
        )


def add_stills(
    database: Database, describer: Describer, stills: list[Still], workers: Workers, result: Added
) -> None:
    """Store the sightings about once a second, so that a run that is killed loses little."""
    waiting: list[NewSighting] = []
    embedder = describer.looker.embedder

    def commit() -> None:
        if waiting:
            with database.writing() as connection:
                store(connection, embedder.file.digest, waiting, result)
            waiting.clear()

    size = 1 if describer.looker.detects else embedder.batch * workers.batches_a_job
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
    database: Database, describer: Describer, stills: Iterable[Still], result: Added
) -> Iterator[Still]:
    """Yield the stills that are not stored yet, with their keys."""
    for batch in batched(stills, 32):
        keyed = [(still, describer.key(still.image)) for still in batch]
        missing = []
        with database.reading() as connection:
            cameras = known_cameras(connection)
            for still, key in keyed:
                if isinstance(key, AaverError):
                    result.failed.append(key)
                    continue
                camera, span = (
                    cameras.get(camera_key(still.camera)),
                    {"first": key, "last": key + b"\xff\xff"},
                )
                if stored := camera and connection.scalar(
                    _OF_PICTURE, {"camera": camera.id, **span}
                ):
                    result.present += stored
                else:
                    missing.append(replace(still, key=key))
        yield from missing


def _jpeg(seen: Seen) -> bytes:
    """A small JPEG file without EXIF data is kept as it is: encoding it again would blur it."""
    is_plain = max(seen.image.size) <= CROP_SIDE and "exif" not in seen.image.info
    if is_plain and isinstance(seen.source, str | os.PathLike | Encoded):
        with open_file(seen.source) as file:
            content = file.read(KEPT_AS_IT_IS)
        if content.startswith(b"\xff\xd8") and len(content) < KEPT_AS_IT_IS:
            return content
    return encode_crop(seen.image)


def _exif_time(seen: Seen, zone: ZoneInfo) -> int | None:
    tags = seen.image.getexif().get_ifd(ExifTags.IFD.Exif)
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
        raise ImageError(f"{seen.name}: {error}") from None
