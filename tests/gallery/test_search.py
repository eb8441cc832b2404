import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageColor

import aaver
from aaver.api.matching import Query
from aaver.inference import drawing
from aaver.inference.embedder import Description
from vectors import again, put, strangers, unit


def ask(gallery, vector, camera=None, **options):
    return gallery.search(Query("query", Description(vector), camera=camera), **options)


def test_a_folder_is_searched_in_order_of_cosine(small, few, crops):
    (answer,) = aaver.search(few / "image_test", crops[3], small, top=100, centre=False).answers
    cosines = small.embed(crops) @ small.embed(crops[3])[0]
    assert [match.path for match in answer] == [str(crops[i]) for i in np.argsort(-cosines)]
    assert [match.similarity for match in answer] == pytest.approx(-np.sort(-cosines), abs=1e-5)


def test_reranking_takes_its_neighbourhood_from_the_sightings_that_a_vehicle_has(gallery):
    def ranked(query, **options):
        return [match.id for match in ask(gallery, query, centre=False, **options)]

    vehicles = strangers(60)
    put(gallery, again(vehicles, noise=0.6))
    assert all(ranked(query, rerank=True) == ranked(query) for query in vehicles[:10])
    put(gallery, again(vehicles.repeat(5, axis=0), seed=2, noise=0.6))
    queries = again(vehicles, seed=3, noise=2.5)

    def found(**options):
        owners = np.append(np.arange(60), np.arange(60).repeat(5))
        best = (np.array(ranked(query, top=6, **options)) - 1 for query in queries)
        return np.mean([owners[rows] == n for n, rows in enumerate(best)])

    assert found(rerank=True) > found() + 0.02


def test_a_query_may_be_several_images_or_a_stored_sighting(gallery, small, crops):
    gallery.add(crops)
    vectors = small.embed(crops)
    best = gallery.search(crops[:3], centre=False)[0]
    assert best.similarity == pytest.approx(
        (vectors @ unit(vectors[:3].sum(axis=0))).max(), abs=1e-5
    )
    others = [match.id - 1 for match in gallery.search(5, top=99, centre=False)]
    assert others == np.argsort(-vectors @ vectors[4])[1:].tolist()


def test_filters_keep_cameras_and_times_and_count_what_has_no_time(gallery, location, crops, cli):
    gallery.add(crops[:3], "north", "2026-04-03 08:00")
    gallery.add(crops[3:5], "north", "2026-04-03 09:00")
    gallery.add(crops[5:6], "north")
    gallery.add(crops[6:], "south", "2026-04-03 08:30")
    options = ["--camera=North", "--since=2026-04-03 08:00", "--until=2026-04-03 09:00"]
    _, printed, note = cli("search", location, crops[0], *options, "--json")
    (answer,) = json.loads(printed)
    assert (sorted(m["id"] for m in answer["matches"]), answer["without_time"]) == ([1, 2, 3], 1)
    assert "1 sightings have no time" in note
    rows = csv.DictReader(io.StringIO(cli("search", location, crops[0], *options, "--csv")[1]))
    assert [row["time"] for row in rows] == ["2026-04-03T08:00:00+02:00"] * 3


def test_subtracting_each_cameras_mean_finds_what_the_cameras_look_hides(gallery):
    vehicles, (north, south) = strangers(60), strangers(2, seed=5)
    put(gallery, unit(vehicles + north), "north")
    put(gallery, unit(strangers(60, seed=6) + south), "south")
    queries = unit(again(vehicles, noise=0.6) + south)

    def right(**options):
        best = [ask(gallery, query, "south", **options)[0].id for query in queries]
        return np.mean(best == np.arange(1, 61))

    assert right(centre=False) < 0.3 and right() > 0.95


def test_a_camera_that_saw_one_vehicle_many_times_is_not_harmed(gallery):
    bus = strangers(1, seed=3)
    put(gallery, strangers(40), "street")
    put(gallery, again(bus.repeat(100, axis=0)), "depot")
    best = ask(gallery, again(bus, seed=9)[0])[0]
    assert (best.camera, best.verdict) == ("depot", "same") and best.similarity > 0.9


def test_a_vehicle_is_seen_before_or_not(gallery):
    vehicles = strangers(60)
    put(gallery, vehicles[:50])
    known = [ask(gallery, vector) for vector in again(vehicles[:10])]
    assert [[m.id for m in each if m.verdict == "same"] for each in known] == [
        [n] for n in range(1, 11)
    ]
    unknown = [ask(gallery, vector).seen_before for vector in vehicles[50:]]
    assert True not in unknown
    assert ask(gallery, unit(-vehicles[:50].sum(axis=0)), top=50)[-1].verdict == "different"


def test_a_filter_changes_no_verdict(gallery):
    (vehicle,) = strangers(1, seed=7)
    for seed, camera in enumerate(("north", "south")):
        put(gallery, strangers(40, seed), camera, 60 * np.arange(40))
        put(gallery, again(vehicle[None], seed, noise=0.9 + 0.1 * seed), camera, 9000)
    everything = {m.id: (m.probability, m.verdict) for m in ask(gallery, vehicle, top=99)}
    for options in ({"cameras": "south"}, {"since": "2026-04-01 04:00"}, {"centre": False}):
        found = ask(gallery, vehicle, **options)
        assert found and all(everything[m.id] == (m.probability, m.verdict) for m in found)


