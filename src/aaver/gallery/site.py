"""What a gallery knows of its site: each camera's mean vector, and how alike strangers look.

Both come from the sightings with the lowest digests. That is a random sample which does not depend
on the order of adding, and which a new sighting seldom changes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.gallery.schema import cameras, sightings
from aaver.gallery.sightings import VECTORS, Rows, camera_key, known_cameras, to_rows
from aaver.retrieval.calibration import Scatter, scatter_of
from aaver.retrieval.centring import CAMERA_SAMPLE, SITE_SAMPLE, Mean, centred, mean_of
from aaver.retrieval.distances import Vectors

NO_CAMERA = 0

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


@dataclass(frozen=True)
class Site:
    count: int  # of sightings
    centres: Vectors  # (cameras, D) by camera number; row NO_CAMERA holds the overall mean
    scatter: Scatter

    @classmethod
    def read(cls, connection: Connection) -> Self:
        query = VECTORS.order_by(sightings.c.digest, sightings.c.camera).limit(SITE_SAMPLE)
        sample = to_rows(connection.execute(query).all())
        rows = connection.execute(sql.select(cameras).where(cameras.c.sightings > 0)).all()
        overall = mean_of(sample.vectors).towards(0)
        centres = np.tile(overall, (1 + max((row.id for row in rows), default=0), 1))
        for row in rows:
            if row.name:
                mean = Mean(np.frombuffer(row.mean, "<f4"), row.mean_vehicles)
                centres[row.id] = mean.towards(overall)
        scatter = scatter_of(sample.vectors, centres[sample.cameras])
        return cls(sum(row.sightings for row in rows), centres, scatter)

    def at(self, connection: Connection, camera: str | None, vector: Vectors) -> Vectors:
        """Centre a vector (D,) from a camera. An unknown camera takes the overall mean."""
        known = known_cameras(connection).get(camera_key(camera)) if camera else None
        return centred(
            vector, self.centres[known.id if known and known.id < len(self.centres) else NO_CAMERA]
        )

    def centre(self, rows: Rows) -> Rows:
        return rows._replace(vectors=centred(rows.vectors, self.centres[rows.cameras]))
