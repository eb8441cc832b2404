import csv
import json
from itertools import combinations

import numpy as np
import pytest

import aaver
from aaver import AaverError
from aaver.journeys.travel import read_travel_times
from aaver.retrieval import approximate
from vectors import again, put, strangers

VEHICLES = strangers(30)
MINUTES = 60 * np.arange(30)


def joined(gallery, **options):
    """Link, and return the pairs of sightings that are one vehicle."""
    gallery.link(**options)
    pairs = combinations(sorted(gallery.sightings(), key=lambda each: each.id), 2)
    return {(one.id, other.id) for one, other in pairs if one.linked == other.linked}


@pytest.fixture
def road(gallery):
    """30 vehicles pass north, a minute apart, and the first 20 pass south 100 to 119 s later."""
    put(gallery, VEHICLES, "north", MINUTES)
    put(gallery, again(VEHICLES[:20]), "south", MINUTES[:20] + 100 + np.arange(20))
    return gallery


ALL = {(n, n + 30) for n in range(1, 21)}


def test_the_table_counts_matched_trips_beside_each_cameras_total(road, location, cli, tmp_path):
    result = json.loads(
        cli("link", location, "--interval=1d", "--out", tmp_path / "out", "--json")[1]
    )
    (row,) = result["origin_destination"]
    assert row == {
        "interval": "2026-04-01T00:00:00+02:00",
        "origin": "north",
        "destination": "south",
        "matched_trips": 20,
        "median_seconds": 109.5,
        **{
            f"p{p}_seconds": pytest.approx(np.percentile(range(100, 120), p), abs=0.06)
            for p in (15, 85, 95)
        },
        "origin_sightings": 30,
        "origin_matched_share": 0.667,
        "origin_recorded_hours": None,
        "destination_sightings": 20,
        "destination_matched_share": 1,
        "destination_recorded_hours": None,
        "estimated_trips": pytest.approx(20, abs=0.3),
        "low": 20,
        "high": 20,
        "thin": False,
    }
    with (tmp_path / "out/origin_destination.csv").open() as file:
        assert list(csv.DictReader(file)) == [
            {k: str("" if v is None else v) for k, v in row.items()}
        ]
    assert json.loads((tmp_path / "out/journeys.json").read_text()) == result
    assert "part of the flow only" in cli("link", location)[1]


def test_a_commuters_morning_and_evening_are_two_trips(road):
    put(road, again(VEHICLES[:1], seed=2), "south", 9 * 3600)
    put(road, again(VEHICLES[:1], seed=3), "north", 9 * 3600 + 200)
    journeys = road.link(interval="1d")
    stops = [(row["trip"], row["camera"]) for row in journeys.by_vehicle[1]]
    assert stops == [(1, "north"), (1, "south"), (2, "south"), (2, "north")]
    assert [(r["origin"], r["matched_trips"]) for r in journeys.origin_destination] == [
        ("north", 20),
        ("south", 1),
    ]
    assert {row["trip"] for row in road.link(gap="10h").by_vehicle[1]} == {1}


def test_one_vehicle_is_never_two_tracks_at_once_on_one_camera(gallery):
    put(gallery, VEHICLES, "north", MINUTES, length=5000)
    twin, seen_beside = again(VEHICLES[:1]), again(VEHICLES[1:2])
    put(gallery, twin, "north", 3, length=5000)
    put(gallery, seen_beside, "overlapping", 60, length=5000)
    put(gallery, again(VEHICLES[:1], seed=4), "south", 99)
    pairs = joined(gallery)
    assert (2, 32) in pairs and len(pairs & {(1, 33), (31, 33)}) == 1 and len(pairs) == 2


