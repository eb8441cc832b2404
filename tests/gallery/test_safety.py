"""Kills, full disks, other writers and other programs' files."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sql

import aaver
from aaver import AaverError
from aaver.gallery import schema
from tiny import FORMAT_1, SMALL_MODEL

ADDER = """
import itertools, os, sys, pathlib, aaver
from aaver.ingest import stills
stills.COMMIT_SIGHTINGS = 4
location, model, folder, *cameras = sys.argv[1:]
files = sorted(pathlib.Path(folder).iterdir())
with aaver.Gallery(location, model) as gallery:
    for camera in cameras or itertools.count():
        print(camera, gallery.add(files, str(camera)).added, flush=True)
"""
# Forks an adder for each line that it is sent, which spares fifty start-ups.
FORKER = f"""
import os, sys, aaver.api.gallery
for _ in sys.stdin:
    if not os.fork():
        print(os.getpid(), flush=True)
        exec({ADDER!r})
    os.wait()
    print("\\nended", flush=True)
"""


def start(script, *arguments, **options):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def whole_counts(location):
    """Check that each sighting is there once, with all its parts. Return each camera's count."""
    with aaver.Gallery(location) as gallery, gallery.database.reading() as connection:
        found = [(each.camera, each.path) for each in gallery.sightings()]
        assert len(set(found)) == len(found) == gallery.info()["sightings"]
        for table in (schema.crops, schema.descriptions):
            assert connection.scalar(sql.select(sql.func.count()).select_from(table)) == len(found)
        if gallery.database.path:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        return {name: camera["sightings"] for name, camera in gallery.info()["cameras"].items()}


def test_fifty_kills_lose_nothing_that_was_acknowledged_and_store_nothing_twice(location, crops):
    moments, acknowledged, cut_short = random.Random(0), set(), 0
    with start(FORKER, location, SMALL_MODEL, crops[0].parent) as forker:
        for kill in range(50):
            print(file=forker.stdin, flush=True)
            adder = int(forker.stdout.readline())
            # The first kills fall into making the gallery, the others into adding to it.
            while kill > 5 and (line := forker.stdout.readline().split())[1] == "0":
                acknowledged.add(line[0])
            time.sleep(moments.uniform(0, 0.08))
            os.kill(adder, signal.SIGKILL)
            lines = iter(forker.stdout.readline, "ended\n")
            acknowledged |= {words[0] for line in lines if (words := line.split())[1:]}
            if kill > 5:
                counts = whole_counts(location)
                assert all(counts[camera] == 12 for camera in acknowledged)
                cut_short += min(counts.values()) < 12
    assert cut_short > 3
    with aaver.Gallery(location) as gallery:
        for camera, count in counts.items():
            assert gallery.add(crops, camera).added == 12 - count
    assert set(whole_counts(location).values()) == {12}


def test_two_writers_beside_a_reader_store_each_sighting_once(location, crops):
    arguments = (location, SMALL_MODEL, crops[0].parent, *range(30))
    writers = [start(ADDER, *arguments) for _ in range(2)]
    first = writers[0].stdout.readline()
    with aaver.Gallery(location) as reader:
        while True:
            assert reader.search(crops[0], centre=False)[0].path == str(crops[0])
            if all(writer.poll() is not None for writer in writers):
                break
    printed = first + "".join(writer.stdout.read() for writer in writers)
    assert [writer.returncode for writer in writers] == [0, 0]
    assert sum(int(line.split()[1]) for line in printed.splitlines()) == 30 * 12
    assert whole_counts(location) == {str(camera): 12 for camera in range(30)}


def test_a_full_disk_is_an_error_and_loses_nothing(tmp_path, small, crops):
    aaver.Gallery(path := tmp_path / "street.db", small).close()
    room = path.stat().st_size + 400_000  # writes past it fail, as on a full disk
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    adder = start(limit + ADDER, path, SMALL_MODEL, crops[0].parent, stderr=subprocess.PIPE)
    printed, errors = adder.communicate(timeout=120)
    assert f"StorageError: {path}: " in errors and "disk" in errors
    done, counts = [line.split()[0] for line in printed.splitlines()], whole_counts(path)
    assert done and all(counts[camera] == 12 for camera in done)
    with aaver.Gallery(path) as gallery:
        gallery.add(crops, str(len(done)))
    assert set(whole_counts(path).values()) == {12}


def other_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE sightings (bird); INSERT INTO sightings VALUES (1)")


@pytest.mark.parametrize(
    "make", [other_database, *(lambda p, n=n: p.write_bytes(b"x" * n) for n in (1, 600, 99_999))]
)
def test_a_file_that_is_not_a_gallery_is_refused_and_untouched(cli, crops, tmp_path, make):
    make(path := tmp_path / "notes.db")
    before = path.read_bytes()
    for command in (
        ["add", path, crops[0]],
        ["remove", path, "--camera=a", "--yes"],
        ["link", path],
    ):
        status, _, errors = cli(*command)
        assert status == 1 and "not a gallery" in errors
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_newer_format_is_refused(gallery, location):
    with gallery.database.writing() as connection:
        connection.execute(schema.state.update().values(format=schema.FORMAT + 1))
    with pytest.raises(AaverError, match=r"format 3 is newer .* upgrade aaver"):
        aaver.Gallery(location)


def test_a_gallery_of_the_first_format_opens_whole(tmp_path, crops):
    with aaver.Gallery(shutil.copy(FORMAT_1 / "gallery.db", tmp_path)) as gallery:
        info, (first, described) = gallery.info(), gallery.describe(1)
        assert (info["sightings"], info["reviews"], info["zone"]) == (6, 1, "Europe/Paris")
        assert info["cameras"]["south"]["offset_seconds"] == -30
        assert (first.camera, first.vehicle, first.linked) == ("north", "007", 1)
        assert first.time.isoformat() == "2026-04-03T08:00:00+02:00"
        assert len(described.selected) == 7
        (tmp_path / "crop.jpg").write_bytes(gallery.crop(1))
        np.testing.assert_allclose(
            gallery.model.embed(tmp_path / "crop.jpg")[0], described.vector, atol=1e-3
        )
        assert gallery.journeys().legs[0]["median_seconds"] == 90
        assert gallery.add(crops[0], "east").added == 1


def test_a_gallery_is_copied_whole_between_the_stores(location, tmp_path, cli):
    original = shutil.copy(FORMAT_1 / "gallery.db", tmp_path / "original.db")
    assert cli("gallery", "copy", original, location)[:2] == (0, "6 sightings copied\n")
    assert cli("gallery", "copy", location, tmp_path / "back.db")[0] == 0
    assert "holds a gallery already" in cli("gallery", "copy", original, location)[2]
    dumps = []
    for path in (original, tmp_path / "back.db"):
        with closing(sqlite3.connect(path)) as connection:
            dumps.append(sorted(connection.iterdump()))
    assert dumps[0] == dumps[1]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@HOST/db",
        "postgresql://me:s3@cret@HOST/db",
        "postgresql://me:s3/cret@HOST/db",
        "postgresql://me@HOST/db?password=s3cret",
        "postgresql:/me:s3cret@HOST/db",
        "mysql://me:s3cret@HOST/db",
    ],
)
def test_a_password_reaches_no_message(cli, url, crops, closed_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = url.replace("HOST", f"127.0.0.1:{closed_port}")
    for command in (
        ["info", url],
        ["add", url, crops[0]],
        ["search", url, crops[0]],
        ["embed", url, "--out=v.npz"],
    ):
        status, printed, errors = cli(*command)
        assert status and "cret" not in printed + errors
    assert not list(tmp_path.iterdir())
