"""Linking simulated traffic, whose looks alone are too weak to link it."""

import json

import numpy as np
import pytest

import aaver
from aaver.journeys.durations import percentiles
from aaver.journeys.numbering import numbers_of
from vectors import again, put, strangers, unit

DAY = 86_400


def drive(gallery, seed=0, through=1.0, cameras=("north", "south"), start=0, noise=0.9, count=200):
    """Let vehicles pass every 4 s, 90 s from camera to camera. Return those that pass them all."""
    random = np.random.default_rng(seed)
    kinds = strangers(40, seed=99)[random.integers(40, size=2 * count)]
    vehicles = unit(0.6 * kinds + strangers(2 * count, seed=100 + seed))
    times, goes_on, passes = start + random.uniform(0, 4 * count, count), round(through * count), []
    for place, camera in enumerate(cameras):
        own = np.where(np.arange(count) < goes_on, 0, count * (place % 2)) + np.arange(count)
        passes.append(put(gallery, again(vehicles[own], 7 * seed + place, noise), camera, times))
        times = times + 90 * random.lognormal(0, 0.2, count)
    return list(zip(*passes, strict=True))[:goes_on]


def found(gallery, trips):
    linked = {each.id: each.linked for each in gallery.sightings()}
    return np.mean([linked[trip[0]] == linked[trip[-1]] for trip in trips])


@pytest.fixture
def site(small):
    with aaver.Gallery(None, small, zone="UTC") as gallery:
        yield gallery


def test_travel_times_are_learned_and_the_flow_is_estimated(site):
    trips = drive(site, through=0.5)
    (way,) = (row for row in site.link().ways if row["matched_trips"] > 5)
    assert (way["origin"], way["destination"]) == ("north", "south")
    assert way["low"] <= len(trips) <= way["high"] < 2 * way["low"]
    assert way["median_seconds"] == pytest.approx(90, abs=8)
    assert found(site, trips) > 0.6 and way["matched_trips"] < 1.1 * found(site, trips) * len(trips)


def test_no_through_traffic_gives_no_trips(site):
    drive(site, through=0)
    journeys = site.link()
    assert journeys.summary["matched_trips"] <= 2 and all(r["low"] == 0 for r in journeys.ways)


def test_other_days_and_other_cameras_take_nothing_from_one_day(site):
    trips = drive(site)
    site.link()
    alone = found(site, trips)
    for day in range(1, 8):
        drive(site, day, start=day * DAY)
        drive(site, 20 + day, cameras=(f"east {day}", f"west {day}"))
    site.link()
    assert alone > 0.85 and found(site, trips) > alone - 0.03


def test_the_crops_of_a_pass_are_counted_once_and_keep_their_rows(site):
    vehicles, times = strangers(40), 60 * np.arange(40)
    for place, camera in enumerate(("north", "south")):
        view = again(vehicles, place, noise=0.8)
        for crop in range(3):
            views = again(view, 10 * place + crop + 2, 0.5)
            put(site, views, camera, times + 100 * place + 2 * crop)
    journeys = site.link(interval="1d")
    assert (journeys.summary["passes"], len(journeys.journeys)) == (80, 240)
    assert sum(row["sightings"] for row in journeys.cameras) == 80
    assert [(row["matched_trips"], row["median_seconds"]) for row in journeys.ways] == [(40, 100)]


def test_a_track_is_one_pass_whatever_it_looks_like_but_not_on_another_day(site):
    put(site, strangers(30), "north", 60 * np.arange(30))
    put(site, strangers(3, seed=1), "north", [5000, 5060, 5000 + DAY], track="7")
    assert site.link().summary["passes"] == 32


def test_trips_are_counted_between_the_cameras_that_are_named_as_ends(site):
    drive(site, cameras=("a", "b", "c"), noise=0.4, count=60)

    def trips(**options):
        rows = site.link(interval="1d", **options).origin_destination
        return {(r["origin"], r["destination"]): round(r["estimated_trips"]) for r in rows}

    assert trips() == {("a", "c"): 60} and trips(ends=["A", "b"]) == {("a", "b"): 60}
    site.rename("b", "middle")
    assert [row["destination"] for row in site.link_again().origin_destination] == ["middle"]
    with pytest.raises(aaver.AaverError, match="two cameras"):
        site.link(ends="a")


