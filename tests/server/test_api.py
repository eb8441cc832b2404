import io
import json
import socket
import subprocess
import sys
import zipfile

import numpy as np
from PIL import Image

import aaver
from aaver.server.guard import MAX_UPLOAD_BYTES
from aaver.server.uploads import MAX_FILES


def files(*paths, field="files"):
    return [(field, (path.name, path.read_bytes())) for path in paths]


def test_routes_answer_as_the_commands_do(api, street, cli, small, crops, tmp_path):
    (printed,) = json.loads(
        cli("search", street, crops[0], "--camera=north", "--top=3", "--json")[1]
    )
    answer = api.post("/api/search?camera=north&top=3", files=files(crops[0])).json()
    assert answer["matches"] == printed["matches"] and len(answer["matches"]) == 3
    assert sum(point["selected"] for point in answer["keypoints"]) == 7
    pair = files(crops[0], field="first") + files(crops[1], field="second")
    assert api.post("/api/compare", files=pair).json() == vars(aaver.compare(*crops[:2], small))
    vectors = [e["embedding"] for e in api.post("/api/embed", files=files(*crops[:2])).json()]
    np.testing.assert_allclose(vectors, small.embed(crops[:2]), atol=1e-5)
    assert api.get("/api/info").json() == json.loads(cli("info", street, "--json")[1])
    assert [each["id"] for each in api.get("/api/sightings?before=9&limit=2").json()] == [8, 7]
    assert api.get("/api/sightings/3/crop").content == crops[2].read_bytes()
    assert api.get("/api/sightings/99").status_code == 404

    cli("link", street, "--out", tmp_path / "out")
    table = api.get("/api/journeys/origin_destination.csv").content
    assert table == (tmp_path / "out/origin_destination.csv").read_bytes()
    zipfile.ZipFile(io.BytesIO(api.get("/api/labels.zip").content)).extractall(tmp_path / "labels")
    assert len(aaver.read_dataset(tmp_path / "labels").training_records()) == 10


def test_an_uploads_name_is_never_read_as_a_path(api, crops):
    uploads = [
        ("files", (str(crops[0]), b"text")),
        ("files", ("../../a.jpg", crops[1].read_bytes())),
    ]
    result = api.post("/api/add?camera=east", files=uploads).json()
    assert (result["added"], result["failed"]) == (1, 1)
    assert api.get("/api/sightings/13").json()["path"] == "a.jpg"
    assert api.post("/api/search", data={"files": str(crops[0])}).status_code == 422


def test_other_web_sites_can_neither_read_nor_change(api):
    for headers in (
        {"host": "other.test"},
        {"host": "localhost.other.test"},
        {"origin": "http://other.test"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert api.get("/api/sightings/1/crop", headers=headers).status_code == 403
        assert api.delete("/api/reviews/1/2", headers=headers).status_code == 403
    assert (
        api.get("/api/info", headers={"origin": str(api.base_url).rstrip("/")}).json()["reviews"]
        == 8
    )


def test_another_address_needs_a_token_which_guards_everything(cli, serve, street):
    status, _, errors = cli("serve", street, "--host=0.0.0.0")
    assert status == 2 and "needs a token" in errors
    with serve(street, "--token=open sesame") as api:
        for path in ("/", "/page/main.js", "/openapi.json", "/api/health", "/api/sightings/1/crop"):
            assert api.get(path).status_code == api.get(path, auth=("", "open")).status_code == 401
            assert api.get(path, auth=("", "open sesame")).status_code == 200
            assert api.get(path, headers={"authorization": "Bearer open sesame"}).status_code == 200


def test_uploads_past_a_limit_are_refused(api, crops):
    with socket.create_connection((api.base_url.host, api.base_url.port), 60) as connection:
        connection.sendall(  # the answer comes before any of the body is sent
            b"POST /api/add HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; "
            b"boundary=x\r\nContent-Length: %d\r\n\r\n" % (MAX_UPLOAD_BYTES + 1)
        )
        assert b" 413 " in connection.recv(100)
    chunks = (b" " * 50_000 for _ in range(2))
    assert api.put("/api/reviews/1/2", content=chunks).status_code == 413
    Image.new("1", (9000, 9000)).save(large := io.BytesIO(), "PNG")
    answer = api.post("/api/add", files={"files": ("large.png", large.getvalue())})
    assert answer.status_code == 413 and "64 megapixels" in answer.text
    answer = api.post("/api/add", files=files(crops[0]) * (MAX_FILES + 1))
    assert answer.status_code == 400 and str(MAX_FILES) in answer.text
    assert api.get("/api/info").json()["sightings"] == 12


def test_generated_requests_meet_no_server_error(api, tmp_path):
    url = api.base_url.join("/openapi.json")
    options = [
        "--seed=1",
        "--max-examples=15",
        "--checks=not_a_server_error",
        "--phases=coverage,fuzzing",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(url), *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Tested: 24" in run.stdout, run.stdout
