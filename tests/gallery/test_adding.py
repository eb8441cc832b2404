import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image

import aaver
from aaver import AaverError
from aaver.images import Encoded


def times_of(gallery, **which):
    return [each.time and each.time.isoformat() for each in reversed(gallery.sightings(**which))]


def write_labels(folder, crops, header, rows):
    lines = (f"{crop},{row}\n" for crop, row in zip(crops, rows, strict=False))
    (folder / "seen.csv").write_text(f"path,{header}\n" + "".join(lines))
    return folder / "seen.csv"


def test_a_sighting_is_known_by_content_and_camera_not_by_path(gallery, crops, tmp_path):
    assert gallery.add(crops[:5], camera="north").added == 5
    moved = shutil.copy(crops[0], tmp_path / "moved.jpg")
    result = gallery.add([moved, *crops[:7], crops[6]], camera=" NORTH")
    assert (result.added, result.present) == (2, 7)
    shutil.copy(crops[8], moved)  # the camera reuses the name
    assert gallery.add(moved, camera="north").added == 1
    assert gallery.add(moved, camera="south").added == 1
    counts = {name: camera["sightings"] for name, camera in gallery.info()["cameras"].items()}
    assert counts == {"north": 8, "south": 1}


def test_a_sighting_keeps_its_description_and_a_crop_to_embed_again(gallery, small, crops):
    photograph = Image.open(crops[1]).resize((3000, 2000))
    gallery.add([crops[0], photograph])
    for number, source in ((1, crops[0]), (2, photograph)):
        (expected,), (_, stored) = small.describe(source).each(), gallery.describe(number)
        np.testing.assert_allclose(stored.vector, expected.vector, atol=1e-5)
        np.testing.assert_allclose(stored.keypoints, expected.keypoints, atol=1e-3)
        assert (stored.orientation, stored.selected) == (expected.orientation, expected.selected)
        assert small.embed(Encoded("crop", gallery.crop(number)))[0] @ stored.vector > 0.99
    assert len(gallery.crop(2)) < 60_000


def test_bad_files_are_named_and_the_rest_is_kept(cli, gallery, location, crops, tmp_path):
    folder = shutil.copytree(crops[0].parent, tmp_path / "crops")
    (folder / crops[3].name).write_bytes(crops[3].read_bytes()[:700])
    (folder / "._x.jpg").write_bytes(b"x")
    status, printed, errors = cli("add", location, folder, "--json")
    assert status == 1 and crops[3].name in errors and "truncated" in errors
    assert [json.loads(printed)[key] for key in ("added", "present", "failed")] == [11, 0, 1]
    assert json.loads(cli("info", location, "--json")[1])["sightings"] == 11


def test_times_come_from_the_label_file_then_start_then_exif(gallery, crops, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:01:05 09:00:00"
    Image.open(crops[3]).save(tmp_path / "photo.jpg", exif=exif)
    rows = ["2026-07-01 08:00", "2026-07-01T08:00Z", ""]
    gallery.add(write_labels(tmp_path, crops, "time", rows), start="2026-07-02 12:00")
    gallery.add([tmp_path / "photo.jpg", crops[4]])
    assert times_of(gallery) == [
        "2026-07-01T08:00:00+02:00",
        "2026-07-01T10:00:00+02:00",
        "2026-07-02T12:00:00+02:00",
        "2026-01-05T09:00:00+01:00",
        None,
    ]
    assert b"2026:01:05" not in gallery.crop(4)  # EXIF may also hold a place


def test_an_ambiguous_date_is_refused_unless_its_column_settles_it(gallery, crops, tmp_path):
    with pytest.raises(AaverError, match="could be 04 March 2026 or 03 April 2026"):
        gallery.add(write_labels(tmp_path, crops, "time", ["03/04/2026 08:00"]))
    assert gallery.info()["sightings"] == 0
    gallery.add(write_labels(tmp_path, crops, "date,time", ["03/04/2026,08:00", "25/04/2026,9:30"]))
    assert times_of(gallery) == ["2026-04-03T08:00:00+02:00", "2026-04-25T09:30:00+02:00"]


def test_a_cameras_clock_is_corrected_for_past_and_future(cli, gallery, location, crops):
    noon = datetime(2026, 1, 5, 12, tzinfo=UTC)
    gallery.add(crops[0], "north", noon)
    gallery.add(crops[1], "south", noon)
    gallery.set_clock("north", "1h")
    assert cli("gallery", "clock", location, "north", "-90s")[0] == 0
    gallery.add(crops[2], "north", noon)
    assert [(each.time - noon) / timedelta(seconds=1) for each in gallery.sightings()] == [
        -90,
        0,
        -90,
    ]


def test_a_gallery_brings_its_model_and_refuses_another(gallery, location, small, bundled):
    with aaver.Gallery(location) as reopened:
        assert reopened.model.file.content == small.file.content
    with pytest.raises(AaverError, match=r"another model.*aaver gallery reembed"):
        aaver.Gallery(location, bundled)
    with pytest.raises(AaverError, match="its time zone is Europe/Paris"):
        aaver.Gallery(location, zone="Asia/Tokyo")


def test_embedding_again_can_be_interrupted_and_keeps_names_and_reviews(
    gallery, bundled, crops, tmp_path, monkeypatch
):
    gallery.add(write_labels(tmp_path, crops, "vehicle", ["007"] * 12))
    gallery.review(1, 2, same=True)
    before, run, calls = gallery.search(crops[0]), bundled.file.run, iter(range(99))

    def failing(pixels):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return run(pixels)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("aaver.gallery.reembedding.COMMITTED_TOGETHER", 4)
        patch.setattr(bundled.file, "run", failing)
        gallery.reembed(bundled)
    assert gallery.search(crops[0]) == before
    assert gallery.reembed(bundled) == 4
    np.testing.assert_allclose(gallery.describe(6)[1].vector, bundled.embed(crops[5])[0], atol=1e-4)
    assert (gallery.info()["reviews"], gallery.search(crops[5])[0].vehicle) == (1, "007")


def test_names_stay_text(gallery, location, crops, cli):
    name = "=1+1'; DROP TABLE sightings; -- \x1b[31m%s"
    gallery.add(crops[0], camera=name)
    assert gallery.search(crops[0], cameras=name)[0].camera == name
    assert ",'=1+1'; DROP TABLE sightings;' -- " in cli("search", location, crops[0], "--csv")[1]
    assert "\x1b" not in cli("search", location, crops[0])[1] + cli("info", location)[1]


def test_a_tiffs_time_is_read(gallery, crops, tmp_path):
    tags = {ExifTags.Base.DateTimeOriginal: "2026:01:05 09:00:00"}
    Image.open(crops[3]).save(tmp_path / "photo.tif", tiffinfo={ExifTags.IFD.Exif: tags})
    gallery.add(tmp_path / "photo.tif")
    assert times_of(gallery) == ["2026-01-05T09:00:00+01:00"]
