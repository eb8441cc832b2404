"""Linking on arrays alone."""

import numpy as np

from aaver.inference.card import Card
from aaver.journeys.groups import Groups
from aaver.journeys.joining import Linker
from aaver.journeys.travel import Passings
from aaver.retrieval.judging import Judge
from aaver.retrieval.site import Site
from vectors import again, strangers


def test_two_cameras_are_linked_without_a_database():
    vectors, rows = np.concatenate([strangers(30), again(strangers(30))]), np.arange(60)
    site, cameras = Site.from_vectors(vectors, ["north"] * 30 + ["south"] * 30)
    none, zeros, times = np.full(60, -1), np.zeros(60), 60_000.0 * (rows % 30) + 5000 * (rows // 30)
    linker = Linker(
        Passings(rows + 1, cameras, times, zeros, none, zeros, none, rows, {}), Groups(), 10**6
    )
    linker.link(site.centre(vectors, cameras), rows, Judge.of(Card("", 1, 1, spread=0.1), site))
    assert linker.result().vehicles == [(row + 1, row % 30 + 1) for row in rows]
