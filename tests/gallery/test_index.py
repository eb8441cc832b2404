"""The index of a large gallery, at a small size."""

import shutil

import numpy as np
import pytest

import aaver
from aaver.api.matching import Query
from aaver.gallery import file_index, nearest, postgres_index
from aaver.inference.embedder import Description
from aaver.times import from_stored
from vectors import START, again, put, strangers

COUNT = 6000
VECTORS = again(strangers(300).repeat(20, axis=0), noise=0.8)[
    np.random.default_rng(0).permutation(COUNT)
]
CAMERAS = np.array(
    ["rare" if n % 500 == 0 else "some" if n % 9 == 0 else "most" for n in range(COUNT)]
)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(nearest, "MOST_UNINDEXED", 500)
    monkeypatch.setattr(nearest, "NARROW", 50)
    for module in (file_index, postgres_index):
        monkeypatch.setattr(module, "LEAST_PROBED", COUNT // 2)


def fill(gallery):
    put(gallery, VECTORS, CAMERAS, np.arange(COUNT))
    gallery._update_index()


def found(gallery, vector, top=10, **options):
    matches = gallery.search(Query("query", Description(vector)), top, centre=False, **options)
    return [match.id - 1 for match in matches]


def test_searches_return_full_lists_of_the_true_nearest_under_any_filter(gallery):
    fill(gallery)
    half = from_stored(START + 1000 * COUNT // 2, gallery.zone)
    for options, kept in [
        ({}, np.ones(COUNT, bool)),
        ({"since": half}, np.arange(COUNT) >= COUNT // 2),
        ({"cameras": "some"}, CAMERAS == "some"),
        ({"cameras": "rare"}, CAMERAS == "rare"),
    ]:
        hits = 0
        for query in again(VECTORS[:40], seed=2, noise=0.5):
            rows = found(gallery, query, **options)
            assert len(rows) == 10 and kept[rows].all()
            hits += len({*rows} & {*np.argsort(np.where(kept, -VECTORS @ query, 9))[:10]})
        assert hits >= 0.99 * 400, options
    assert gallery._view.index.count == COUNT


def test_the_index_never_gives_a_removed_sighting_or_hides_a_new_one(gallery, location):
    fill(gallery)
    assert found(gallery, VECTORS[7], 1) == [7]
    with aaver.Gallery(location) as writer:
        writer.remove(8)
        assert 7 not in found(gallery, VECTORS[7], 100)
        for count, seed in ((3, 5), (900, 6)):  # too few to be indexed, then enough
            new = strangers(count, seed)
            numbers = put(writer, new)
            assert found(gallery, new[-1], 1) == [numbers[-1] - 1]


def test_another_model_gets_another_index(gallery, bundled, crops, monkeypatch):
    monkeypatch.setattr(nearest, "MOST_UNINDEXED", 20)
    for camera in "abcd":
        gallery.add(crops, camera)
    gallery.reembed(bundled)
    assert [match.path for match in gallery.search(crops[5], top=4)] == [str(crops[5])] * 4
    assert gallery._view.index.count == 48


@pytest.mark.parametrize("harm", ["missing", "empty", "cut", "flipped", "stale", "foreign"])
def test_a_bad_index_file_is_rebuilt(tmp_path, small, harm):
    path, index = tmp_path / "street.db", tmp_path / "street.db.index"
    with aaver.Gallery(path, small) as gallery:
        fill(gallery)
        old = index.read_bytes()
        gallery.remove(8)
    content = bytearray(index.read_bytes())
    content[len(content) // 2] ^= 0xFF
    if harm == "foreign":
        with aaver.Gallery(tmp_path / "other.db", small) as other:
            put(other, strangers(COUNT - 1, seed=9))
            other._update_index()
        shutil.copy(tmp_path / "other.db.index", index)
    elif harm == "missing":
        index.unlink()
    else:
        index.write_bytes({"empty": b"", "cut": old[:999], "flipped": content, "stale": old}[harm])
    harmed = index.exists() and index.read_bytes()
    with aaver.Gallery(path) as gallery:
        assert 7 not in found(gallery, VECTORS[7], 100)
        assert [found(gallery, VECTORS[row], 1) for row in (0, 99, 5999)] == [[0], [99], [5999]]
    assert index.read_bytes() != harmed
