import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aaver
import reference
from aaver import AaverError, Reranking
from aaver.retrieval.distances import cosine_distances, smallest, unit_vectors
from aaver.retrieval.neighbours import all_neighbours
from reference import vector_sets

blocks = st.integers(1, 40)


def whole(distances):
    return np.concatenate([block.copy() for block in distances])


def test_distances_are_exact_at_any_block_size():
    vectors = unit_vectors(np.random.default_rng(0).normal(size=(40, 512)))
    exact = [[reference.cosine_distance(a, b) for b in vectors] for a in vectors[:9]]
    for block in (1, 4, None):
        assert whole(cosine_distances(vectors[:9], vectors, block)).tolist() == exact


@given(st.lists(st.integers(0, 30), min_size=1, max_size=300), st.integers(1, 8))
def test_the_smallest_are_those_of_a_stable_sort(values, top):
    row = np.tile(np.array(values, float), 5)
    assert smallest(row, top).tolist() == np.argsort(row, kind="stable")[:top].tolist()


@given(vector_sets(), st.integers(1, 12), blocks)
def test_neighbours_are_the_plain_loops(sets, k, tile):
    vectors = np.concatenate(sets)
    near = all_neighbours(vectors, k, tile)
    for p, vector in enumerate(vectors):
        row = [reference.cosine_distance(vector, other) for other in vectors]
        assert (
            near.indices[p].tolist()
            == sorted(range(len(row)), key=lambda q: (q != p, row[q], q))[:k]
        )
        assert near.farthest[p] == max(row)


@given(vector_sets(), st.integers(1, 25), st.integers(1, 8), st.sampled_from([0, 0.3, 1]), blocks)
def test_reranking_is_the_plain_loops_at_any_block_size(sets, k1, k2, lambda_, block):
    method = Reranking(k1, k2, lambda_)
    distances = whole(method.distances(*sets, block))
    np.testing.assert_allclose(distances, reference.rerank(*sets, k1, k2, lambda_), atol=1e-6)
    assert distances.tolist() == whole(method.distances(*sets)).tolist()


def test_neighbours_that_float32_cannot_tell_apart_are_still_exact():
    random = np.random.default_rng(0)
    vectors = unit_vectors(random.normal(size=256) + 1e-4 * random.normal(size=(80, 256)))
    exact = whole(cosine_distances(vectors, vectors))
    near = all_neighbours(vectors, 5, tile=32)
    assert near.farthest.tolist() == exact.max(axis=1).tolist()
    np.fill_diagonal(exact, -1)
    assert near.indices.tolist() == np.argsort(exact, kind="stable")[:, :5].tolist()


def test_rerank_returns_the_top_of_each_query():
    vectors = 5 * np.random.default_rng(0).normal(size=(90, 8))
    ranking = aaver.rerank(vectors[:40], vectors[40:], top=10)
    expected = reference.rerank(unit_vectors(vectors[:40]), unit_vectors(vectors[40:]), 20, 6, 0.3)
    assert ranking.indices.tolist() == expected.argsort()[:, :10].tolist()
    np.testing.assert_allclose(ranking.distances, np.sort(expected)[:, :10], atol=1e-9)
    assert aaver.rerank(vectors[:5], vectors[5:8]).indices.shape == (5, 3)


def test_reranking_holds_nothing_near_n_by_n():
    vectors = np.random.default_rng(0).normal(size=(12_000, 8))
    tracemalloc.start()
    aaver.rerank(vectors[:100], vectors[100:])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(vectors) ** 2  # bytes, where one float32 matrix takes 4 a cell


@pytest.mark.parametrize(
    ("gallery", "options", "message"),
    [
        ([[1, 2], [np.nan, 1]], {}, "gallery row 1: its vector holds NaN"),
        ([[0, 0]], {}, "gallery row 0: its vector is all zeros"),
        ([[1, 2, 3]], {}, "differ in length"),
        ([], {}, "shape"),
        ([[1, 2]], {"k1": 0}, "k1"),
        ([[1, 2]], {"lambda_": 2}, "lambda"),
        ([[1, 2]], {"top": 0}, "top"),
    ],
)
def test_bad_vectors_and_options_are_named(gallery, options, message):
    with pytest.raises(AaverError, match=message):
        aaver.rerank([[1, 0]], gallery, **options)
