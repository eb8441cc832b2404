import shutil

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from aaver.datasets import read_datasets
from aaver.networks.heatmaps import draw_gaussians, find_peaks
from aaver.training import data
from aaver.training.augment import augment
from aaver.training.data import Batch, TrainingData
from aaver.training.recipe import Augment, Stage
from aaver.training.sampler import Sampler

STILL = {"flip": 0, "zoom": 0, "shift": 0, "degrees": 0, "light": 0, "tint": 0, "erase": 0}


def dots(points, orientations):
    """Images with a red dot at each one's first key-point."""
    keypoints = torch.full((len(points), 20, 2), torch.nan)
    keypoints[:, 0] = points
    pixels = torch.zeros(len(points), 64, 64, 3)
    pixels[..., 0] = 255 * draw_gaussians(points[:, None], 64, 1 / 64)[:, 0]
    return Batch(pixels.byte(), torch.arange(len(points)), keypoints, torch.tensor(orientations))


def test_a_flip_swaps_left_and_right():
    batch = augment(dots(torch.tensor([[0.25, 0.5]] * 2), [3, -1]), Augment(**{**STILL, "flip": 1}))
    assert batch.keypoints[0, 2].tolist() == [0.75, 0.5]  # now the right front wheel
    assert batch.keypoints[0, 0].isnan().all()
    assert batch.orientations.tolist() == [6, -1]


def test_keypoints_move_with_their_pixels():
    torch.manual_seed(0)
    config = Augment(**{**STILL, "flip": 0.5, "zoom": 0.2, "shift": 0.1, "degrees": 30})
    batch = augment(dots(0.35 + 0.3 * torch.rand(32, 2), [0] * 32), config)
    found = find_peaks(batch.pixels[..., 0].unsqueeze(1))[:, 0, :2]
    assert (found - batch.keypoints.nanmean(dim=1)).abs().max() < 0.4 / 64


@given(
    st.lists(st.integers(0, 9), min_size=6, max_size=60),
    st.integers(2, 20),
    st.integers(1, 4),
    st.integers(1, 3),
)
def test_an_epoch_takes_every_image_in_disjoint_batches(vehicles, batch, per_vehicle, processes):
    stage = Stage(epochs=1, batch=batch, per_vehicle=per_vehicle, learning_rate=1)
    sampler = Sampler(np.arange(len(vehicles)), np.array(vehicles), stage, [0], processes)
    steps = range(sampler.steps_per_epoch, 2 * sampler.steps_per_epoch)
    shares = [list(sampler.batches(steps, process)) for process in range(processes)]
    assert {row for share in shares for rows in share for row in rows} == set(range(len(vehicles)))
    for step in zip(*shares, strict=True):
        assert min(map(len, step)) >= 2
        assert len(set().union(*step)) == sampler.batch
    assert list(sampler.batches(steps[-1:])) == shares[0][-1:]


def test_balanced_batches_hold_runs_of_one_vehicle():
    vehicles = np.repeat(np.arange(8), 8)
    sampler = Sampler(
        np.arange(64), vehicles, Stage(epochs=1, batch=16, per_vehicle=4, learning_rate=1), [0]
    )
    for rows in sampler.batches(range(8)):
        assert not np.ptp(vehicles[rows].reshape(4, 4), axis=1).any()


def test_two_data_sets_with_the_same_vehicle_names_keep_them_apart(few, tmp_path):
    copy = shutil.copytree(few, tmp_path / "copy")
    assert TrainingData(read_datasets([few, copy]), 32).vehicle_count == 8


def test_images_that_do_not_fit_in_memory_give_the_same_batches(few, monkeypatch):
    held = TrainingData(read_datasets(few), 32)
    monkeypatch.setattr(data, "CACHE_BYTES", 0)
    streamed = TrainingData(read_datasets(few), 32)
    assert held.in_memory and not streamed.in_memory
    assert torch.equal(held[[3, 1]].pixels, streamed[[3, 1]].pixels)
