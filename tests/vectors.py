"""Filling galleries with chosen vectors, without images."""

import numpy as np

import synthetic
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
    times = [None if time is None else START + round(1000 * time) for time in times]
    synthetic.put(gallery, map(Description, vectors), cameras, times, **columns)
    return sorted(each.id for each in gallery.sightings(limit=len(vectors)))
