import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

import aaver
from aaver.gallery import schema

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def street(tmp_path, small, crops):
    """A linked gallery. 1 to 6 are one vehicle and 7 to 12 another, on two cameras."""
    path = tmp_path / "street.db"
    with aaver.Gallery(path, small, zone="Europe/Paris") as gallery:
        for n, crop in enumerate(crops):
            gallery.add(crop, "north" if n % 6 < 3 else MARKUP, f"2026-04-03 08:{n:02}")
        for n in (*range(1, 6), *range(7, 10)):
            gallery.review(n, n + 1, True)
        gallery.link()
        with gallery.database.writing() as connection:
            connection.execute(schema.doubts.delete())
            doubts = [(10, 11, 0.6), (1, 12, 0.4)]
            connection.execute(schema.doubts.insert().values(doubts))
    return path


@pytest.fixture
def serve():
    """Run `aaver serve` on a free port, and yield a client of it."""

    @contextmanager
    def serving(path, *options):
        command = [sys.executable, "-m", "aaver", "serve", path, "--port=0", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stderr.readline())[0]
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()
            assert "Traceback" not in server.stderr.read()

    return serving


@pytest.fixture
def api(serve, street):
    with serve(street) as client:
        yield client
