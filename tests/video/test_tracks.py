"""One sighting for each vehicle that passes, whatever the file is like."""

import json

import av
import numpy as np
import pytest

import aaver
from aaver import AaverError
from aaver.gallery import recordings
from aaver.images import Encoded, read_image
from aaver.ingest import tracks
from aaver.video.mot import MotFile
from films import WIDTH, Blobs, Drive, film, seconds

START = "2026-04-03 08:00"
THREE = [Drive(1, 0.5), Drive(2, 2, lane=1), Drive(3, 5)]


@pytest.fixture
def street(small):
    with aaver.Gallery(None, small, zone="UTC") as gallery:
        yield gallery


def watch(gallery, *videos, camera="north", start=START, **options):
    return gallery.add(videos, camera, start, detector=Blobs(), **options)


@pytest.mark.parametrize("kind", ["tracks", "boxes", "detector"])
def test_each_passing_vehicle_is_one_sighting_and_is_added_once(gallery, tmp_path, kind):
    video, boxes = film(tmp_path / "a.mp4", THREE, 9), tmp_path / "a.txt"
    if kind == "boxes":
        rows = np.loadtxt(boxes, int, delimiter=",")
        rows[:, 1] = -1
        np.savetxt(boxes, rows, "%d", ",")
    options = {"detector": Blobs()} if kind == "detector" else {"boxes": boxes}
    assert gallery.add(video, "north", START, **options).added == 3
    assert seconds(gallery) == pytest.approx([0.5, 2, 5], abs=0.55)
    for each in gallery.sightings():  # the best crop shows the whole vehicle
        assert read_image(Encoded("", gallery.crop(each.id))).width == pytest.approx(WIDTH, abs=12)
    again = gallery.add(video, "north", START, **options)
    assert (again.added, again.present) == (0, 3)


@pytest.mark.parametrize(
    "drive", [Drive(1, 0, stop=12), Drive(1, 0, hidden=1), Drive(1, 0, stop=12, hidden=6)], ids=repr
)
def test_a_parked_or_hidden_vehicle_is_one_sighting(street, tmp_path, drive):
    assert watch(street, film(tmp_path / "a.mp4", [drive], 16)).added == 1


def test_vehicles_that_follow_closely_stay_apart(street, tmp_path):
    assert (
        watch(street, film(tmp_path / "a.mp4", [Drive(n, 0.9 * n) for n in range(6)], 9)).added == 6
    )


def test_a_camera_that_saw_nothing_has_its_hours_and_spares_the_detector(street, tmp_path):
    detector = Blobs()
    assert street.add(film(tmp_path / "a.mp4", [], 9), "n", START, detector=detector).added == 0
    assert detector.calls == 1
    assert street.link().cameras[0]["recorded_hours"] == pytest.approx(9 / 3600, abs=1e-4)


def test_times_come_from_the_streams_own_stamps(street, tmp_path):
    moments = [*np.arange(0, 4, 0.05), *np.arange(4, 20, 2), *np.arange(20, 24, 0.1)]
    watch(street, film(tmp_path / "a.mkv", [Drive(1, 0.5), Drive(2, 20)], 24, moments=moments))
    assert seconds(street) == pytest.approx([0.5, 20], abs=0.55)


def test_a_turned_video_is_watched_upright(street, tmp_path):
    for name in ("plain", "turned"):
        watch(
            street,
            film(tmp_path / f"{name}.mp4", THREE[:1], 4, turned=name == "turned"),
            camera=name,
        )
    assert street.describe(1)[1].vector @ street.describe(2)[1].vector > 0.97


def test_what_decodes_of_a_cut_off_file_is_kept(street, tmp_path):
    video = film(tmp_path / "a.mkv", [Drive(1, 0), Drive(2, 15)], 19)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 55 // 100])
    (tmp_path / "b.mp4").write_text("not a video")
    result = watch(street, video)
    assert result.added == 1 and "cut off" in result.notes[0]
    assert "b.mp4: not a readable video" in str(watch(street, tmp_path / "b.mp4").failed[0])


