"""Vectors that cluster as a city's sightings do, in any number, and galleries filled with them."""

from typing import NamedTuple

import numpy as np

from aaver.gallery.storing import Added, NewSighting, store
from aaver.inference.embedder import Description
from aaver.parallel import batched

START, STEP = 1_775_000_000_000, 1000  # the first sighting's time, and the next's, in milliseconds
CAMERAS = 200
TYPES = 3000  # make, model and colour
# The shares of a vector's variance. Two sightings of a vehicle then have a cosine near 0.5, two
# look-alikes near 0.3, and strangers scatter by 0.1, about as with the bundled model.
TYPE, VEHICLE, CAMERA, VIEW = 0.3, 0.2, 0.05, 0.45


class Sightings(NamedTuple):
    vectors: np.ndarray
    cameras: np.ndarray
    vehicles: np.ndarray


class Traffic:
    def __init__(self, length, seed=0):
        self.random = np.random.default_rng(seed)
        self.length = length
        self.axes = np.linalg.qr(self.random.standard_normal((length, length)))[0].astype("f4")
        self.types = self._part(TYPES, TYPE, falloff=0.7)
        self.cameras = self._part(CAMERAS, CAMERA, falloff=0.5)
        self.count = 0

    def vehicles(self, count):
        popularity = 1 / np.arange(10, 10 + TYPES)
        types = self.random.choice(TYPES, count, p=popularity / popularity.sum())
        return self.types[types] + self._part(count, VEHICLE, falloff=0.3)

    def sightings(self, count):
        """Return sightings of new vehicles, each seen five times on average, in random order."""
        self.latest = self.vehicles(count // 5)
        vehicles = self.random.integers(len(self.latest), size=count)
        self.count += len(self.latest)
        return Sightings(*self._seen(self.latest[vehicles]), vehicles + self.count)

    def again(self, count):
        """Return new vectors of vehicles from the last call of `sightings`."""
        return self._seen(self.random.choice(self.latest, count))[0]

    def _seen(self, vehicles):
        cameras = self.random.integers(CAMERAS, size=len(vehicles))
        return self.seen(vehicles, cameras), cameras

    def seen(self, vehicles, cameras):
        vectors = vehicles + self.cameras[cameras] + self._part(len(vehicles), VIEW, falloff=0.4)
        vectors = vectors @ self.axes
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _part(self, count, share, falloff):
        scales = np.arange(2, 2 + self.length, dtype="f4") ** np.float32(-falloff)
        scales *= share**0.5 / np.linalg.norm(scales)
        return self.random.standard_normal((count, self.length), "f4") * scales


def put(gallery, described, cameras, times=None, vehicles=None, paths=None, **others):
    """Store sightings that have no picture. The first bytes of a vector stand in for its crop."""
    model, nothing = gallery.model.file.digest, [None] * len(cameras)
    columns = zip(
        described, cameras, times or nothing, vehicles or nothing, paths or nothing, strict=True
    )
    new = (
        NewSighting(
            view.vector[:4].tobytes(),
            camera,
            path or "vector",
            view,
            [b"crop" + view.vector[:4].tobytes()],
            **{"side": 100, "time": time, "vehicle": vehicle, **others},
        )
        for view, camera, time, vehicle, path in columns
    )
    for some in batched(new, 10_000):
        with gallery.database.writing() as connection:
            store(connection, model, some, Added())


def fill(gallery, count):
    """Store `count` sightings, a second apart. Return their traffic."""
    traffic = Traffic(gallery.model.embed([]).shape[1])
    for start in range(0, count, 100_000):
        some = traffic.sightings(min(100_000, count - start))
        times = [START + STEP * (start + row) for row in range(len(some.vectors))]
        cameras, vehicles = (labels.astype(str).tolist() for labels in some[1:])
        put(gallery, map(Description, some.vectors), cameras, times, vehicles)
    return traffic
