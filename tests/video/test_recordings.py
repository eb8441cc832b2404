"""A camera's files as one recording."""

import pytest

import aaver
from aaver import AaverError
from films import Blobs, Drive, film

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
