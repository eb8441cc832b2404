import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

import aaver
from aaver import AaverError
from aaver.images import read_crop
from aaver.training import export, trainer
from aaver.training.weights import Origin
from tiny import TINY_FAST, TINY_PAPER, as_options

BRIEF_PAPER = TINY_PAPER | {
    f"stages.{s}.epochs": 3 for s in ("coarse", "refine", "global", "fusion")
}


@pytest.fixture
def unposed(few, tmp_path):
    """A label file of 3 vehicles and 7 images, one vehicle with a single image."""
    images = sorted((few / "image_train").iterdir())
    rows = [f"{path},plate-{path.name[:4]}\n" for path in images[3:9] + images[12:13]]
    (tmp_path / "own.csv").write_text("path,vehicle\n" + "".join(rows))
    return tmp_path / "own.csv"


def weights(run):
    return load_file(run / "weights.safetensors")


def test_a_short_run_of_the_papers_model_learns_pose_and_identity(drawn, model):
    scores = aaver.evaluate(drawn, model)
    # Chance is an error of 20, 12 % of orientations and an mAP of 10.
    assert max(scores["pose"]["error"], scores["pose"]["coarse_error"]) < 4
    assert scores["pose"]["orientation"] > 60
    assert scores["mAP"] > 60


def test_a_short_run_of_the_fast_model_learns_pose_and_identity(drawn, tmp_path):
    longer = {"epochs": 24, "batch": 16, "learning_rate": 3e-3, "head_rate": 2, "pose_repeats": 1}
    settings = TINY_FAST | {f"stages.joint.{key}": value for key, value in longer.items()}
    scores = aaver.evaluate(drawn, aaver.train(drawn, tmp_path, settings=settings).model)
    assert scores["pose"]["error"] < 6
    assert scores["pose"]["orientation"] > 60
    assert scores["pose"]["visibility"] > 80
    assert scores["mAP"] > 60


def test_a_run_holds_its_recipe_log_and_checked_model(paper_run, model, drawn):
    steps = json.loads((paper_run / "plan.json").read_text())["steps"]
    assert list(steps) == ["coarse", "refine", "global", "fusion"]
    assert (
        (paper_run / "log.csv")
        .read_text()
        .splitlines()[-1]
        .startswith(f"fusion,{steps['fusion']},")
    )
    assert model.card.agreement["pytorch"]["batch_sizes"] == [1, 3, 8]
    assert len(model.card.training_files) == 256
    content = (paper_run / "model.onnx").read_bytes()
    assert b"_c001_" not in content and b"site-packages" not in content
    # The same command again, even without its options, has nothing left to do.
    assert aaver.train(drawn, paper_run).steps == steps
    assert (paper_run / "model.onnx").read_bytes() == content


def test_the_file_normalises_once_and_agrees_with_pytorch(paper_run, model, crops):
    origin = Origin.open(paper_run)
    pixels = np.stack([read_crop(path, (64, 64)).pixels for path in crops])
    with torch.no_grad():
        expected = origin.network(origin.recipe()).eval()(torch.tensor(pixels))["embedding"]
    np.testing.assert_allclose(model.embed(crops), expected, atol=1e-4)


def test_an_export_that_disagrees_leaves_no_file(model, tmp_path):
    class Unfaithful(torch.nn.Module):
        def forward(self, pixels):
            return {"embedding": pixels.float().mean(dim=(1, 2)) + torch.compiler.is_exporting()}

    with pytest.raises(AaverError, match="differs from PyTorch's by 1"):
        export.export_model(
            Unfaithful(), model.card, torch.zeros(12, 4, 4, 3).byte(), tmp_path / "m.onnx"
        )
    assert not list(tmp_path.iterdir())


KILLED_DURING_SAVES = """
import os, signal, sys
from aaver.cli import main
from aaver.images import read_crop
from aaver.training import trainer
trainer.CHECKPOINT_SECONDS = 0
saves, sync = int(sys.argv[1]), os.fsync
def fsync(file):
    global saves
    saves -= 1
    if not saves:
        os.ftruncate(file, 100)
        os.kill(os.getpid(), signal.SIGKILL)
    sync(file)
os.fsync = fsync
main(sys.argv[2:])
"""


