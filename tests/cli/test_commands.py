import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import aaver


def test_embed_keeps_the_good_images_and_names_the_bad(cli, paper_run, model, crops, tmp_path):
    for path in crops[:3]:
        shutil.copy(path, tmp_path)
    (tmp_path / crops[1].name).write_bytes(b"")
    status, _, errors = cli("embed", tmp_path, "--out", tmp_path / "v.npz", "--model", paper_run)
    assert (status, errors) == (1, f"Left out: {tmp_path / crops[1].name}: the file is empty\n")
    arrays = np.load(tmp_path / "v.npz")
    assert arrays["paths"].tolist() == [str(tmp_path / crops[i].name) for i in (0, 2)]
    np.testing.assert_allclose(arrays["embeddings"], model.embed([crops[0], crops[2]]), atol=1e-5)
    assert (arrays["keypoints"].shape, arrays["orientations"].shape) == ((2, 20, 3), (2, 8))


def test_evaluate_prints_what_python_returns_and_scores_embeds_file(cli, paper_run, few, tmp_path):
    scores = json.loads(
        cli("evaluate", few, "--model", paper_run, "--rerank", "--k1=4", "--json")[1]
    )
    assert scores == aaver.evaluate(few, paper_run, rerank=aaver.Reranking(k1=4))
    assert {"error", "precision3", "precision5", "orientation"} < scores["pose"].keys()
    assert (scores["queries"], scores["gallery"], scores["pose"]["images"]) == (6, 12, 12)
    cli("embed", few, "--out", tmp_path / "v.npz", "--model", paper_run)
    printed = cli("evaluate", few, "--vectors", tmp_path / "v.npz", "--rerank", "--k1=4")[1]
    assert f"{scores['mAP']:.1f} (95 % interval" in printed


def test_search_prints_json_or_a_table(cli, paper_run, few, crops):
    command = ["search", few / "image_test", crops[0], crops[7], "--top=2", "--model", paper_run]
    answers = json.loads(cli(*command, "--json")[1])
    assert [(a["query"], a["matches"][0]["path"]) for a in answers] == [
        (str(crops[i]),) * 2 for i in (0, 7)
    ]
    assert answers[1]["matches"][1]["path"] in cli(*command)[1]


def test_info_counts_each_split_and_describes_a_model(cli, few, paper_run):
    splits = json.loads(cli("info", few, "--json")[1])["splits"]
    assert splits["train"] == {
        "images": 24,
        "vehicles": 4,
        "cameras": 3,
        "tracks": 0,
        "keypoints": 24,
        "missing": 0,
    }
    assert "256 images of 32 vehicles" in cli("info", paper_run)[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("embed nowhere --out v.npz", 1, "nowhere: no such file or folder"),
        ("embed . --out v.npz", 1, "holds no images"),
        ("embed book.xlsx --out v.npz", 1, "save the sheet as CSV"),
        ("embed FEW --out v.txt", 2, "must end in .npz"),
        ("embed FEW --out book.xlsx/v.npz --model RUN", 1, "book.xlsx"),
        ("search FEW FEW --picture p.exe --model RUN", 2, "must end in .png"),
        ("evaluate FEW --model gone.onnx", 1, "gone.onnx: no such file"),
        ("evaluate FEW --vectors book.xlsx", 1, "not an .npz file"),
        ("evaluate FEW --vectors v.npz --protocol x", 2, "no protocol is named 'x'"),
        ("evaluate FEW --k1 5", 2, "need --rerank"),
        ("train FEW --out run --recipe papr", 2, "paper-small"),
        ("train FEW --out run --recipe book.xlsx", 1, "book.xlsx: .*line 1"),
        ("train FEW --out run --set seed", 2, "KEY=VALUE"),
        ("train FEW --out run --minutes 0", 2, "positive"),
    ],
)
def test_a_mistake_gets_one_line(
    cli, few, paper_run, tmp_path, monkeypatch, arguments, status, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.xlsx").write_text("not what it seems")
    result = cli(*({"FEW": few, "RUN": paper_run}.get(word, word) for word in arguments.split()))
    assert result[:2] == (status, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", result[2])


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "accelerate", "safetensors"]))
from aaver.cli import main
main(sys.argv[1:])
"""


def test_only_training_needs_pytorch(paper_run, few, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_THE_EXTRA, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("demo", "--model", paper_run).returncode == 0  # it searches, draws and evaluates
    assert run("embed", few, "--out=v.npz", "--model", paper_run).returncode == 0
    assert {"search.png", "report.html"} < {
        path.name for path in (tmp_path / "aaver-demo").iterdir()
    }
    assert "needs the 'train' extra" in run("train", few, "--out=run").stderr


def test_onnx_runtimes_telemetry_does_not_start(crops, tmp_path):
    """When it does, it keeps an identifier and a queue of events in the home folder."""
    command = [sys.executable, "-m", "aaver", "compare", *crops[:2]]
    subprocess.run(command, env={"HOME": tmp_path}, check=True)
    assert not list(tmp_path.iterdir())