def test_a_run_that_is_stopped_goes_on_and_stores_each_vehicle_once(street, tmp_path, monkeypatch):
    drives = [Drive(n, 4 * n, lane=n % 2) for n in range(11)]
    video, advance = film(tmp_path / "a.mp4", drives, 45), recordings.advance
    monkeypatch.setattr(tracks, "REPORT_EVERY", 1000)
    for limit in (7000, 21_000, 36_000):

        def stopping(connection, reached, *rest, limit=limit):
            if max(reached.values()) > limit:
                raise KeyboardInterrupt
            advance(connection, reached, *rest)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(recordings, "advance", stopping)
            watch(street, video)
        assert 0 < len(seconds(street)) < 11
    watch(street, video)
    assert seconds(street) == pytest.approx([drive.at for drive in drives], abs=0.55)


def test_the_annotated_video_has_the_frames_that_were_looked_at(street, tmp_path):
    watch(street, film(tmp_path / "a.mp4", THREE[:1], 4), annotate=tmp_path / "seen.mp4")
    with av.open(tmp_path / "seen.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    marked = [(np.abs(frame - (76, 215, 255)).max(axis=2) < 40).sum() > 200 for frame in frames]
    assert len(frames) == 20 and marked[10] and not marked[0]


def test_three_cameras_give_the_right_origin_destination_table(cli, tmp_path):
    enters = {  # by vehicle; 9 and 10 pass one camera only
        "north": {1: 0, 2: 2, 3: 4, 4: 6, 5: 8, 6: 10, 9: 12},
        "east": {1: 10, 2: 13, 3: 16, 7: 1, 8: 3},
        "south": {1: 20, 4: 14, 5: 17, 6: 22, 7: 6, 8: 10, 10: 0},
    }
    path = tmp_path / "street.db"
    for (camera, times), azimuth in zip(enters.items(), (55, 65, 60), strict=True):
        drives = [Drive(n, at, n % 2, azimuth) for n, at in times.items()]
        video = film(tmp_path / f"{camera}.mp4", drives, 26)
        options = ["--camera", camera, "--start", START, "--boxes", video.with_suffix(".txt")]
        assert json.loads(cli("add", path, video, *options, "--json")[1])["added"] == len(times)
    result = json.loads(cli("link", path, "--json")[1])
    table = {
        (row["origin"], row["destination"]): (row["matched_trips"], row["median_seconds"])
        for row in result["origin_destination"]
    }
    assert table == {
        ("north", "east"): (2, 11.5),
        ("north", "south"): (4, 10.5),
        ("east", "south"): (2, 6),
    }
    assert result["vehicles"] == 10


@pytest.mark.parametrize(
    "text",
    [
        "1,7,10,20,30.5,40,1,-1,-1,-1\n",
        "\ufeffframe;id;x;y;w;h\r\n\r\n1;7;10;20;30,5;40\r\n",
        "0 7 10 20 30.5 40 0.9\n",
    ],
)
def test_mot_files_as_tools_write_them(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    boxes = MotFile(tmp_path / "a.txt").at(1)
    assert (boxes.corners.tolist(), boxes.tracks.tolist()) == ([[10, 20, 40.5, 60]], [7])


@pytest.mark.parametrize(
    "row", ['1,7,"1,200.5",20,30,40', "1;7;1 200,5;20;30;40", "1,7,,20,30,40,1"]
)
def test_a_number_that_is_split_or_missing_does_not_shift_the_others(tmp_path, row):
    (tmp_path / "a.txt").write_text(row)
    with pytest.raises(AaverError, match="line 1: not frame"):
        MotFile(tmp_path / "a.txt")


def test_a_thousands_point_among_decimal_commas_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("1;7;10,5;20;30;40\n2;7;1.200;20;30;40\n")
    with pytest.raises(AaverError, match="line 2: its numbers have points and commas"):
        MotFile(tmp_path / "a.txt")


def test_a_box_of_no_area_is_refused_by_its_line(tmp_path):
    (tmp_path / "a.txt").write_text("1,7,10,20,30,40\n2,7,10,20,0,40\n")
    with pytest.raises(AaverError, match="line 2: the box has no area"):
        MotFile(tmp_path / "a.txt")
