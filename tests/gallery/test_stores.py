"""Damage, read-only disks, locks, and databases that someone else has set up."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sql

import aaver
from aaver import AaverError
from aaver.gallery import nearest, schema, sqlite
from advice import follow
from tiny import FORMAT_1
from upgrades import old_gallery
from vectors import put, strangers


@pytest.fixture
def street(tmp_path, bundled, crops, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with aaver.Gallery("street.db", bundled) as gallery:
        gallery.add(crops, "north")
        gallery.review(4, 5, same=True)
        gallery.review(1, 2, same=True)
    return tmp_path / "street.db"


def overwrite(path, known, length=512, filler=b"\0", whole_page=False):
    content = bytearray(path.read_bytes())
    at = content.index(known)
    at, length = (at - at % 16384, 16384) if whole_page else (at, length)
    content[at : at + length] = filler * length
    path.write_bytes(content)


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"x"])
def test_a_damaged_vector_is_named_and_the_rest_is_rescued(cli, street, crops, filler):
    assert cli("gallery", "check", street)[:2] == (0, "12 sightings are whole\n")
    with aaver.Gallery(street) as gallery:
        overwrite(street, gallery.describe(4)[1].vector[100:110].tobytes(), filler=filler)
    for command in (["search", street, crops[3]], ["link", street], ["gallery", "check", street]):
        status, printed, errors = cli(*command)
        assert (
            status == 1
            and "not seen" not in printed
            and ("damaged: 4." in errors or "sightings 4." in errors)
        )
    status, printed, errors = cli("gallery", "copy", street, "rescued.db")
    assert (status, printed) == (1, "11 sightings copied\n") and "sightings 4" in errors
    with aaver.Gallery("rescued.db") as rescued:
        assert rescued.check().is_whole and rescued.search(crops[2])[0].id == 3
        assert [rescued.info()[key] for key in ("sightings", "reviews")] == [11, 1]


def test_a_damaged_page_costs_only_the_sightings_on_it(cli, street, crops):
    overwrite(street, crops[5].read_bytes()[700:760], whole_page=True)
    status, printed, _ = cli("gallery", "check", street, "--json")
    found = json.loads(printed)
    assert status == 1 and 6 in found["damaged"] and 1 <= len(found["damaged"]) < 8
    with aaver.Gallery(street) as gallery:
        with pytest.raises(AaverError, match=r"damaged.*gallery check"):
            gallery.crop(6)
        assert gallery.copy_to("rescued.db") == 12 - len(found["damaged"])
    assert cli("gallery", "check", "rescued.db")[0] == 0


def test_a_damaged_crop_is_found_and_removed(cli, street, crops):
    overwrite(street, crops[5].read_bytes()[700:760], len(crops[5].read_bytes()) - 700)
    assert follow(cli, cli("gallery", "check", street)[2]) == "1 removed\n"
    assert cli("gallery", "check", street)[0] == 0


@pytest.mark.parametrize("whole_page", [False, True])
def test_a_damaged_model_is_said_and_mended(cli, street, crops, bundled, whole_page):
    overwrite(street, bundled.file.content[3_000_000:3_000_032], whole_page=whole_page)
    status, _, errors = cli("search", street, crops[0])
    assert status == 1 and "damaged" in errors
    assert "the model is damaged" in cli("gallery", "copy", street, "rescued.db")[2]
    follow(cli, cli("search", "rescued.db", crops[0])[2])
    assert str(crops[0]) in cli("search", "rescued.db", crops[0])[1]


# Without this right, root is bound by a file's mode like anyone else.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("is_old", [False, True])
def test_a_gallery_on_a_read_only_disk_is_read_and_copied(is_old, crops, tmp_path):
    def run(*words):
        command = [*UNPRIVILEGED, sys.executable, "-m", "aaver", *words]
        return subprocess.run(command, capture_output=True, text=True)

    (disk := tmp_path / "disk").mkdir()
    shutil.copy(FORMAT_1 / "gallery.db", path := disk / "street.db")
    if not is_old:
        aaver.Gallery(path).close()
    before = path.read_bytes()
    path.chmod(0o444)
    disk.chmod(0o555)
    assert json.loads(run("info", path, "--json").stdout)["sightings"] == 6
    assert len(json.loads(run("search", path, crops[0], "--json").stdout)[0]["matches"]) == 6
    assert run("gallery", "copy", path, tmp_path / "copy.db").stdout == "6 sightings copied\n"
    assert "read-only" in run("add", path, crops[0]).stderr
    assert (path.read_bytes(), list(disk.iterdir())) == (before, [path])
    with aaver.Gallery(tmp_path / "copy.db") as copy:
        assert copy.journeys().legs[0]["median_seconds"] == 90


def test_a_read_only_backup_with_a_log_shows_what_only_the_log_holds(small, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    with aaver.Gallery(tmp_path / "street.db", small) as gallery:
        put(gallery, strangers(5))
        subprocess.run(["cp", "street.db", "street.db-wal", disk], cwd=tmp_path, check=True)
    disk.chmod(0o555)
    command = [*UNPRIVILEGED, sys.executable, "-m", "aaver", "info", disk / "street.db", "--json"]
    assert json.loads(subprocess.check_output(command))["sightings"] == 5


def test_removing_puts_no_copy_into_the_temporary_folder(tmp_path, small):
    seen = set()
    with aaver.Gallery(tmp_path / "street.db", small) as gallery:
        put(gallery, strangers(30_000), vehicle="x" * 500)  # more than SQLite keeps in memory

        @sql.event.listens_for(gallery.database.engine, "checkout")
        def watch(connection, *_):
            def look():
                for descriptor in Path("/proc/self/fd").iterdir():
                    if descriptor.is_symlink():
                        seen.add(str(descriptor.readlink()))

            connection.set_progress_handler(look, 20_000)

        gallery.remove(1)
    copies = [name for name in seen if "etilqs" in name]  # as SQLite names its temporary files
    assert copies and all(name.startswith(str(tmp_path)) for name in copies)


def test_a_wait_for_another_writer_is_said_and_can_be_stopped(gallery, location):
    put(gallery, strangers(2))
    command = [sys.executable, "-m", "aaver", "gallery", "clock", location, "north", "5s"]
    # A shell's background jobs inherit an ignored Ctrl-C, unless a handler is set when they start.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGINT, before)
        stack.enter_context(gallery.database.writing())
        waiter = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(waiter.kill)
        assert "Waiting for another program" in waiter.stderr.readline()
        waiter.send_signal(signal.SIGINT)
        assert waiter.wait(20) != 0
    assert gallery.info()["cameras"]["north"]["offset_seconds"] == 0


def test_the_log_stays_short_and_is_only_moved_under_the_write_lock(tmp_path, small, monkeypatch):
    monkeypatch.setattr(sqlite, "LONGEST_LOG", 2**20)
    path, outcomes = tmp_path / "street.db", []
    with aaver.Gallery(path, small) as gallery:

        @sql.event.listens_for(gallery.database.engine, "before_cursor_execute")
        def try_to_write(_, __, statement, *___):
            if "wal_checkpoint" in statement:
                with (
                    closing(sqlite3.connect(path, 0)) as rival,
                    pytest.raises(sqlite3.OperationalError),
                ):
                    rival.execute("BEGIN IMMEDIATE")
                outcomes.append("locked")

        for seed in range(40):
            put(gallery, strangers(200, seed))
        with gallery.database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0
        assert len(outcomes) > 3 and path.with_name("street.db-wal").stat().st_size < 2 * 2**20


@contextmanager
def administering(url):
    """Yield a function that runs SQL as the owner of the server, and the URL of a new role."""
    role, url = f"role_{uuid.uuid4().hex}", sql.make_url(url)
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN")
        try:
            yield (
                lambda text: connection.exec_driver_sql(text.replace("ROLE_", role)),
                url.set(username=role).render_as_string(hide_password=False),
            )
        finally:
            connection.exec_driver_sql(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")
    engine.dispose()


def test_a_role_that_owns_only_its_schema_uses_pgvector_from_another(postgres, small, monkeypatch):
    monkeypatch.setattr(nearest, "MOST_UNINDEXED", 300)
    with administering(postgres) as (run, url):
        run('CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"')
        run("CREATE SCHEMA aaver AUTHORIZATION ROLE_")
        with pytest.raises(AaverError, match="needs USAGE on the schema that holds pgvector"):
            aaver.Gallery(url, small)
        run('GRANT USAGE ON SCHEMA "Add-ons" TO ROLE_')
        with aaver.Gallery(url, small) as gallery:
            put(gallery, strangers(600))
            gallery._update_index()
            assert len(gallery.search(1)) == 10 and gallery._view.index.count == 600


def test_a_pgvector_that_is_too_old_is_refused_at_once(postgres, small):
    with administering(postgres) as (run, _):
        run(
            "CREATE EXTENSION vector; "
            "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'"
        )
        with pytest.raises(AaverError, match=r"it has pgvector 0\.7\.4"):
            aaver.Gallery(postgres, small)


def test_a_role_that_may_only_read_does_so_before_and_after_the_upgrade(postgres, crops):
    old_gallery(postgres)
    with administering(postgres) as (run, url):
        run(
            "GRANT USAGE ON SCHEMA aaver TO ROLE_; "
            "GRANT SELECT ON ALL TABLES IN SCHEMA aaver TO ROLE_"
        )
        for version in (1, schema.FORMAT):
            with aaver.Gallery(url) as reader:
                assert reader.info()["format"] == version and reader.search(crops[0])
                assert reader.journeys().legs and reader.check().is_whole
            aaver.Gallery(postgres).close()
