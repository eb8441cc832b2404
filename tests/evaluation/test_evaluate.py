import re
import shutil

import numpy as np
import pytest
from pytest import approx

import aaver
from aaver import AaverError
from layouts import LAYOUTS, lay_out

SCORED = [
    ("VeRi-776", "image-to-image"),
    ("VeRi-776", "image-to-track"),
    *(("VehicleID", f"vehicleid-{size}") for size in (800, 1600, 2400)),
    *(("VERI-Wild", f"veri-wild-{size}") for size in ("small", "medium", "large")),
    ("VRIC", "vric"),
]


def save(path, angles):
    """Write a vector at the given angle, in degrees, for each image."""
    radians = np.radians(list(angles.values()))
    np.savez(path, paths=list(map(str, angles)), embeddings=np.c_[np.cos(radians), np.sin(radians)])
    return path


def own(tmp_path, header, rows, **options):
    """Score a label file whose rows end with the image's angle."""
    (tmp_path / "l.csv").write_text("\n".join([f"{header},angle", *rows]))
    angles = {row.split(",")[0]: float(row.split(",")[-1]) for row in rows}
    return aaver.evaluate(tmp_path / "l.csv", vectors=save(tmp_path / "v.npz", angles), **options)


def public(tmp_path, layout, angle, **options):
    records = aaver.read_dataset(lay_out(tmp_path, LAYOUTS[layout])).records
    vectors = save(tmp_path / "v.npz", {record.path: angle(record) for record in records})
    return aaver.evaluate(tmp_path, vectors=vectors, **options)


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize(("layout", "protocol"), SCORED)
def test_every_protocol_on_a_gallery_smaller_than_any_rank(tmp_path, layout, protocol, rerank):
    options = {"protocol": protocol, "rerank": rerank}
    perfect = public(tmp_path, layout, lambda record: 50 * int(record.vehicle), **options)
    assert (perfect["mAP"], perfect["rank10"], perfect["protocol"]) == (100, 100, protocol)
    assert public(tmp_path, layout, lambda _: 0, **options)["rank1"] == 0  # ties never help
    with pytest.raises(AaverError, match=r"\.jpg: its vector holds NaN"):
        public(
            tmp_path, layout, lambda record: np.nan if int(record.vehicle) == 3 else 0, **options
        )


def test_a_track_stands_at_its_nearest_image(tmp_path):
    angles = {"0002_c002_1_0": 80, "0002_c002_2_0": 10, "0003_c002_1_0": 20}

    def scores(protocol):
        return public(tmp_path, "VeRi-776", lambda r: angles.get(r.path.stem, 0), protocol=protocol)

    assert (scores("image-to-image")["mAP"], scores("image-to-image")["gallery"]) == (
        approx(250 / 3),
        4,
    )
    assert (scores("image-to-track")["mAP"], scores("image-to-track")["gallery"]) == (100, 3)


def test_vehicleid_draws_one_gallery_image_a_vehicle_in_seeded_trials(tmp_path):
    def scores(seed):
        return public(tmp_path, "VehicleID", lambda record: 20 * int(record.path.stem), seed=seed)

    first = scores(0)
    assert (first["gallery"], first["queries"], first["trials"]) == (2, 3, 10)
    assert first["spread"]["mAP"] > 0
    assert first == scores(0)
    assert len({scores(seed)["mAP"] for seed in range(4)}) > 1


def test_a_cityflow_submission_lists_gallery_numbers(tmp_path):
    def angle(record):
        return (40 if record.split == "query" else 28) * int(record.path.stem)

    public(tmp_path, "CityFlow", angle, submission=tmp_path / "track2.txt")
    assert (tmp_path / "track2.txt").read_text() == "1 2 3\n3 2 1\n"
    with pytest.raises(AaverError, match="--submission"):
        public(tmp_path, "CityFlow", angle)


