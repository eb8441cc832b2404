"""Each loss against a value worked out by hand or by a plain loop."""

import math

import pytest
import torch
from pytest import approx

from aaver.networks.pose_head import Pose
from aaver.training import fast_losses, losses
from aaver.training.recipe import FastLosses


def hidden(images=1):
    return torch.full((images, 20, 2), torch.nan)


def test_eq_1_classifies_on_a_sphere_of_trainable_radius():
    loss = losses.L2Softmax(features=2, classes=2, alpha=5)
    loss.classify.weight.data, loss.classify.bias.data = torch.eye(2), torch.tensor([0.5, 0])
    # (30, 40) becomes (3, 4), so the logits are 3.5 and 4.
    value = loss(torch.tensor([[30.0, 40]]), torch.tensor([0]))
    assert value.item() == approx(math.log(1 + math.exp(0.5)))
    value.backward()
    assert loss.log_alpha.grad.item() == approx(1 / (1 + math.exp(-0.5)))


def test_eq_2_is_the_mean_cross_entropy_over_cells():
    keypoints = hidden()
    keypoints[0, 4] = torch.tensor([0.9, 0.1])  # the top right of 2 × 2 cells
    logits = torch.zeros(1, 21, 2, 2)
    logits[0, 4, 0, 1] = math.log(5)
    on_point, on_background = math.log(25 / 5), math.log(21)
    assert losses.coarse_loss(logits, keypoints).item() == approx(
        (on_point + 3 * on_background) / 4
    )
    weighted = losses.coarse_loss(logits, keypoints, losses.class_weights(keypoints, 2))
    assert weighted.item() == approx((on_point + on_background) / 2)


def test_eq_3_to_5_sum_over_maps_and_weigh_the_orientation():
    maps, targets = torch.full((2, 20, 4, 4), 0.5), torch.zeros(2, 20, 4, 4)
    targets[0, 0, 0, 0] = 2
    eq_4 = (319 * 0.25 + 1.5**2 + 320 * 0.25) / 2
    assert losses.heatmap_loss(maps, targets).item() == approx(eq_4)
    logits = torch.tensor([[3.0, 1, 1, 1, 1, 1, 1, 1]] * 2).log()
    eq_5 = (math.log(10 / 3) + math.log(10)) / 2
    terms = losses.refine_losses([maps, maps], targets, logits, torch.tensor([0, 5]), weight=10)
    assert terms["orientation"].item() == approx(10 * eq_5)
    assert sum(terms.values()).item() == approx(eq_4 + 10 * eq_5)


def test_targets_are_gaussians_and_zero_where_hidden():
    keypoints = hidden()
    keypoints[0, 0] = torch.tensor([20.5, 30.5]) / 56
    targets = losses.target_maps(keypoints, 56, sigma=2)
    assert targets[0, 0, 30, 20].item() == approx(1)
    assert targets[0, 0].sum().item() == approx(2 * math.pi * 2**2, rel=1e-4)
    assert not targets[0, 1:].any()


def test_the_cosine_softmax_has_a_margin_and_keeps_to_the_images_data_set():
    config = FastLosses(scale=10, margin=0.1, smoothing=0.2)
    loss = fast_losses.CosineSoftmax(2, torch.tensor([0, 0, 1]), config)
    loss.centres.data = torch.tensor([[7.0, 0], [0, 7], [3, 4]])
    # The logits are 6 - 1 and 8, and the third vehicle is of another data set.
    expected = 0.9 * math.log(1 + math.exp(3)) + 0.1 * math.log(1 + math.exp(-3))
    assert loss(torch.tensor([[3.0, 4]]), torch.tensor([0])).item() == approx(expected)


@pytest.mark.parametrize("vehicles", [[0, 0, 0, 1, 1, 2], [0, 1, 2, 3, 4, 5]])
def test_the_contrastive_loss_is_the_plain_loops(vehicles):
    vectors = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))
    weight = (torch.cosine_similarity(vectors[:, None], vectors, dim=2) / 0.1).exp().tolist()
    per_image = []
    for i in range(6):
        others = [j for j in range(6) if j != i]
        total = sum(weight[i][j] for j in others)
        if terms := [-math.log(weight[i][j] / total) for j in others if vehicles[j] == vehicles[i]]:
            per_image.append(sum(terms) / len(terms))
    value = fast_losses.contrastive_loss(vectors, torch.tensor(vehicles), 0.1)
    assert value.item() == approx(sum(per_image) / max(len(per_image), 1), rel=1e-5)


def test_an_image_without_pose_labels_is_only_asked_to_show_some_keypoints():
    keypoints = hidden(2)
    keypoints[0, 0] = 0.5
    pose = Pose(torch.zeros(2, 20, 8, 8), torch.zeros(2, 20), torch.zeros(2, 8))
    for logits in pose:
        logits[1].normal_()
    pose.visible[1, :5] = 50
    terms = fast_losses.pose_losses(pose, keypoints, torch.tensor([3, -1]), sigma=4)
    assert [term.exp().item() for term in terms.values()] == approx([64, 2**0.5, 8], rel=1e-5)


def test_a_decoy_is_asked_to_show_no_keypoint():
    def visibility(logit):
        visible = torch.tensor([[-50.0], [logit]]).expand(2, 20)
        pose = Pose(torch.zeros(2, 20, 8, 8), visible, torch.zeros(2, 8))
        return fast_losses.pose_losses(pose, hidden(1), torch.tensor([0]), sigma=4)["visibility"]

    assert (visibility(-50.0), visibility(50.0)) == approx((0, 25), abs=1e-4)