def test_a_killed_run_goes_on_to_the_weights_of_an_unbroken_one(few, tmp_path, no_export):
    aaver.train(few, tmp_path / "whole", "paper-small", settings=BRIEF_PAPER)
    command = [
        "train",
        few,
        "--out",
        tmp_path / "broken",
        "--recipe=paper-small",
        *as_options(BRIEF_PAPER),
    ]
    for saves in (6, 4, 8):  # inside a stage, at the end of one, and inside the third
        killed = subprocess.run([sys.executable, "-c", KILLED_DURING_SAVES, str(saves), *command])
        assert killed.returncode == -9
    aaver.train(few, tmp_path / "broken", "paper-small", settings=BRIEF_PAPER)
    torch.testing.assert_close(
        weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0
    )
    assert (tmp_path / "broken/log.csv").read_text() == (tmp_path / "whole/log.csv").read_text()


def test_images_that_stream_from_disk_train_to_the_same_weights(
    few, tmp_path, no_export, monkeypatch
):
    aaver.train(few, tmp_path / "held", settings=TINY_FAST)
    monkeypatch.setattr("aaver.training.data.CACHE_BYTES", 0)
    aaver.train(few, tmp_path / "streamed", settings=TINY_FAST)
    torch.testing.assert_close(weights(tmp_path / "streamed"), weights(tmp_path / "held"))


def test_another_recipe_seed_or_data_is_refused(paper_run, drawn, few):
    with pytest.raises(AaverError, match="seed was 0, is now 1"):
        aaver.train(drawn, paper_run, settings={"seed": 1})
    with pytest.raises(AaverError, match="name was 'paper-small', is now 'fast'"):
        aaver.train(drawn, paper_run, "fast")
    with pytest.raises(AaverError, match="images was 256, is now 24"):
        aaver.train(few, paper_run)
    with FileLock(paper_run / ".lock"), pytest.raises(AaverError, match="another command"):
        aaver.train(drawn, paper_run)


@pytest.mark.parametrize("name", ["model.onnx", "recipe.toml"])
def test_a_folder_with_someone_elses_files_is_left_alone(few, tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(AaverError, match=name):
        aaver.train(few, tmp_path, settings=TINY_FAST)
    assert (tmp_path / name).read_text() == "precious"


def test_without_keypoints_it_stops_at_once_and_says_where_they_go(unposed, tmp_path):
    with pytest.raises(AaverError, match=r"keypoint_train.txt beside .* --from"):
        aaver.train(unposed, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("settings", [{}, {"network.mlp": [48, 32]}])
def test_data_without_keypoints_trains_identity_on_another_runs_pose(
    paper_run, unposed, tmp_path, no_export, settings
):
    brief = {"stages.global.epochs": 2, "stages.fusion.epochs": 2, "stages.global.batch": 6}
    trained = aaver.train(
        unposed, tmp_path / "run", settings=brief | settings, start_from=paper_run
    )
    assert trained.steps == {"global": 4, "fusion": 2}
    before, after = weights(paper_run), weights(tmp_path / "run")
    changed = {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"global_path", "local_path", "fusion"}
    assert len(Origin.open(tmp_path / "run").card.training_files) == 256 + 7
    assert b"plate-" not in (tmp_path / "run/weights.safetensors").read_bytes()


def test_weights_that_do_not_fit_are_an_error(paper_run, unposed, tmp_path):
    with pytest.raises(AaverError, match="do not fit"):
        aaver.train(
            unposed, tmp_path, settings={"network.hourglass_width": 16}, start_from=paper_run
        )


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(few, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(AaverError, match=r"not a number at step \d+ of stage 'joint'"):
        aaver.train(few, tmp_path, settings=TINY_FAST | {"stages.joint.learning_rate": 1e20})
    assert all(
        value.isfinite().all() for value in load_file(tmp_path / "checkpoint.safetensors").values()
    )
    assert not (tmp_path / "model.onnx").exists()


def test_minutes_become_steps_once(few, tmp_path, no_export, monkeypatch):
    ticks = iter(range(10**6))
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + next(ticks))})
    monkeypatch.setattr("aaver.training.schedule.time", clock)  # a step seems to take a second
    steps = aaver.train(few, tmp_path, settings=TINY_FAST, minutes=1).steps
    assert 12 < steps["joint"] < 60
    (tmp_path / "model.onnx").unlink()
    assert aaver.train(few, tmp_path, settings=TINY_FAST, minutes=1).steps == steps


def test_a_bad_image_is_named_and_the_rest_is_trained_on(few, tmp_path, cli, no_export):
    data = shutil.copytree(few, tmp_path / "data")
    bad = min((data / "image_train").iterdir())
    bad.write_bytes(b"")
    status, _, errors = cli("train", data, "--out", tmp_path / "run", *as_options(TINY_FAST))
    assert status == 1
    assert f"{bad}: the file is empty" in errors
    assert len(Origin.open(tmp_path / "run").card.training_files) == 23
