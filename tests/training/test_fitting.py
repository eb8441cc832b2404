import torch

from aaver.training.projecting import projection


def test_the_projection_prefers_what_tells_vehicles_apart_to_what_varies_within_one():
    torch.manual_seed(0)
    vehicles = torch.arange(50).repeat(10)
    vectors = 0.01 * torch.randn(500, 40, dtype=torch.float64)
    vectors[:, 0] += 3 * torch.randn(500)  # the light, say
    vectors[:, 1] += 2 * torch.randn(50)[vehicles]
    (direction,) = projection(
        vectors, vehicles, torch.randn(1, 40, dtype=torch.float64), 1, 0
    ).abs()
    assert direction[1] > 20 * direction[0]


def test_directions_that_few_images_leave_open_come_from_the_earlier_projection():
    axes = torch.eye(10, dtype=torch.float64)
    matrix = projection(axes[:2], torch.tensor([0, 1]), axes[[0, 1, 7, 8]], 1, 0)
    torch.testing.assert_close(matrix.T @ matrix, axes[[0, 1, 7, 8]].sum(dim=0).diag())


def test_evenness_shortens_the_strongest_component():
    torch.manual_seed(0)
    vectors = torch.randn(500, 2, dtype=torch.float64) * torch.tensor([10, 1])
    weak, strong = projection(vectors, torch.arange(500), torch.eye(2).double(), 1, 0.5).norm(dim=1)
    assert strong < 0.5 * weak
