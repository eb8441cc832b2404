"""A camera's files as one recording."""

import pytest

import aaver
from aaver import AaverError
from films import Blobs, Drive, film, seconds

DRIVES = [Drive(1, 0), Drive(2, 3.5), Drive(3, 7)]  # the second is in sight at the cut


def add(small, videos, **options):
    with aaver.Gallery(None, small, zone="Europe/Paris") as gallery:
        result = gallery.add(videos, "north", detector=Blobs(), **options)
        return sorted(f"{each.time:%H:%M:%S}" for each in gallery.sightings()), result.notes


@pytest.mark.parametrize(
    ("names", "created", "options"),
    [
        (("part9", "part10"), (None, None), {"start": "2026-04-03 08:00"}),
        (("b", "a"), ("2026-04-03T06:00:00Z", "2026-04-03T06:00:05Z"), {}),
        (
            ("n_03.04.2026_080000", "n_03.04.2026_080005"),
            (None, None),
            {"name_pattern": "n_%d.%m.%Y_%H%M%S"},
        ),
    ],
)
def test_files_are_ordered_and_timed_and_tracks_cross_the_cut(
    small, tmp_path, names, created, options
):
    videos = [
        film(tmp_path / f"{name}.mp4", DRIVES, 5, begin, created=stamp)
        for name, begin, stamp in zip(names, (0, 5), created, strict=True)
    ]
    assert add(small, videos[::-1], **options) == (["08:00:00", "08:00:03", "08:00:07"], [])


def test_a_gap_is_reported_and_no_track_crosses_it(small, tmp_path):
    for name, begin, stamp in (("a", 0, "06:00:00"), ("b", 5, "06:10:05")):
        film(tmp_path / f"{name}.mp4", DRIVES, 5, begin, created=f"2026-04-03T{stamp}Z")
    found, (note,) = add(small, sorted(tmp_path.glob("*.mp4")))
    assert len(found) == 4 and "a gap of 0:10:00" in note


def test_an_unclear_order_or_an_overlap_is_refused(small, tmp_path):
    videos = [
        film(tmp_path / f"{name}.mp4", DRIVES, 5, n) for n, name in enumerate(("dawn", "noon"))
    ]
    with pytest.raises(AaverError, match=r"order of .* is unclear"):
        add(small, videos, start="2026-04-03 08:00")
    with aaver.Gallery(None, small) as gallery:
        gallery.add(videos[0], "north", "2026-04-03 08:00", detector=Blobs())
        with pytest.raises(AaverError, match="covers the same time"):
            gallery.add(videos[1], "north", "2026-04-03 08:00", detector=Blobs())


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (
            ("ch1_20260403080000_20260403080005", "ch1_20260403080005_20260403080010"),
            "ch1_%Y%m%d%H%M%S_*",
        ),
        (
            ("ch1_20260403080000_20260403080005", "ch1_20260403080005_20260403080010"),
            "*_%Y%m%d%H%M%S_%Y%m%d%H%M%S",
        ),
        (("2026-04-03/08/north/00.00", "2026-04-03/08/north/00.05"), "%Y-%m-%d/%H/*/%M.%S.mp4"),
    ],
)
def test_a_pattern_may_have_stars_and_folders(small, tmp_path, names, pattern):
    for name, begin in zip(names, (0, 5), strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        film(tmp_path / f"{name}.mp4", DRIVES, 5, begin)
    assert add(small, tmp_path, name_pattern=pattern) == (["08:00:00", "08:00:03", "08:00:07"], [])


@pytest.mark.parametrize("at_once", [True, False])
def test_an_overlap_is_watched_once(small, tmp_path, at_once):
    videos = [film(tmp_path / f"20260403_08000{begin}.mp4", DRIVES, 8, begin) for begin in (0, 4)]
    with aaver.Gallery(None, small) as gallery:
        for some in [videos] if at_once else videos:
            gallery.add(some, "north", name_pattern="%Y%m%d_%H%M%S", detector=Blobs())
        assert seconds(gallery) == pytest.approx([0, 3.5, 7], abs=0.55)
        assert gallery.info()["cameras"]["north"]["recorded_hours"] == round(12 / 3600, 4)


@pytest.mark.parametrize(
    ("names", "offset"), [(("015955", "020000"), 2), (("025955", "030000"), 1)]
)
def test_the_neighbours_settle_the_hour_that_is_repeated(small, tmp_path, names, offset):
    videos = [
        film(tmp_path / f"20261025_{n}.mp4", DRIVES, 5, b)
        for n, b in zip(names, (0, 5), strict=True)
    ]
    options = {"name_pattern": "%Y%m%d_%H%M%S", "detector": Blobs()}
    with aaver.Gallery(None, small, zone="Europe/Paris") as gallery:
        with pytest.raises(AaverError, match=r"no other file settles it.*--start 2026-10-25T02"):
            gallery.add(videos[offset - 1], "north", **options)
        assert gallery.add(videos, "north", **options).notes == []
        assert [each.time.utcoffset().seconds for each in gallery.sightings()] == [
            3600 * offset
        ] * 3
        assert gallery.add(videos[offset - 1], "north", **options).added == 0


def test_a_start_reports_the_gap_that_the_metadata_show(small, tmp_path):
    for name, begin, stamp in (("a", 0, "06:00:00"), ("b", 5, "06:20:05")):
        film(tmp_path / f"{name}.mp4", DRIVES, 5, begin, created=f"2026-04-03T{stamp}Z")
    assert "a gap of 0:20:00" in add(small, tmp_path, start="2026-04-03 08:00")[1][0]


def test_a_last_file_that_is_not_finished_holds_up_no_other(small, tmp_path):
    film(tmp_path / "1.mp4", DRIVES, 5)
    (tmp_path / "2.mp4").write_bytes((tmp_path / "1.mp4").read_bytes()[:5000])
    assert add(small, tmp_path, start="2026-04-03 08:00")[0] == ["08:00:00", "08:00:03"]


def test_a_video_without_vehicles_says_so(small, tmp_path):
    (note,) = add(small, film(tmp_path / "a.mp4", [], 2), start="2026-04-03 08:00")[1]
    assert "no vehicle was found" in note
