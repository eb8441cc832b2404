import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import reference
from aaver.datasets import Record
from aaver.evaluation import metrics
from aaver.evaluation.metrics import Labels, Outcome
from aaver.evaluation.pose_metrics import PoseErrors
from aaver.evaluation.report import pair_matrix
from aaver.inference.embedder import Descriptions
from aaver.retrieval.distances import cosine_distances


@pytest.mark.parametrize(
    ("wrong_before", "plain", "trapezoid"), [([1], 0.5, 0.25), ([0, 1], 0.8333, 0.7917)]
)
def test_both_kinds_of_average_precision(wrong_before, plain, trapezoid):
    assert metrics.average_precision(np.array(wrong_before)) == approx(plain, abs=1e-4)
    assert metrics.average_precision(np.array(wrong_before), "trapezoid") == approx(
        trapezoid, abs=1e-4
    )


@given(reference.vector_sets(), st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_metrics_are_the_plain_loops_with_ties_at_any_block_size(sets, seed, block):
    random = np.random.default_rng(seed)
    asked, held = (Labels(*random.integers((-1, -1, 0), (3, 3, 9), (len(s), 3)).T) for s in sets)
    outcomes = metrics.rank_matches(cosine_distances(*sets, block), asked, held)
    expected = {}
    for query, (vehicle, camera, file) in enumerate(zip(*asked, strict=True)):
        distances = [reference.cosine_distance(sets[0][query], vector) for vector in sets[1]]
        same = [vehicle != -1 and other == vehicle for other in held.vehicles.tolist()]
        ignored = same & ((held.files == file) | (held.cameras == camera) & (camera != -1))
        if scores := reference.score(distances, same, ignored):
            expected[query] = approx(scores)
    assert expected == {
        o.query: (
            metrics.average_precision(o.wrong_before),
            metrics.average_precision(o.wrong_before, "trapezoid"),
            o.wrong_before[0] + 1,
            metrics.inverse_negative_penalty(o.wrong_before),
        )
        for o in outcomes
    }


def test_the_interval_resamples_vehicles_not_queries():
    values = np.random.default_rng(0).normal(size=400)
    low, high = metrics.bootstrap(values, np.arange(400), seed=0)
    assert high - low == approx(2 * 1.96 * values.std() / 20, rel=0.12)
    repeated = metrics.bootstrap(np.repeat(values, 9), np.repeat(np.arange(400), 9), seed=0)
    assert repeated == approx([low, high])


def test_pose_is_measured_over_all_visible_points_on_the_papers_grids():
    truth = np.full((2, 20, 2), np.nan, np.float32)
    truth[0, :2], truth[1, 0] = 0, 0
    predicted = np.zeros((2, 20, 3), np.float32)
    predicted[0, 0], predicted[0, 1], predicted[1, 0] = (6, 16, 1), (0, 13, 1), (20, 0, 0)
    records = [Record(None, keypoints=points, orientation=0) for points in truth]
    sizes = np.array([[112, 224], [112, 224]])
    described = Descriptions(np.arange(2), sizes, [], None, predicted, np.eye(8)[:2])
    # The errors are 5, 3.25 and 10 cells of 56, which are 4.3, 2.8 and 8.6 cells of 48.
    assert PoseErrors.measure(records, [0, 1], described).summary() == approx(
        {
            "error": 18.25 / 3,
            "precision3": 100 / 3,
            "precision5": 200 / 3,
            "orientation": 50,
            "visibility": 97.5,
            "images": 2,
        }
    )


def test_a_camera_pair_counts_only_its_own_matches():
    outcome = Outcome(0, np.array([1, 2, 3]), np.array([0, 1, 2]), np.array([]))
    cells = pair_matrix([outcome], ["a", "b", "c", "b"], ["a", "b", "c"], "plain").cells
    assert cells == {("a", "b"): (75, 1), ("a", "c"): (50, 1)}
