import math

import pytest
import timm
import torch
from torch.nn import functional as F

from aaver.networks.coarse import coarse_maps
from aaver.networks.heatmaps import draw_gaussians, find_peaks
from aaver.networks.local_path import LocalPath
from aaver.networks.selection import Combination, Selection
from aaver.pose import GROUP_KEYPOINTS


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_peak_is_found_more_finely_than_the_grid():
    points = 0.2 + 0.6 * torch.rand(4, 20, 2)
    peaks = find_peaks(draw_gaussians(points, 32, 1 / 32))
    assert (peaks[..., :2] - points).abs().max() < 0.06 / 32


def test_each_image_gets_its_own_groups_gaussians():
    keypoints = torch.ones(8, 20, 3)
    cells = torch.randint(5, 50, (8, 20, 2))
    keypoints[..., :2] = (cells + 0.5) / 56
    selected, maps = Selection(56)(keypoints, torch.eye(8))
    assert selected.tolist() == GROUP_KEYPOINTS.tolist()
    for image in range(8):
        for slot, keypoint in enumerate(GROUP_KEYPOINTS[image]):
            x, y = cells[image, keypoint]
            assert maps[image, slot, y, x] == pytest.approx(1)
            assert maps[image, slot, y, x + 2] == pytest.approx(math.exp(-0.5), rel=1e-4)


def test_a_group_scores_its_centre_or_all_three_orientations():
    front_or_leftish = torch.tensor([[0.4, 0, 0.3, 0.3, 0, 0, 0, 0]])
    for summed, group in ((False, 0), (True, 3)):
        selected, _ = Selection(8, sum_neighbours=summed)(torch.rand(1, 20, 3), front_or_leftish)
        assert selected[0].tolist() == GROUP_KEYPOINTS[group].tolist()


def test_a_coarse_map_peaks_at_the_point_even_where_its_probability_is_flat():
    logits = torch.full((1, 21, 8, 8), -50.0)
    logits[0, 20] = 0
    logits[0, 3, 2:7, 2:7] = 30
    logits[0, 3, 5, 4] = 40
    assert find_peaks(coarse_maps(logits))[0, 3].tolist() == pytest.approx(
        [4.5 / 8, 5.5 / 8, 1], abs=1e-3
    )


@pytest.mark.parametrize("strength", [1, 100])
def test_the_local_path_responds_to_the_maps_whatever_the_features_strength(strength):
    path = LocalPath(timm.create_model("resnet18", zero_init_last=False)).eval()
    res2 = strength * torch.rand(1, 64, 32, 32)
    with torch.no_grad():
        here, there = (path(res2, draw_gaussians(torch.rand(1, 7, 2), 32, 2 / 56)) for _ in "ab")
    assert (F.normalize(here) - F.normalize(there)).norm() > 0.01


def test_the_combined_map_holds_every_keypoint_at_its_confidence():
    keypoints = torch.zeros(1, 20, 3)
    keypoints[0, 4], keypoints[0, 19] = torch.tensor(
        [[10.5 / 56, 20.5 / 56, 1], [0.875 + 1 / 112] * 2 + [0.5]]
    )
    _, ((combined,),) = Combination(56)(keypoints, torch.rand(1, 8))
    assert [combined[at].item() for at in ((20, 10), (49, 49), (0, 0))] == pytest.approx(
        [1, 0.5, 0], abs=1e-4
    )
