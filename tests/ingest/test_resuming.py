"""However a recording is cut, grown, stopped or added again, it ends as one `add` of the whole."""

import json
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sql

import aaver
from aaver.gallery import recordings, schema
from aaver.ingest import resuming, tracks
from films import Blobs, Drive, film, repack, seconds
from tiny import SMALL_MODEL

SECONDS, PATTERN = 48, "n_%Y%m%d_%H%M%S"
# One stands from 3.5 s to 33.5 s, one is hidden for a moment, and the last is in sight at the end.
DRIVES = [
    Drive(1, 2, lane=1, stop=30),
    *(Drive(n, 3.7 * n - 7, hidden=n == 5) for n in range(2, 15)),
    Drive(15, 38, lane=1),
]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return film(tmp_path_factory.mktemp("whole") / "n_20260403_080000.mp4", DRIVES, SECONDS)


@pytest.fixture(scope="module")
def expected(whole, small):
    with aaver.Gallery(None, small, zone="Europe/Paris") as gallery:
        assert add(gallery, whole).added == len(DRIVES)
        return contents(gallery)


def add(gallery, videos, detector=None):
    return gallery.add(videos, "north", name_pattern=PATTERN, detector=detector or Blobs())


def contents(gallery):
    with gallery.database.reading() as connection:
        ways = dict(
            connection.execute(sql.select(schema.trajectories.c["sighting", "points"])).all()
        )
    found = sorted((s.time, s.seconds, gallery.crop(s.id), ways[s.id]) for s in gallery.sightings())
    return found, gallery.info()["cameras"], gallery.info()["unfinished_videos"]


def cut(whole, folder, places, suffix=".ts"):
    ends = pairwise([0, *places, SECONDS])
    return [
        repack(whole, folder / f"n_20260403_0800{a:02}{suffix}", 10 * a, 10 * (b - a))
        for a, b in ends
    ]


def stopping_after(commits):
    made = count()

    def store_progress(*arguments):
        if next(made) >= commits:
            raise KeyboardInterrupt
        resuming.store_progress(*arguments)

    return store_progress


@pytest.mark.parametrize("seed", range(4))
def test_any_cuts_growth_stops_and_repeats_give_one_gallery(
    gallery, whole, expected, tmp_path, monkeypatch, seed
):
    chance, folder = random.Random(seed), tmp_path / "north"
    folder.mkdir()
    monkeypatch.setattr(tracks, "REPORT_EVERY", chance.choice([700, 3000]))
    for piece in cut(whole, tmp_path, sorted(chance.sample(range(1, SECONDS), 4))):
        content, path = piece.read_bytes(), folder / piece.name
        # A recorder writes whole frames, each of which begins with a packet that is flagged so.
        frames = [at for at in range(0, len(content), 188) if content[at + 1 : at + 3] == b"A\0"]
        for end in (*sorted(chance.sample(frames[3:], chance.randint(0, 2))), len(content)):
            path.write_bytes(content[:end])
            for _ in range(chance.randint(0, 2)):
                with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
                    patch.setattr(
                        "aaver.ingest.videos.store_progress", stopping_after(chance.randint(0, 4))
                    )
                    add(gallery, folder)
    add(gallery, folder)
    assert contents(gallery) == expected
    again = add(gallery, folder, detector := Blobs())
    assert (again.added, again.present, detector.calls) == (0, len(DRIVES), 0)


def test_files_added_one_by_one_and_then_deleted_give_one_gallery(
    gallery, whole, expected, tmp_path
):
    for piece in cut(whole, tmp_path, [5, 6, 20, 41], ".mp4"):
        add(gallery, piece)
        piece.unlink()
    assert contents(gallery) == expected


ADDER = """
import sys, aaver, films
from aaver.ingest import resuming, tracks
tracks.REPORT_EVERY, store = 1000, resuming.store
def saying(*arguments):
    store(*arguments)
    print(flush=True)
resuming.store = saying
path, video, pattern = sys.argv[1:]
aaver.Gallery(path).add(video, "north", name_pattern=pattern, detector=films.Blobs())
"""


