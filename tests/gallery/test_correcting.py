"""Each mistake can be undone, by the command that its error gives."""

import json
import shutil

import pytest
from PIL import Image

from aaver import AaverError
from advice import follow
from films import ROAD, SIZE, Blobs, Drive, drawing, film, seconds
from vectors import put, strangers

START = "2026-04-03 08:00"
DRIVES = [Drive(1, 0.5), Drive(2, 3.5, lane=1), Drive(3, 7)]


class Other(Blobs):
    pass


@pytest.fixture
def video(tmp_path):
    return film(tmp_path / "north's road.mp4", DRIVES, 11)


def watch(gallery, video, camera="north", start=START, **options):
    return gallery.add(video, camera, start, **{"detector": Blobs(), **options})


@pytest.mark.parametrize("option", ["start", "fps", "boxes", "detector"])
def test_the_same_video_with_another_option_is_redone_only_as_the_error_says(
    cli, gallery, video, option
):
    values = {
        "start": "2026-04-03 08:00:01",
        "fps": 10,
        "boxes": video.with_suffix(".txt"),
        "detector": Other(),
    }
    watch(gallery, video)
    before = gallery.sightings()
    with pytest.raises(AaverError, match="it was added before, with another") as error:
        watch(gallery, video, **{option: values[option]})
    assert gallery.sightings() == before
    assert follow(cli, error.value) == "3 removed\n"
    assert watch(gallery, video, **{option: values[option]}).added == 3
    assert gallery.info()["cameras"]["north"]["recorded_hours"] == round(11 / 3600, 4)


def test_a_changed_default_redoes_nothing(gallery, video, monkeypatch):
    watch(gallery, video)
    monkeypatch.setattr("aaver.ingest.resuming.DEFAULT_RATE", 8)
    assert vars(gallery.add(video, "north", START)) == {
        "added": 0,
        "present": 3,
        "failed": [],
        "notes": [],
    }


def test_one_file_of_a_recording_is_removed_and_added_again(gallery, tmp_path):
    videos = [film(tmp_path / f"{begin}.mp4", DRIVES, 5, begin) for begin in (0, 5)]
    watch(gallery, videos)
    moved = shutil.move(videos[1], tmp_path / "6.mp4")
    assert gallery.remove(recordings=moved) == 2  # one of them came in before the cut
    watch(gallery, [videos[0], moved])
    assert len(seconds(gallery)) == 3
    with pytest.raises(AaverError, match="no such recording"):
        gallery.remove(recordings=tmp_path / "7.mp4")
    assert (gallery.remove(recordings=tmp_path), gallery.info()["cameras"]) == (3, {})


def test_another_file_for_the_same_time_is_taken_once_the_first_is_erased(
    cli, gallery, video, tmp_path
):
    watch(gallery, video)
    video.unlink()
    other = film(tmp_path / "b.mp4", DRIVES[:1], 9)
    with pytest.raises(AaverError, match="covers the same time") as error:
        watch(gallery, other)
    follow(cli, error.value)
    assert watch(gallery, other).added == 1


@pytest.mark.parametrize("wrong", ["nroth", None])
@pytest.mark.parametrize("advice", [0, 1])
def test_a_video_under_a_second_camera_is_said_at_once(cli, gallery, video, wrong, advice):
    watch(gallery, video, wrong)
    with pytest.raises(AaverError, match="added before, under the camera") as error:
        watch(gallery, video)
    follow(cli, error.value, advice)
    watch(gallery, video)
    assert {name: own["sightings"] for name, own in gallery.info()["cameras"].items()} == {
        "north": 3
    }


@pytest.mark.parametrize("wrong", ["nroth", None])
def test_pictures_under_a_second_camera_are_said_and_make_no_trips(
    cli, gallery, crops, tmp_path, wrong
):
    rows = "".join(f"{crop},2026-04-03 08:{n:02}\n" for n, crop in enumerate(crops[::3]))
    (tmp_path / "a.csv").write_text(f"path,time\n{rows}")
    gallery.add(tmp_path / "a.csv", wrong)
    (note,) = gallery.add(tmp_path / "a.csv", "north").notes
    assert all(row["median_seconds"] != 0 for row in gallery.link().legs)
    gallery.review(1, 7, same=False)
    assert follow(cli, note).startswith("4 sightings were under both names")
    assert [each.camera for each in gallery.sightings()] == ["north"] * 4
    assert gallery.info()["reviews"] == 1 and gallery.search(crops[3])[0].id == 6


def test_a_camera_is_renamed_or_takes_the_clock_of_the_one_it_joins(cli, gallery, location):
    put(gallery, strangers(3), ["a", "b", "c"], 0)
    gallery.set_clock("b", "10s")
    gallery.link({("a", "c"): (5, 9)})
    assert cli("gallery", "rename", location, "c", "C")[0] == 0
    assert gallery.rename("a", "b") == 0
    assert [(each.camera, each.time.second) for each in gallery.sightings()] == [
        ("C", 20),
        ("b", 30),
        ("b", 30),
    ]
    with pytest.raises(AaverError, match="other offsets") as error:
        gallery.rename("b", "c")
    follow(cli, error.value)
    gallery.rename("b", "c")
    assert (
        gallery.link_again().summary["sightings"]
        == gallery.info()["cameras"]["C"]["sightings"]
        == 3
    )


def test_a_camera_that_is_removed_loses_its_clock_and_one_that_expires_keeps_it(gallery):
    offsets = []
    for options in ({"older_than": "1s"}, {}):
        put(gallery, strangers(1), "north", 0)
        gallery.set_clock("north", "1h")
        gallery.remove(cameras="north", **options)
        put(gallery, strangers(1), "north", 0)
        offsets.append(gallery.info()["cameras"]["north"]["offset_seconds"])
    assert offsets == [3600, 0]


def test_embedding_again_needs_a_model(cli, gallery, location, small):
    assert cli("gallery", "reembed", location)[0] == 2
    with pytest.raises(AaverError, match="say which model"):
        gallery.reembed()
    assert gallery.model.file.content == small.file.content


def test_the_errors_on_a_gallerys_model_and_zone_give_commands_that_work(
    cli, gallery, location, crops
):
    for option in ("--model=bundled", "--zone=Asia/Tokyo"):
        follow(cli, cli("add", location, crops[0], option)[2])
        assert json.loads(cli("add", location, crops[0], option, "--json")[1])["failed"] == 0


def test_a_detector_that_is_named_reads_stills_too(gallery):
    frame = Image.new("RGB", SIZE, ROAD)
    for n in (1, 2):
        frame.paste(drawing(n, 60), (200 * n, 60))
    assert gallery.add(frame, detector=Blobs()).added == 2
