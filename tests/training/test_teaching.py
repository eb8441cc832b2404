"""A fast model that learns from another, and what training leaves alone."""

import logging
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import aaver
from aaver import AaverError
from aaver.training.remembering import remembered
from tiny import TINY_FAST

TAUGHT = TINY_FAST | {"network.deep_width": 64, "network.attributes": True}


def test_a_teacher_gives_its_pose_its_colours_its_likeness_and_its_terms(drawn, bundled, tmp_path):
    records = aaver.read_dataset(drawn).split("train")
    (tmp_path / "own.csv").write_text(
        "path,vehicle\n" + "".join(f"{r.path},{r.vehicle}\n" for r in records)
    )
    longer = {"epochs": 24, "batch": 16, "learning_rate": 3e-3}
    settings = TAUGHT | {f"stages.joint.{key}": value for key, value in longer.items()}
    pupil = aaver.Embedder(
        aaver.train(
            tmp_path / "own.csv", tmp_path / "run", settings=settings, teacher="bundled"
        ).model
    )
    assert aaver.evaluate(drawn, pupil)["pose"]["orientation"] > 50
    losses = [row.split(",") for row in (tmp_path / "run/log.csv").read_text().splitlines()]
    first, *_, last = (float(value) for *_, name, value in losses if name == "deep")
    assert last < 0.4 * first
    ours, theirs = (
        model.describe([r.path for r in records]).colour.argmax(axis=1)
        for model in (pupil, bundled)
    )
    assert (ours == theirs).mean() > 0.7
    assert set(pupil.card.licences) == set(bundled.card.licences)


def test_attributes_need_labels_and_only_a_fast_model_takes_a_teacher(few, tmp_path):
    with pytest.raises(AaverError, match="no 'type' labels"):
        aaver.train(few, tmp_path, settings=TAUGHT)
    with pytest.raises(AaverError, match="only a fast model"):
        aaver.train(few, tmp_path, "paper-small", teacher="bundled")


def test_what_was_worked_out_before_a_stop_is_not_worked_out_again(tmp_path):
    asked = []

    def work(row):
        asked.append(row)
        return {"value": np.full(3, row)}

    remembered(tmp_path / "rows", 6, work, "")
    (tmp_path / "rows").write_bytes((tmp_path / "rows").read_bytes()[:-8])  # within the fifth row
    asked.clear()
    assert remembered(tmp_path / "rows", 6, work, "")["value"][:, 0].tolist() == [0, 1, 2, 3, 4, 5]
    assert sorted(asked) == [0, 4, 5]


def test_training_leaves_the_callers_loggers_and_random_numbers_alone(few, tmp_path):
    def state():
        loggers = map(logging.getLogger, (None, "torch.onnx", "timm.models._builder"))
        return [
            (each.level, [*each.filters], [*each.handlers]) for each in loggers
        ], torch.get_rng_state().tolist()

    before = state()
    model = aaver.train(few, tmp_path, settings=TINY_FAST).model
    assert state() == before and model.exists()


UNGUARDED = f"""
import multiprocessing, sys, aaver, aaver.training.data, aaver.training.finishing
multiprocessing.set_start_method("spawn", force=True)
aaver.training.data.CACHE_BYTES = 0
aaver.training.finishing.export_model = lambda *given: given[-1].touch()
aaver.train(*sys.argv[1:], settings={TINY_FAST})
"""


def test_a_script_without_a_guard_trains_alike_under_spawning_and_a_launchers_fp16(
    few, tmp_path, no_export, monkeypatch
):
    aaver.train(few, tmp_path / "plain", settings=TINY_FAST)
    (tmp_path / "script.py").write_text(UNGUARDED)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    subprocess.run([sys.executable, tmp_path / "script.py", few, tmp_path / "other"], check=True)
    torch.testing.assert_close(
        *(load_file(tmp_path / run / "weights.safetensors") for run in ("plain", "other"))
    )


def test_on_macos_pytorch_and_faiss_are_kept_apart(monkeypatch):
    from aaver.retrieval.approximate import load_faiss

    load_faiss()
    monkeypatch.setattr(sys, "platform", "darwin")
    for attempt in (load_faiss, lambda: aaver.train):
        with pytest.raises(AaverError, match="cannot share a process"):
            attempt()