def test_without_a_split_each_image_is_looked_for_in_the_other_cameras(tmp_path):
    rows = ["a.jpg,1,n,0", "b.jpg,1,n,1", "c.jpg,1,s,30", "d.jpg,2,s,20"]
    scores = own(tmp_path, "path,vehicle,camera", rows)
    assert (scores["protocol"], scores["mAP"]) == (
        "cross-camera",
        approx(100 * (1 / 2 + 1 / 2 + 7 / 12) / 3),
    )
    assert (scores["queries"], scores["queries_without_match"]) == (3, 1)


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize("camera", ["", "only"])
def test_with_no_camera_or_one_only_the_querys_own_file_is_ignored(tmp_path, camera, rerank):
    rows = [f"a.jpg,1,{camera},0", f"b.jpg,1,{camera},30", f"c.jpg,2,{camera},10"]
    assert own(tmp_path, "path,vehicle,camera", rows, rerank=rerank)["mAP"] == 50


def test_a_copy_of_the_query_is_its_own_file(tmp_path):
    lay_out(tmp_path, {"q.jpg": "same", "copy.jpg": "same"})
    rows = ["q.jpg,1,query,0", "copy.jpg,1,gallery,0", "b.jpg,1,gallery,30", "c.jpg,2,gallery,10"]
    assert own(tmp_path, "path,vehicle,split", rows)["mAP"] == 50


def test_no_match_for_any_query_says_why(tmp_path):
    with pytest.raises(AaverError, match=r"none of the 3 queries has a match.*another camera"):
        own(tmp_path, "path,vehicle,camera", ["a.jpg,1,n,0", "b.jpg,1,n,1", "c.jpg,2,s,2"])


def test_a_protocol_must_fit_the_data(tmp_path):
    with pytest.raises(AaverError, match="scored by vric, not by vehicleid-800"):
        public(tmp_path, "VRIC", lambda _: 0, protocol="vehicleid-800")


def test_a_model_is_not_scored_on_its_training_files(drawn, model, tmp_path):
    seen = sorted((drawn / "image_train").iterdir())[:9]
    for path in [*seen, *sorted((drawn / "image_test").iterdir())[:16]]:
        (tmp_path / path.name[:4]).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.name[:4] / f"renamed{path.name[5:]}")
    with pytest.raises(AaverError, match="trained on 9 of these files, of 2 vehicles"):
        aaver.evaluate(tmp_path, model)
    scores = aaver.evaluate(tmp_path, model, leave_out_seen=True)
    assert (scores["left_out"], scores["queries"]) == ({"vehicles": 2, "images": 9}, 16)


def test_a_bad_image_stops_the_evaluation(few, model, tmp_path):
    data = shutil.copytree(few, tmp_path / "data")
    bad = max((data / "image_test").iterdir())
    bad.write_bytes(b"")
    with pytest.raises(AaverError, match=f"{bad.name}: the file is empty"):
        aaver.evaluate(data, model)


def test_the_report_is_one_page_on_which_names_stay_text(few, model, tmp_path):
    rows = [
        f"{r.path},<b id=x>{r.vehicle},<script>{r.camera}" for r in aaver.read_dataset(few).records
    ]
    (tmp_path / "l.csv").write_text("\n".join(["path,vehicle,camera", *rows]))
    aaver.evaluate(tmp_path / "l.csv", model, report=tmp_path / "own.html")
    page = (tmp_path / "own.html").read_text()
    assert "&lt;script&gt;c001" in page and "<script" not in page and "<b id" not in page
    assert {source[:16] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {
        "data:image/jpeg;"
    }

    scores = aaver.evaluate(few, model, report=tmp_path / "posed.html")
    page = (tmp_path / "posed.html").read_text()
    assert f"mAP<b>{scores['mAP']:.1f}</b>" in page
    assert [title.split(":")[0] for title in re.findall("<h2>(.*)</h2>", page)] == [
        "CMC",
        "mAP by camera pair",
        "mAP by orientation pair",
        "Orientation",
        "Key-point error",
        "Worst queries",
    ]
