"""An output replaces only an earlier output of its own kind."""

import shutil

import numpy as np
import pytest

from films import Drive, film
from tiny import SMALL_MODEL

# Each command, the output that it writes, and a user's file that could have that name.
COMMANDS = {
    "link g.db --out .": ("cameras.csv", "labels.csv"),
    "link g.db --out ./": ("journeys.json", "labels.csv"),
    "search g.db crops/0.jpg --picture out.jpg": ("out.jpg", "crops/1.jpg"),
    "search g.db --picture out.png": ("out.png", "crops/1.jpg"),
    "compare crops/0.jpg crops/1.jpg --picture out.png --model m.onnx": ("out.png", "crops/2.jpg"),
    "add g.db a.mp4 --boxes a.txt --annotate out.mp4": ("out.mp4", "b.mp4"),
    "embed crops --out out.npz --model m.onnx": ("out.npz", "own.npz"),
    "evaluate labels.csv --report out.html --model m.onnx": ("out.html", "labels.csv"),
    "model export m.onnx --out out.onnx": ("out.onnx", "labels.csv"),
    "demo --out . --model m.onnx": ("gallery.csv", "labels.csv"),
}


@pytest.fixture
def folder(cli, crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crops").mkdir()
    for n, crop in enumerate(crops):
        shutil.copy(crop, f"crops/{n}.jpg")
    rows = "".join(f"crops/{n}.jpg,{n // 6},{n % 3}\n" for n in range(12))
    (tmp_path / "labels.csv").write_text(f"path,vehicle,camera\n{rows}")
    shutil.copy(SMALL_MODEL, "m.onnx")
    np.savez("own.npz", weights=[1])
    for n, name in enumerate(("a.mp4", "b.mp4")):
        film(tmp_path / name, [Drive(n, 0)], 2)
    cli("add", "g.db", "labels.csv", "--model=m.onnx")
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_file_is_kept_and_an_earlier_output_is_replaced(cli, folder, command):
    output, precious = (folder / name for name in COMMANDS[command])
    shutil.copy(precious, output)
    status, _, errors = cli(*command.split())
    assert status == 2 and "move it, or choose another name" in errors
    assert output.read_bytes() == precious.read_bytes()
    output.unlink()
    for _ in range(2):
        status, _, errors = cli(*command.split())
        assert status == 0, errors


def test_an_input_is_never_the_output(cli, folder):
    cli("search", "g.db", "crops/0.jpg", "--picture", "out.png")
    cli("add", "g.db", "a.mp4", "--boxes", "a.txt", "--annotate", "out.mp4")
    for command in (
        "search g.db out.png --picture out.png",
        "add g.db out.mp4 --boxes a.txt --annotate out.mp4",
        "add g.db b.mp4 --boxes b.txt --annotate a.mp4",
    ):
        assert "it is also an input" in cli(*command.split())[2]


def test_a_table_with_the_first_releases_columns_is_replaced(cli, folder):
    (folder / "journeys.csv").write_text("vehicle,trip,sighting,camera,time,seconds,name,path\r\n")
    assert cli("link", "g.db", "--out", ".")[0] == 0
