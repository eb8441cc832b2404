"""Damaged files end in our own errors, or are read."""

import random
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest

import aaver
from aaver import AaverError
from aaver.ingest.sources import read_sources
from aaver.journeys.travel import read_travel_times
from aaver.training.recipe import BUILT_IN, load_recipe
from aaver.video.mot import MotFile
from layouts import LAYOUTS, lay_out

PIECES = [
    *(bytes([byte]) for byte in b"\0\"',;\t\r\n -+./\\:=[]\xff\xe9"),
    *(b"nan", b"inf", b"1e999", b"9" * 400, b"-1", b"\xef\xbb\xbf", "²٣".encode(), b"\xff\xfe"),
]
READERS = {
    "labels.csv": (
        b"path,vehicle,camera,time,split\na.jpg,007,n,2026-04-03 08:00+02:00,query\n"
        b"b.jpg,7,s,25/04/2026 9:30 PM,gallery\nc.jpg,7,s,1775000000,train\n",
        lambda path: read_sources(path, None, None, ZoneInfo("Europe/Paris"), None),
    ),
    "times.csv": (b"from,to,least,greatest\na,b,30,5m\nb,c,0:01:30,1.5h\n", read_travel_times),
    "boxes.txt": (b"1,7,10,20,30.5,40,1,-1\n2,7,12,20,30,40,0.9,-1\n", lambda p: MotFile(p).at(1)),
    "recipe.toml": ((BUILT_IN / "fast.toml").read_bytes(), load_recipe),
}


def damaged(content, rounds):
    chance = random.Random(0)
    for _ in range(rounds):
        changed = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(changed) + 1)
            changed[at : at + chance.choice((0, 1, 1, 8))] = chance.choice([b"", *PIECES])
        yield changed


def survivors(path, content, read, rounds=400):
    """Return how many of the damaged files were read."""
    count = 0
    for changed in damaged(content, rounds):
        path.write_bytes(changed)
        with suppress(AaverError):
            read(path)
            count += 1
    return count


@pytest.mark.parametrize("name", READERS)
def test_files_that_users_write(tmp_path, name):
    assert 0 < survivors(tmp_path / name, *READERS[name]) < 400


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lists_of_public_data_sets(tmp_path, layout):
    files = LAYOUTS[layout]
    if layout == "VeRi-776":
        files = files | {"keypoint_train.txt": f"0001_c001_1_0.jpg {'5 6 -1 -1 ' * 10}3\n"}
    read = 0
    for name, text in files.items():
        if text:
            lay_out(tmp_path, files)
            read += survivors(
                tmp_path / name, text.encode(), lambda _: aaver.read_dataset(tmp_path), 60
            )
    assert read
