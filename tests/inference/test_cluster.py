"""A real Ray cluster on this machine."""

import ipaddress
import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

import aaver
from aaver.gallery.storing import store
from aaver.images import Encoded
from aaver.inference.cluster import connected
from films import Blobs, Drive, film


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))  # workers import `films`
        with connected("local", uses_gpu=False):
            yield


def stored(gallery):
    described = (gallery.describe(each.id) for each in gallery.sightings())
    return sorted((s.camera, s.path, s.time, d.vector.round(4).tolist()) for s, d in described)


def children():
    return psutil.Process().children(recursive=True)


def test_a_local_cluster_keeps_to_this_machine():
    sockets = [each for child in children() for each in child.net_connections("tcp")]
    hosts = {ipaddress.ip_address(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end}
    assert hosts and all((getattr(h, "ipv4_mapped", None) or h).is_loopback for h in hosts)
    assert not any("dashboard.py" in " ".join(child.cmdline()) for child in children())


def test_embedding_gives_the_same_rows_and_names_the_same_failures(small, crops):
    images = [*crops * 4, Encoded("empty.jpg", b""), *crops]
    here, there = (small.describe(images, skip_bad=True, ray=ray) for ray in (None, "local"))
    np.testing.assert_allclose(there.embedding, here.embedding, atol=1e-6)
    assert there.rows.tolist() == here.rows.tolist()
    assert list(map(str, there.failed)) == ["empty.jpg: the file is empty"]


@pytest.mark.parametrize("kind", ["crops", "videos"])
def test_a_killed_worker_loses_nothing_and_adds_nothing_twice(
    small, drawn, tmp_path, monkeypatch, kind
):
    source, options = drawn / "image_train", {}
    if kind == "videos":
        for n in (1, 2):
            film(tmp_path / f"{n}.mp4", [Drive(n + 2 * k, 4 * k) for k in range(10)], 42)
        source, options = tmp_path / "videos.csv", {"detector": Blobs()}
        source.write_text("path,camera,time\n1.mp4,a,2026-04-03 08:00\n2.mp4,b,2026-04-03 08:00\n")
    killed = []

    def killing(*arguments):
        if not killed:
            killed.extend(
                child
                for child in children()
                if child.cmdline()[:1] and child.cmdline()[0].startswith("ray::_")
            )
            for worker in killed:
                os.kill(worker.pid, signal.SIGKILL)
        store(*arguments)

    with aaver.Gallery(None, small) as here, aaver.Gallery(None, small) as there:
        expected = here.add(source, **options).added
        monkeypatch.setattr("aaver.ingest.stills.COMMIT_SIGHTINGS", 1)
        for module in ("stills", "resuming"):
            monkeypatch.setattr(f"aaver.ingest.{module}.store", killing)
        assert there.add(source, ray="local", **options).added == expected >= 20
        assert killed and stored(there) == stored(here)


def test_a_ray_that_cannot_be_kept_private_is_not_started(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it was started"))
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with (
        pytest.raises(aaver.AaverError, match="cannot be kept to this machine"),
        connected("local", False),
    ):
        pass
