"""Filling galleries with chosen vectors, without images."""

import numpy as np

from aaver.gallery.storing import Added, NewSighting, store
from aaver.inference.embedder import Description

LENGTH = 48  # as the small model's
START = 1_775_000_000_000  # 2026-03-31 23:33:20 UTC


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def strangers(count, seed=0, length=LENGTH):
    return unit(np.random.default_rng(seed).standard_normal((count, length)))


def again(vectors, seed=1, noise=0.2):
    """Return other views of these vehicles."""
    return unit(vectors + noise * strangers(len(vectors), 1000 + seed, vectors.shape[1]))


def put(gallery, vectors, camera="north", seconds=None, **columns):
    """Store sightings, `seconds` after START. Return their numbers."""
    cameras = np.broadcast_to(camera, len(vectors)).tolist()
    times = np.broadcast_to(seconds, len(vectors)).tolist()
    new = [
        NewSighting(
            digest=vector[:4].tobytes(),
            camera=camera,
            path="vector",
            described=Description(vector),
            crops=[b"crop" + vector[:4].tobytes()],
            side=100,
            time=None if time is None else START + round(1000 * time),
            **columns,
        )
        for vector, camera, time in zip(vectors, cameras, times, strict=True)
    ]
    digest = gallery.model.file.digest
    with gallery.database.writing() as connection:
        store(connection, digest, new, Added())
    return sorted(each.id for each in gallery.sightings(limit=len(new)))
