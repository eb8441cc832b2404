"""Whatever is stored, linking ends, obeys the rules, and gives tables that agree."""

import json
from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest

import aaver
from vectors import again, put, strangers


def fill(gallery, random):
    vehicles = strangers(random.choice([1, 3, 30]), seed=5)
    for seed in range(random.integers(1, 7)):
        views = again(
            random.choice(vehicles, random.integers(1, 40)), seed, random.uniform(0.05, 1)
        )
        span = random.choice([0, 5, 300, 10**6])
        seconds = random.uniform(0, span, len(views)).round() if random.random() < 0.8 else None
        camera, track = random.choice(["", "a", "b", "c"]), random.choice([None, None, None, "7"])
        put(gallery, views, camera, seconds, length=int(random.choice([0, 0, 4000])), track=track)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_gallery_is_linked_within_the_rules(small, tmp_path, seed):
    random = np.random.default_rng(seed)
    with aaver.Gallery(None, small, zone="UTC") as gallery:
        fill(gallery, random)
        ids, decided = [each.id for each in gallery.sightings()], {}
        for pair in random.choice(ids, (4, 2)).tolist():
            with suppress(aaver.AaverError):  # it may contradict another
                gallery.review(*pair, same := bool(random.integers(2)))
                decided[frozenset(pair)] = same
        is_limited = seed % 2 and {"a", "b"} <= gallery.info()["cameras"].keys()
        journeys = gallery.link({("a", "b"): (20, 200)} if is_limited else None)
        found = {each.id: each for each in gallery.sightings()}
        assert gallery.link_again().journeys == journeys.journeys
        assert len(gallery.unsure()) == journeys.unsure_pairs
    for (first, second), same in decided.items():
        assert (found[first].linked == found[second].linked) == same
    assert sorted({row["sighting"] for row in journeys.journeys}) == sorted(ids)
    for row in journeys.legs + journeys.origin_destination + journeys.ways:
        assert 0 <= row["low"] <= row["high"] and row["estimated_trips"] <= len(ids)
    assert sum(row["high"] for row in journeys.ways) >= sum(
        r["matched_trips"] for r in journeys.ways
    )
    reviewed = {found[number].linked for pair in decided for number in pair}
    for one, other in combinations(found.values(), 2) if is_limited else ():
        if one.linked == other.linked not in reviewed and {one.camera, other.camera} == {"a", "b"}:
            assert not (one.time and other.time) or abs(one.time - other.time).total_seconds() >= 20
    assert json.loads(journeys.write(tmp_path)[-1].read_text())["passes"] <= len(ids)
