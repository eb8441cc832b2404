import numpy as np

from aaver.retrieval.projection import projection


def test_the_projection_prefers_what_tells_vehicles_apart_to_what_varies_within_one():
    normal = np.random.default_rng(0).standard_normal
    vehicles, vectors = np.tile(np.arange(50), 10), 0.01 * normal((500, 40))
    vectors[:, 0] += 3 * normal(500)  # the light, say
    vectors[:, 1] += 2 * normal(50)[vehicles]
    (direction,) = np.abs(projection(vectors, vehicles, normal((1, 40)), 1, 0))
    assert direction[1] > 20 * direction[0]


def test_directions_that_few_images_leave_open_come_from_the_earlier_projection():
    axes = np.eye(10)
    matrix = projection(axes[:2], [0, 1], axes[[0, 1, 7, 8]], 1, 0)
    expected = np.diag(axes[[0, 1, 7, 8]].sum(axis=0))
    np.testing.assert_allclose(matrix.T @ matrix, expected, atol=1e-7)


def test_evenness_shortens_the_strongest_component():
    vectors = np.random.default_rng(0).standard_normal((500, 2)) * (10, 1)
    weak, strong = np.linalg.norm(projection(vectors, np.arange(500), np.eye(2), 1, 0.5), axis=1)
    assert strong < 0.5 * weak
