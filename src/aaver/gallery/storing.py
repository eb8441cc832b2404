"""Writing new sightings, each at most once."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql
from PIL import Image
from sqlalchemy import Connection

from aaver import times
from aaver.errors import AaverError, StorageError, UsageError
from aaver.gallery import schema
from aaver.gallery.database import read_state
from aaver.gallery.schema import cameras, sightings
from aaver.gallery.sightings import camera_key, known_cameras, to_columns
from aaver.gallery.site import update_means
from aaver.inference.embedder import Description

CROP_SIDE = 384
CROP_QUALITY = 92
MAX_NAME = 200


@dataclass(frozen=True)
class NewSighting:
    """The columns of `schema.sightings`. `time` is by the camera's own clock."""

    digest: bytes
    camera: str
    path: str
    described: Description
    crops: list[bytes]
    side: int
    time: int | None = None
    length: int = 0
    vehicle: str | None = None
    track: str | None = None
    scene: bytes | None = None
    position: int = 0


@dataclass
class Added:
    """Counts of sightings, the inputs that were left out, and what else is worth knowing."""

    added: int = 0
    present: int = 0
    failed: list[AaverError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        return vars(self) | {"failed": len(self.failed), "errors": list(map(str, self.failed))}


def encode_crop(image: Image.Image) -> bytes:
    scale, file = min(1, CROP_SIDE / max(image.size)), io.BytesIO()
    width, height = (max(1, round(scale * side)) for side in image.size)
    shrunk = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
    shrunk.save(file, "JPEG", quality=CROP_QUALITY, subsampling=0, comment=b"")
    return file.getvalue()


def check_camera(name: str | None) -> str:
    name = (name or "").strip()
    if len(name) > MAX_NAME or storable(name) != name:
        raise UsageError(f"a camera's name is text of up to {MAX_NAME} letters, not {name[:50]!r}")
    return name


def storable(text: str) -> str:
    """Replace what databases refuse: NUL, and the bytes of a file name that are not UTF-8."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def source_name(name: str, is_kept: bool) -> str:
    """A gallery that is kept will be opened from other folders, so its paths are absolute."""
    return storable(os.path.abspath(name) if is_kept else name)  # noqa: PTH100


def require_model(connection: Connection, digest: str) -> sql.Row[*tuple[Any, ...]]:
    """Return the gallery's state, if its vectors still come from that model."""
    state = read_state(connection)
    if state.model != digest:
        raise StorageError("the gallery got another model meanwhile; try again")
    return state


def ensure_cameras(
    connection: Connection, names: Iterable[str]
) -> dict[str, sql.Row[*tuple[Any, ...]]]:
    known = known_cameras(connection)
    missing = {
        camera_key(name): name for name in reversed([*names]) if camera_key(name) not in known
    }
    if not missing:
        return known
    first = 1 + max((row.id for row in known.values()), default=0)
    rows = [
        {"id": number, "name": name, "offset": 0, "sightings": 0}
        for number, name in enumerate(missing.values(), start=first)
    ]
    connection.execute(cameras.insert(), rows)
    return known_cameras(connection)


def store(connection: Connection, model: str, new: Sequence[NewSighting], result: Added) -> None:
    """Insert those of the sightings that are not there yet, and count both kinds in `result`."""
    number, now = require_model(connection, model).last_id, times.now()
    known = ensure_cameras(connection, (each.camera for each in new))
    identity = sql.select(sightings.c.camera, sightings.c.digest)
    digests = [each.digest for each in new]
    present = set(map(tuple, connection.execute(identity.where(sightings.c.digest.in_(digests)))))
    rows, described, crops = [], [], []
    by_camera: dict[int, list[int]] = {}
    for each in new:
        camera = known[camera_key(each.camera)]
        if (camera.id, each.digest) in present:
            continue
        present.add((camera.id, each.digest))
        number += 1
        time = None if each.time is None else each.time + camera.offset
        rows.append(vars(each) | {"id": number, "camera": camera.id, "time": time, "added": now})
        described.append({"sighting": number, **to_columns(each.described)})
        crops += [
            {"sighting": number, "rank": n, "jpeg": jpeg} for n, jpeg in enumerate(each.crops)
        ]
        by_camera.setdefault(camera.id, []).append(number)
    if rows:
        connection.execute(sightings.insert(), rows)
        connection.execute(schema.descriptions.insert(), described)
        connection.execute(schema.crops.insert(), crops)
        connection.execute(schema.state.update().values(last_id=number))
        connection.execute(
            cameras.update()
            .where(cameras.c.id == sql.bindparam("camera"))
            .values(sightings=cameras.c.sightings + sql.bindparam("more")),
            [{"camera": camera, "more": len(ids)} for camera, ids in by_camera.items()],
        )
        update_means(connection, by_camera, first_new=number - len(rows) + 1)
    result.added += len(rows)
    result.present += len(new) - len(rows)
