import io
import json
from datetime import UTC, datetime, timedelta

import pytest

import aaver
from aaver.gallery import nearest
from vectors import put, strangers


def ids(gallery):
    return sorted(each.id for each in gallery.sightings())


def test_removal_takes_what_meets_all_conditions(gallery, crops, monkeypatch):
    now = datetime.now(UTC)
    for crop, camera, days in zip(crops, "aabb", (40, 10, 40, 10), strict=False):
        gallery.add(crop, camera, now - timedelta(days=days))
    gallery.add(crops[4], "a")
    assert gallery.remove(cameras="a", older_than="30d") == 1
    assert (gallery.remove(4), ids(gallery)) == (1, [2, 3, 5])
    # A sighting with no time counts from its adding.
    assert (gallery.remove(older_than="1d"), ids(gallery)) == (2, [5])
    monkeypatch.setattr("aaver.times.now", lambda: 1000 * int(now.timestamp() + 2 * 86400))
    assert (gallery.remove(older_than="1d"), ids(gallery)) == (1, [])
    assert gallery.search(crops[0]) == []
    gallery.add(crops[0])
    assert ids(gallery) == [6]  # a number is never used again


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "say what to remove"),
        (["--older-than=30"], "give its unit"),
        (["--older-than=-1d"], "cannot be negative"),
        (["--camera=nroth"], "there are: north"),
        (["--sighting=1", "--sighting=99"], "no sighting 99"),
    ],
)
def test_an_unclear_removal_removes_nothing(cli, gallery, location, options, message):
    put(gallery, strangers(3))
    assert message in cli("remove", location, *options, "--yes")[2]
    assert ids(gallery) == [1, 2, 3]


def test_the_command_shows_the_count_and_asks_first(cli, gallery, location, monkeypatch):
    put(gallery, strangers(3), ["a", "a", "b"])
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        status, _, asked = cli("remove", location, "--camera=a")
        assert (status, "2 of 3 sightings" in asked, ids(gallery)) == (1, True, [1, 2, 3])
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert json.loads(cli("remove", location, "--camera=a", "--json")[1]) == {"removed": 2}


def test_what_is_added_after_the_question_is_not_removed(gallery):
    put(gallery, strangers(2))
    plan = gallery.plan_removal(cameras="north")
    put(gallery, strangers(1, seed=1))
    assert (gallery.remove(plan), ids(gallery)) == (2, [3])


def test_removed_sightings_leave_no_trace_on_the_disk(tmp_path, small, monkeypatch):
    monkeypatch.setattr(nearest, "MOST_UNINDEXED", 300)
    vectors, path = strangers(1200), tmp_path / "street.db"

    def on_disk(rows):
        content = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        # A vector's first values also stand for its crop and its digest.
        return sum(vector[:4].tobytes() in content for vector in rows) + (b"PLATE" in content)

    with aaver.Gallery(path, small) as gallery, aaver.Gallery(path) as other:
        for start in range(0, 1200, 200):
            put(gallery, vectors[start : start + 100], "gone", vehicle="PLATE")
            put(gallery, vectors[start + 100 : start + 200], "kept")
        gone, kept = vectors.reshape(6, 2, 100, -1).swapaxes(0, 1).reshape(2, 600, -1)
        assert other.search(1) and on_disk(gone) == 601
        index = path.with_name("street.db.index").stat().st_size
        gallery.remove(cameras="gone")
        assert (on_disk(gone), on_disk(kept)) == (0, 600)
        assert path.with_name("street.db.index").stat().st_size < index
        assert {match.camera for match in other.search(101, top=100)} == {"kept"}