def test_kills_give_one_gallery_and_count_only_what_was_watched(cli, whole, expected, tmp_path):
    path, chance, hours = tmp_path / "street.db", random.Random(0), [0]
    aaver.Gallery(path, SMALL_MODEL, zone="Europe/Paris").close()
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    for _ in range(3):
        command = [sys.executable, "-c", ADDER, path, whole, PATTERN]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as adder:
            for _ in range(chance.randint(3, 9)):
                adder.stdout.readline()
            adder.send_signal(signal.SIGKILL)
        info = json.loads(cli("info", path, "--json")[1])
        hours.append(info["cameras"]["north"]["recorded_hours"])
        assert hours[-2] < hours[-1] < SECONDS / 3600 and info["unfinished_videos"] == [str(whole)]
    assert "unfinished videos" in cli("info", path)[1]
    _, printed, errors = cli("link", path, "--json")
    assert "1 videos are unfinished" in errors
    assert json.loads(printed)["cameras"][0]["recorded_hours"] == hours[-1]
    with aaver.Gallery(path) as gallery:
        add(gallery, whole)
        assert contents(gallery) == expected


@pytest.mark.parametrize("name", ["a.ts", "a.mpg"])
def test_a_stop_beside_a_parked_car_goes_on_near_where_it_was(small, tmp_path, monkeypatch, name):
    video, found = film(tmp_path / name, DRIVES, SECONDS, keys=100), []
    for commits in (99, 5):  # the fifth is at 25 s
        with aaver.Gallery(None, small, zone="UTC") as gallery:
            first, second = Blobs(), Blobs()
            with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
                patch.setattr("aaver.ingest.videos.store_progress", stopping_after(commits))
                gallery.add(video, "north", "2026-04-03 08:00", detector=first)
            gallery.add(video, "north", "2026-04-03 08:00", detector=second)
            found.append(contents(gallery))
    assert found[0] == found[1] and len(found[0][0]) == len(DRIVES)
    assert 0 < second.calls <= 5 * (SECONDS - 25)


def test_a_file_cut_off_within_a_frame_and_then_finished_has_each_vehicle_once(
    gallery, whole, tmp_path
):
    (piece,) = cut(whole, tmp_path, [], ".mkv")
    content = piece.read_bytes()
    piece.write_bytes(content[: len(content) // 2])
    assert "cut off" in add(gallery, piece).notes[0]
    piece.write_bytes(content)
    add(gallery, piece)
    assert seconds(gallery) == pytest.approx(sorted(drive.at for drive in DRIVES), abs=0.55)


def test_a_track_that_goes_on_keeps_its_number_and_its_review(gallery, location, whole, tmp_path):
    first, second = cut(whole, tmp_path, [2])
    add(gallery, first)
    gallery.add(np.zeros((50, 50, 3), np.uint8))
    gallery.review(1, 2, same=False)
    before = gallery.describe(1)
    gallery.search(2)
    with aaver.Gallery(location) as other:
        add(other, second)
    after = gallery.describe(1)
    assert after[0].seconds > before[0].seconds and gallery.info()["reviews"] == 1
    (match,) = [match for match in gallery.search(2, top=99, centre=False) if match.id == 1]
    assert match.similarity == pytest.approx(
        after[1].vector @ gallery.describe(2)[1].vector, abs=1e-5
    )


def test_each_crop_knows_its_place_and_no_removed_one_stays_in_a_checkpoint(
    gallery, whole, tmp_path
):
    add(gallery, cut(whole, tmp_path, [2])[0])
    with gallery.database.reading() as connection:
        place = connection.execute(
            sql.select(schema.crop_places).where(schema.crop_places.c.rank == 0)
        ).one()
        assert place.box[0] == pytest.approx(DRIVES[1].left(place.position / 1000), abs=8)
        assert len(recordings.read_checkpoint(connection, 1).tracks) == 1
    gallery.remove(1)
    with gallery.database.reading() as connection:
        assert recordings.read_checkpoint(connection, 1)[3:] == ({}, None)


def test_the_work_for_each_file_does_not_grow_with_their_number(small, tmp_path):
    video, statements = film(tmp_path / "empty.mp4", [], 1), []
    for files in (20, 80):
        (folder := tmp_path / str(files)).mkdir()
        for n in range(files):
            path = folder / f"n_20260403_08{n // 60:02}{n % 60:02}.ts"
            repack(video, path, stamp=lambda _, second, n=n: n + second)
        with aaver.Gallery(None, small) as gallery:
            sizes = []

            @sql.event.listens_for(gallery.database.engine, "before_cursor_execute")
            def note(_, __, ___, values, *____, sizes=sizes):
                sizes.append(1 + len(values))

            add(gallery, folder)
        statements.append(sum(sizes))
    assert statements[1] < 4.5 * statements[0]