def test_lack_of_evidence_is_unsure_however_large_the_gallery(gallery):
    vehicles = strangers(3000)
    put(gallery, vehicles)
    matches = ask(gallery, again(vehicles[:1], noise=2.5)[0], top=3000)
    (weak,) = (match for match in matches if match.id == 1)
    assert weak.probability < 0.1 and weak.verdict == "unsure"
    assert np.mean([match.verdict == "different" for match in matches]) > 0.7


def test_a_best_match_among_many_or_beside_a_look_alike_is_weaker_evidence(gallery):
    (vehicle,) = strangers(1, seed=7)
    query, look_alike = (again(vehicle[None], seed, noise=1.1)[0] for seed in (1, 2))
    chances = []
    for more in (
        [vehicle, *strangers(30)],
        strangers(1500, seed=8),
        [unit(query + 0.9 * (query - vehicle) + 0.5 * look_alike)],
    ):
        put(gallery, np.array(more), "")
        chances += [match.probability for match in ask(gallery, query) if match.id == 1]
    assert chances[0] > chances[1] > chances[2]


def test_compare_gives_a_verdict_and_never_same_for_what_is_no_vehicle(cli, drawn, tmp_path):
    images = sorted((drawn / "image_test").iterdir())
    Image.open(images[0]).resize((130, 90)).save(tmp_path / "again.png")
    Image.open(images[0]).resize((20, 14)).save(tmp_path / "speck.png")
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "wall.png")

    def compare(*pair):
        return json.loads(cli("compare", *pair, "--json", "--picture", tmp_path / "pair.png")[1])

    assert compare(images[0], tmp_path / "again.png")["verdict"] == "same"
    assert "same" not in {aaver.compare(images[0], other).verdict for other in images[8:56:8]}
    for name, problem in (("wall.png", "not one vehicle"), ("speck.png", "")):
        result = compare(tmp_path / name, tmp_path / name)
        assert (result["verdict"], result["probability"]) == ("unsure", None)
        assert result["problems"][0].startswith(f"{tmp_path / name}: {problem}")
    assert Image.open(tmp_path / "pair.png").width > 2 * drawing.SIDE


def test_a_box_picks_the_vehicle_in_a_frame(gallery, crops):
    gallery.add(crops)
    frame, crop = Image.new("RGB", (900, 600), "grey"), Image.open(crops[4])
    frame.paste(crop, (300, 200))
    best = gallery.search(frame, box=(300, 200, 300 + crop.width, 200 + crop.height))[0]
    assert (best.id, best.similarity) == (5, pytest.approx(1, abs=1e-4))


def test_the_picture_marks_the_chosen_keypoints_where_they_are(small, few, tmp_path):
    query = Image.new("RGB", (104, 104), "grey")
    described = small.describe(query)
    described.keypoints[0] = (10, 10, 1)
    described.keypoints[0, 0] = (50, 80, 1)
    described.selected[0] = [0, 2, 3, 4, 6, 11, 12]  # the left front wheel, then right-hand parts
    drawing.save_picture(
        tmp_path / "p.png", [[drawing.Tile(query, "query", "", described.each()[0])]]
    )
    tile = np.asarray(Image.open(tmp_path / "p.png"))[drawing.GAP : drawing.SIDE, drawing.GAP :]
    y, x = np.nonzero((tile == ImageColor.getrgb(drawing.SIDE_COLOURS["left"])).all(axis=2))
    assert (x.mean(), y.mean()) == pytest.approx((101, 161), abs=1.5)


def test_the_picture_takes_any_shape_of_image(small, few, tmp_path):
    queries = [Image.new("RGB", size) for size in ((1, 1), (2000, 1), (3, 900))]
    aaver.search(few / "image_test", queries, small, top=2, picture=tmp_path / "p.png")
    assert Image.open(tmp_path / "p.png").height > 3 * drawing.SIDE


def test_a_copy_of_the_query_does_not_speak_against_another_view(gallery):
    vehicles = strangers(40)
    put(gallery, np.concatenate([vehicles, again(vehicles[:1], noise=1)]))
    copy, other_view = ask(gallery, vehicles[0])[:2]
    assert (copy.id, other_view.id) == (1, 41) and other_view.verdict != "different"


def test_type_and_colour_are_columns_and_filters_and_no_query_lists(cli, location, crops):
    with aaver.Gallery(location) as gallery:
        gallery.add(crops)
        described = gallery.model.describe(crops).each()
        looks = [(each.likeliest("type"), each.likeliest("colour")) for each in described]
        assert [(each.type, each.colour) for each in reversed(gallery.sightings())] == looks
        kind, colour = looks[0]
        wanted = [n for n in range(12, 0, -1) if looks[n - 1] == (kind, colour)]
        assert 0 < len(wanted) < 12
        assert (
            sorted(m.id for m in gallery.search(crops[7], 99, types=kind, colours=colour))
            == wanted[::-1]
        )
        assert gallery.link().journeys[0]["colour"] == colour
    (answer,) = json.loads(
        cli("search", location, f"--type={kind.upper()}", f"--colour={colour}", "--json")[1]
    )
    assert [match["id"] for match in answer["matches"]] == wanted
    assert (answer["query"], answer["seen_before"], answer["without_type"]) == (None, None, 0)
    assert "there are: yellow" in cli("search", location, "--colour=mauve")[2]
