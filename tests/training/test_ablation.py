import json

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import aaver
from aaver.training import ablation
from aaver.training.build import build_network
from aaver.training.recipe import load_recipe
from aaver.training.weights import Origin
from tiny import TINY_PAPER, as_options

BRIEF = TINY_PAPER | {f"stages.{stage}.epochs": 1 for stage in load_recipe("paper").STAGES}


@pytest.fixture
def compcars(crops, tmp_path):
    for number, crop in enumerate(crops):
        name = f"1/{number % 3}/2012/{number}"
        for part in ("image", "label"):
            (tmp_path / "cars" / part / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(crop).rotate(2).save(tmp_path / f"cars/image/{name}.jpg")
        (tmp_path / f"cars/label/{name}.txt").write_text("1\n1\n1 1 150 90\n")
    return tmp_path / "cars"


@pytest.mark.parametrize("backbone", ["resnet18", "resnet26"])  # without and with bottlenecks
@pytest.mark.parametrize("variant", ablation.VARIANTS)
def test_each_variant_but_the_baseline_responds_to_the_keypoints(variant, backbone):
    settings = {f"network.{key}": value for key, value in ablation.VARIANTS[variant][0].items()}
    recipe = load_recipe("paper-small", TINY_PAPER | settings | {"network.backbone": backbone})
    torch.manual_seed(0)
    network, pixels = build_network(recipe.network).eval(), 255 * torch.rand(2, 64, 64, 3)
    with torch.no_grad():
        before = network(pixels)["embedding"]
        for parameter in network.refine.heads.parameters():
            parameter.normal_()
        moved = (network(pixels)["embedding"] - before).norm()
    assert (moved > 1e-4) == (variant != "global")


def test_compcars_is_a_first_stage_that_starts_both_resnets(few, compcars, tmp_path, no_export):
    settings = BRIEF | {"stages.global.epochs": 0, "stages.fusion.epochs": 0}
    trained = aaver.train([few, compcars], tmp_path / "run", "paper-small", settings=settings)
    assert trained.steps == {"pretrain": 1, "coarse": 2, "refine": 2}
    origin = Origin.open(tmp_path / "run")
    ours, theirs = (
        origin.tensors[f"{p}_path.stages.res5.0.conv1.weight"] for p in ("global", "local")
    )
    assert torch.equal(ours, theirs)
    assert origin.card.compcars


def test_one_command_trains_shares_scores_and_goes_on(few, compcars, tmp_path, cli, monkeypatch):
    # Fewer variants than the paper's, since each export takes longer than its training.
    variants = {name: ablation.VARIANTS[name] for name in ("global", "res2", "single")}
    monkeypatch.setattr(ablation, "VARIANTS", variants)
    monkeypatch.setattr(ablation, "TABLES", {"Table": {name: name for name in variants}})
    out = tmp_path / "out"
    command = ["ablate", few, compcars, "--out", out, "--recipe=paper-small", "--seeds=1"]
    result = json.loads(cli(*command, *as_options(BRIEF), "--json")[1])

    runs = {name: out / "seed-0" / name for name in variants}
    stages = [list(json.loads((run / "plan.json").read_text())["steps"]) for run in runs.values()]
    assert stages == [["global"], ["fusion"], ["fusion"]]
    weights = {name: load_file(run / "weights.safetensors") for name, run in runs.items()}
    for part, same in (
        ("refine.stem.0", [True, True]),
        ("global_path.stages.res2.0.conv1", [True, False]),
    ):
        first, *others = (each[f"{part}.weight"] for each in weights.values())
        assert [torch.equal(first, other) for other in others] == same

    alone, both = (aaver.evaluate(few, runs[name]) for name in ("global", "res2"))
    row = result["tables"]["Table"][0]
    assert row["mAP"] == alone["mAP"] == pytest.approx(both["global"]["mAP"])
    assert row["difference"] == pytest.approx(alone["mAP"] - both["mAP"])
    assert result["compcars"] and both["compcars"]

    (runs["single"] / "scores-image-to-image.json").unlink()
    status, printed, progress = cli(*command, *as_options(BRIEF))
    assert (status, "steps to go" in progress) == (0, False)
    assert f"{row['mAP']:.1f} (" in printed and "61.18" in printed
    assert json.loads((out / "tables.json").read_text()) == result


def test_a_run_does_not_go_on_with_other_parts_or_start_another(few, tmp_path, no_export):
    def widen(network):
        network.selection.sigma *= 2

    aaver.train(few, tmp_path / "a", "paper-small", settings=BRIEF, changes=aaver.Changes(widen))
    with pytest.raises(aaver.AaverError, match=r"changes was \['widen'\], is now None"):
        aaver.train(few, tmp_path / "a")
    with pytest.raises(aaver.AaverError, match=r"no recipe describes \(widen\)"):
        aaver.train(few, tmp_path / "b", start_from=tmp_path / "a")
