"""Downloads, from a small server of our own."""

import hashlib
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aaver import AaverError
from aaver.inference.hub import Download

CONTENT = os.urandom(3_000_000)
PIECE = Download(
    "it", "a/b", "f00d", "w", 100, 2_500_000, hashlib.sha256(CONTENT[100:2_500_000]).hexdigest()
)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["range"]))
        first, last = map(int, self.headers["range"].removeprefix("bytes=").split("-"))
        body = CONTENT[first : last + 1] if server.knows_ranges else CONTENT
        self.send_response(206 if server.knows_ranges else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.sends])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.knows_ranges, server.sends = [], True, None
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/{{revision}}/{{filename}}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("AAVER_CACHE", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_stopped_download_goes_on_and_is_made_once(hub, capsys, knows_ranges):
    hub.sends = 1_000_000
    with pytest.raises(AaverError, match="cannot download it"):
        PIECE.fetch()
    hub.sends, hub.knows_ranges = None, knows_ranges
    assert PIECE.fetch().read_bytes() == PIECE.fetch().read_bytes() == CONTENT[100:2_500_000]
    assert hub.asked == [("/a/b/f00d/w", f"bytes={start}-2499999") for start in (100, 1_000_100)]
    assert "(2 MB)" in capsys.readouterr().err


def test_other_bytes_are_not_kept(hub):
    with pytest.raises(AaverError, match="arrived damaged"):
        replace(PIECE, start=101).fetch()
    assert PIECE.fetch().read_bytes() == CONTENT[100:2_500_000]


def test_without_a_network_the_error_says_how_to_bring_the_file(hub, cli, crops, tmp_path):
    hub.sends = 0
    status, _, errors = cli("compare", *crops[:2], "--model=open")
    assert status == 1 and "'aaver info open' on a computer" in errors and str(tmp_path) in errors