def test_right_answers_break_no_right_link_and_mend_the_tables(site):
    trips = drive(site, cameras=("a", "b", "c"), noise=1.3)
    owner = {number: trip for trip in trips for number in trip}

    def right_pairs():
        rows = site.link().by_vehicle.values()
        pairs = {(a["sighting"], b["sighting"]) for own in rows for a in own for b in own}
        return {(a, b) for a, b in pairs if a < b and owner[a] == owner[b]}

    before = right_pairs()
    asked = site.unsure(40)
    for doubt in asked:
        site.review(doubt.first, doubt.second, owner[doubt.first] == owner[doubt.second])
    assert sum(d.joined != (owner[d.first] == owner[d.second]) for d in asked) >= 10
    assert right_pairs() > before


def test_a_spot_check_measures_the_precision(gallery, cli, location):
    trips = set(drive(gallery, noise=1.0))
    assert "--draw" in cli("gallery", "spot-check", location)[1]
    gallery.link()
    pairs = json.loads(cli("gallery", "spot-check", location, "--draw=30", "--json")[1])["open"]
    for first, second in pairs:
        gallery.review(first, second, (first, second) in trips)
    gallery.link()
    check, right = gallery.spot_check(), len(trips & set(map(tuple, pairs)))
    assert (check.open, check.checked, check.right) == ([], 30, right)
    assert 0.4 < check.low < right / 30 <= check.high
    assert f"{right} of 30 joins are right" in cli("gallery", "spot-check", location)[1]


def test_what_is_marked_as_no_vehicle_leaves_the_tables(gallery, cli, location):
    (first, second), *_ = drive(gallery, noise=0.4, count=40)
    gallery.link()
    assert cli("gallery", "reject", location, second)[0] == 0
    for journeys in (gallery.journeys(), gallery.link()):
        counts = [journeys.summary[key] for key in ("passes", "matched_trips", "not_linked_yet")]
        assert counts == [79, 39, 0]
    best = gallery.search(first)[0]
    assert (best.id, best.problem, best.verdict) == (second, "not one vehicle", "unsure")
    cli("gallery", "reject", location, second, "--undo")
    assert gallery.link().summary["matched_trips"] == 40


def test_a_search_from_a_sighting_counts_its_travel_time_and_the_reviews(site):
    trips = drive(site)[:50]

    def same():
        verdicts = [m.verdict for a, b in trips for m in site.search(a) if m.id == b]
        return verdicts.count("same") / len(trips)

    by_looks = same()
    site.link()
    assert same() > max(by_looks + 0.2, 0.7)
    site.review(*trips[0], same=False)
    assert site.compare(*trips[0]).verdict == "different"


def test_a_clock_that_is_off_is_named(site):
    drive(site, noise=0.2, count=40)
    drive(site, 1, cameras=("south", "north"), noise=0.2, count=40)
    assert site.link().warnings == []
    site.set_clock("south", "60s")
    (warning,) = site.link().warnings
    assert "clock of south may be" in warning and 52 <= int(warning.split()[-5]) <= 68
    site.set_clock("south", "2h")
    assert "a clock may be off" in site.link().warnings[0]


def test_a_wrong_match_does_not_drag_the_travel_times():
    assert percentiles([*range(80, 100), 1500, 1700]) == percentiles(list(range(80, 100)))
    assert percentiles([80, 90, 100, 120, 200, 240])["p95_seconds"] == 230


def test_vehicles_keep_their_numbers():
    ids, heads = np.array([2, 3, 4, 5, 6, 7]), np.array([0, 0, 2, 3, 3, 5])
    # Sighting 1 is gone, 4 is split from 3's vehicle, and 7 is new.
    assert numbers_of(ids, heads, np.array([1, 3, 3, 5, 6, 0])).tolist() == [1, 1, 4, 5, 5, 7]


def test_exported_labels_never_give_one_vehicle_two_names(site, tmp_path):
    put(site, strangers(40))
    a, b, c, d = put(site, again(strangers(1, seed=55).repeat(4, axis=0), noise=0.6))
    site.review(a, b, same=True)
    site.review(c, d, same=True)
    site.review(a, 1, same=False)
    rows = site.export_labels(tmp_path / "labels").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == ["1", str(a), str(a)]
