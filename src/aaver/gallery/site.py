"""What a gallery knows of its site.

It comes from the sightings with the lowest digests. That is a random sample which does not depend
on the order of adding, and which a new sighting seldom changes.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sql

from aaver.gallery.cameras import camera_key, known_cameras
from aaver.gallery.database import Connection
from aaver.gallery.schema import cameras, sightings
from aaver.gallery.sightings import VECTORS, Sighting, to_rows
from aaver.inference.embedder import Description
from aaver.retrieval.centring import CAMERA_SAMPLE, SITE_SAMPLE, Mean, mean_of
from aaver.retrieval.evidence import facings_of
from aaver.retrieval.judging import Judge, Looks
from aaver.retrieval.site import NO_CAMERA, Site

_OF_CAMERA = VECTORS.where(sightings.c.camera == sql.bindparam("of"))
_CAMERA_SAMPLE = _OF_CAMERA.order_by(sightings.c.digest).limit(CAMERA_SAMPLE)
_SAMPLED_IDS = (
    sql.select(sightings.c.id)
    .where(sightings.c.camera == sql.bindparam("of"))
    .order_by(sightings.c.digest)
    .limit(CAMERA_SAMPLE)
    .subquery()
)
_NEWEST_IN_SAMPLE = sql.select(sql.func.max(_SAMPLED_IDS.c.id))


def update_means(connection: Connection, camera_ids: Iterable[int], first_new: int = 0) -> None:
    """Store the means of the cameras whose samples hold a sighting from `first_new` on."""
    for camera in camera_ids:
        newest = connection.scalar(_NEWEST_IN_SAMPLE, {"of": camera})
        if newest is None or newest >= first_new:
            mean = mean_of(
                to_rows(connection.execute(_CAMERA_SAMPLE, {"of": camera}).all()).vectors
            )
            values = {"mean": mean.vector.astype("<f4").tobytes(), "mean_vehicles": mean.vehicles}
            connection.execute(cameras.update().where(cameras.c.id == camera).values(values))


def read_site(connection: Connection) -> Site:
    query = VECTORS.order_by(sightings.c.digest, sightings.c.camera).limit(SITE_SAMPLE)
    sample = to_rows(connection.execute(query).all())
    rows = connection.execute(sql.select(cameras).where(cameras.c.sightings > 0)).all()
    sizes = np.bincount([row.id for row in rows], [row.sightings for row in rows]).astype(np.intp)
    means = {r.id: Mean(np.frombuffer(r.mean, "<f4"), r.mean_vehicles) for r in rows if r.name}
    return Site.of(sample.vectors, sample.cameras, means, sizes)


def camera_number(connection: Connection, name: str | None) -> int:
    known = known_cameras(connection).get(camera_key(name)) if name else None
    return known.id if known else NO_CAMERA


def stored_looks(
    connection: Connection, judge: Judge, found: Sequence[tuple[Sighting, Description]]
) -> Looks:
    assert judge.site is not None
    numbers = {name: camera_number(connection, name) for name in {each.camera for each, _ in found}}
    vectors = np.array([described.vector for _, described in found])
    centred = judge.site.centre(vectors, np.array([numbers[each.camera] for each, _ in found]))
    return judge.looks(centred, facings_of(each.orientation for each, _ in found))