def test_travel_times_rule_pairs_out(road, tmp_path):
    assert joined(road) == ALL
    (tmp_path / "times.csv").write_text("From;To;Min;Max\nSouth;North;1m45s;110,5\n")
    assert joined(road, travel_times=tmp_path / "times.csv") == {(n, n + 30) for n in range(6, 12)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,1.500,", "line 2: .* decimal mark or a thousands mark"),
        ("a,b,2:30,", "line 2: .* not a length of time"),
        ("a,,5,9", "line 2: it needs from, to"),
        ("a,b,5,9\na,b,6,9", "line 3: a to b has other times"),
    ],
)
def test_an_unclear_travel_time_is_named(tmp_path, rows, message):
    (tmp_path / "times.csv").write_text(f"from,to,least,greatest\n{rows}\n")
    with pytest.raises(AaverError, match=message):
        read_travel_times(tmp_path / "times.csv")


def test_reviews_bind_and_survive_linking_again(road):
    road.review(1, 31, same=False)
    road.review(29, 30, same=True)
    assert joined(road) == joined(road) == ALL - {(1, 31)} | {(29, 30)}
    road.review(30, 28, same=True)
    with pytest.raises(AaverError, match="earlier decisions make sightings 28 and 29 one vehicle"):
        road.review(28, 29, same=False)
    road.review(1, 31, same=None)
    assert (1, 31) in joined(road)


def test_a_vehicle_that_passes_all_day_is_one_vehicle(road):
    for camera, seed in (("north", 5), ("south", 6)):
        noise = 0.5 * strangers(1, seed=seed + 50)  # each camera sees its own side of it
        views = again((strangers(1, seed=77) + noise).repeat(80, axis=0), seed)
        put(road, views, camera, 3600 + 600 * np.arange(80) + seed)
    road.link()
    assert len({each.linked for each in road.sightings(limit=160)}) == 1


def test_a_large_gallery_is_linked_through_an_index(tmp_path, small, monkeypatch):
    monkeypatch.setattr(approximate, "EXACT_UP_TO", 500)
    vehicles = strangers(1000)
    with aaver.Gallery(None, small) as gallery:
        put(gallery, vehicles, "north")
        put(gallery, again(vehicles), "south")
        assert joined(gallery) == {(n, n + 1000) for n in range(1, 1001)}


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_gallery_of_hardly_anything_is_linked(gallery, count):
    if count:
        put(gallery, VEHICLES[:count], seconds=MINUTES[:count])
    journeys = gallery.link()
    assert (journeys.summary["vehicles"], journeys.origin_destination) == (count, [])


def test_reviews_export_as_labels_that_training_reads(gallery, location, crops, tmp_path, cli):
    gallery.add(crops, "north")
    for pair in (("1", "2", "same"), ("2", "3", "same"), ("3", "8", "different")):
        assert cli("gallery", "review", location, *pair)[0] == 0
    path = cli("gallery", "labels", location, "--out", tmp_path / "labels")[1].strip()
    records = aaver.read_dataset(path).training_records()
    assert [record.vehicle for record in records] == ["1", "1", "1", "8"]
    assert records[3].path.read_bytes() == crops[7].read_bytes()


def test_a_chain_of_look_alikes_does_not_become_one_vehicle(road):
    fleet = again(strangers(1, seed=77).repeat(8, axis=0), noise=0.5)
    north, south = (
        put(road, again(fleet, seed), camera) for seed, camera in enumerate(("north", "south"))
    )
    assert joined(road) - ALL == set(zip(north, south, strict=True))


def test_a_commuter_who_looks_a_little_different_each_day_makes_a_trip_each_day(road):
    days = 86_400 * np.arange(1, 6)
    for seed, camera in enumerate(("north", "south")):
        views = again(strangers(1, seed=77).repeat(5, axis=0), seed, noise=0.4)
        put(road, views, camera, days + 100 * seed)
    assert road.link().summary["matched_trips"] == 20 + 5


def test_travel_times_take_other_words_and_name_what_they_do_not_use(tmp_path, capsys):
    (tmp_path / "times.csv").write_text("from,to,shortest,longest,usual\na,b,5,9,7\n")
    assert read_travel_times(tmp_path / "times.csv") == {("a", "b"): (5, 9)}
    assert "not used: 'usual'" in capsys.readouterr().err


def test_each_link_keeps_its_probability(road):
    chances = {row["sighting"]: row["probability"] for row in road.link().journeys}
    assert all(chances[first] is None and 0.9 < chances[second] < 1 for first, second in ALL)
