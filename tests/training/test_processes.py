"""Training in two processes, as on two GPUs."""

import json
import subprocess
import sys

import torch
from safetensors.torch import load_file

import aaver
from tiny import TINY_FAST, as_options

# Notes the rows that each process takes, and kills both during a save if asked to.
WATCHED = """
import json, os, signal, sys
from aaver.cli import main
from aaver.training import sampler, trainer
trainer.CHECKPOINT_SECONDS = 0
batches, saves, sync = sampler.Sampler.batches, int(sys.argv[1]), os.fsync
def noted(self, steps, process=0):
    with open(f"rows-{process}.json", "w") as file:
        json.dump(list(batches(self, steps, process)), file)
    return batches(self, steps, process)
def fsync(file):
    global saves
    saves -= 1
    if not saves:
        os.kill(os.getpid(), signal.SIGKILL)
    sync(file)
sampler.Sampler.batches, os.fsync = noted, fsync
if saves:
    trainer.export_model = lambda *given: given[-1].touch()
main(sys.argv[2:])
"""


def launch(folder, data, run, saves=0, **settings):
    (folder / "watched.py").write_text(WATCHED)
    settings = TINY_FAST | {"stages.joint.batch": 16, "stages.joint.chunk": 4} | settings
    torchrun = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    train = ["watched.py", str(saves), "train", data, "--out", run, *as_options(settings)]
    command = [sys.executable, "-m", *torchrun, *train]
    return subprocess.run(command, cwd=folder, timeout=600, capture_output=True, text=True)


def test_two_processes_share_each_batch_and_go_on_after_a_kill(few, tmp_path):
    assert launch(tmp_path, few, "whole").returncode == 0
    ours, theirs = (json.loads((tmp_path / f"rows-{n}.json").read_text()) for n in (0, 1))
    assert len(ours) == 4  # the second batch of each epoch is filled up
    assert all(len({*one, *other}) == 16 for one, other in zip(ours, theirs, strict=True))
    assert {row for batch in ours[:2] + theirs[:2] for row in batch} == set(range(24))
    log = (tmp_path / "whole/log.csv").read_text()
    assert [row.split(",")[1] for row in log.splitlines() if ",global," in row] == list("1234")
    assert len(aaver.Embedder(tmp_path / "whole").card.training_files) == 24

    assert launch(tmp_path, few, "broken", saves=5).returncode != 0
    assert "2 steps to go" in launch(tmp_path, few, "broken", saves=-1).stderr
    weights = [load_file(tmp_path / run / "weights.safetensors") for run in ("whole", "broken")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_nan_stops_both_processes(few, tmp_path):
    stopped = launch(tmp_path, few, "run", **{"stages.joint.learning_rate": 1e20})
    assert stopped.returncode != 0
    assert "the loss is not a number at step" in stopped.stderr
