"""A gallery of the first release opens whole."""

import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sql

import aaver
from aaver import AaverError
from aaver.gallery import schema
from aaver.gallery.opening import connect
from advice import follow
from films import Blobs
from tiny import FORMAT_1
from upgrades import old_gallery

START = "2026-04-03 08:00"


def rows_of(location):
    """Return what is stored, without opening it as a gallery."""
    with closing(connect(location, False)) as database, database.reading() as connection:
        names = sql.inspect(connection).get_table_names(database.schema_name)
        tables = (table for table in schema.metadata.sorted_tables if table.name in names)
        return {
            t.name: connection.execute(t.select().order_by(*t.primary_key)).all() for t in tables
        }


def test_every_row_stays_and_the_same_video_adds_nothing(location):
    before = rows_of(old_gallery(location))
    with aaver.Gallery(location) as gallery:
        after = rows_of(location)
        assert after.keys() == schema.metadata.tables.keys() > before.keys()
        assert all(
            after[name] == rows for name, rows in before.items() if name != schema.state.name
        )
        info = gallery.info()
        assert (info["format"], info["reviews"], info["without_type"]) == (2, 1, info["sightings"])
        assert info["cameras"]["north"]["offset_seconds"] == -30
        assert gallery.journeys().summary["vehicles_seen_again"] and gallery.check().is_whole
        again = gallery.add(FORMAT_1 / "north.mp4", "north", START)
        assert (again.added, again.present) == (0, 3)


def test_a_video_that_it_left_unfinished_goes_on(location):
    with aaver.Gallery(old_gallery(location)) as gallery:
        assert len(gallery.info()["unfinished_videos"]) == 1
        assert gallery.add(FORMAT_1 / "south.mp4", "south", START, detector=Blobs()).added == 2
        assert [s.time.second for s in gallery.sightings(cameras="south")] == [17, 12, 5, 0]
        assert not gallery.info()["unfinished_videos"]


def test_what_its_sightings_lack_is_said_with_the_way_to_get_it(cli, location):
    with aaver.Gallery(old_gallery(location)) as gallery:
        with pytest.raises(AaverError, match=r"no vectors for words.*--model strong"):
            gallery.search(text="a van")
        with pytest.raises(AaverError, match="no types or colours") as error:
            gallery.search(types="car")
        follow(cli, error.value)
        assert gallery.info()["without_type"] == 0 and all(
            each.colour for each in gallery.sightings()
        )


KILLED = """
import os, signal, sys, sqlalchemy, aaver
left = int(sys.argv[2])
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def count(_, __, statement, *___):
    global left
    left -= statement.lstrip().startswith(("CREATE", "UPDATE"))
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
aaver.Gallery(sys.argv[1])
"""


def test_a_kill_during_the_upgrade_leaves_the_old_gallery(location):
    before = rows_of(old_gallery(location))
    indexes = sum(len(table.indexes) for table in schema.SINCE_2)
    for statements in (2, 9, 2 + len(schema.SINCE_2) + indexes):  # the last sets the format
        assert (
            subprocess.run([sys.executable, "-c", KILLED, location, str(statements)]).returncode
            == -9
        )
        assert rows_of(location) == before
    with aaver.Gallery(location) as gallery:
        assert gallery.info()["format"] == 2
