import copy

import pytest
import timm
import torch
from accelerate import Accelerator

from aaver import AaverError
from aaver.datasets import read_datasets
from aaver.networks import coarse
from aaver.training.build import build_network
from aaver.training.data import TrainingData
from aaver.training.loop import Loop
from aaver.training.recipe import load_recipe
from tiny import TINY_FAST

TRAINED = {
    "coarse": {"coarse"},
    "refine": {"refine"},
    "global": {"global_path"},
    "fusion": {"local_path", "fusion"},
}


@pytest.fixture(scope="module")
def paper():
    recipe = load_recipe("paper", {f"stages.{name}.batch": 2 for name in TRAINED})
    return recipe, build_network(recipe.network, download=False)


def test_the_paper_recipe_has_the_papers_schedule():
    recipe = load_recipe("paper")
    assert [(recipe.stages[n].epochs, recipe.stages[n].batch) for n in TRAINED] == [
        (40, 150), (40, 150), (20, 150), (20, 150)
    ]  # fmt: skip
    assert (recipe.losses.orientation, recipe.network.sigma) == (10, 2)


@torch.no_grad()
def test_the_paper_recipe_has_the_papers_shapes(paper):
    network = paper[1].eval()
    images = torch.randn(1, 3, 224, 224)
    logits = network.coarse(images)
    stacks, orientation = network.refine(images, coarse.coarse_maps(logits))
    _, gaussians = network.selection(torch.rand(1, 20, 3), orientation)
    res2, feature, _ = network.global_path(images)
    tensors = [
        logits,
        *stacks,
        orientation,
        gaussians,
        res2,
        feature,
        network.local_path(res2, gaussians),
    ]
    assert [tuple(tensor.shape[1:]) for tensor in tensors] == [
        (21, 56, 56), (20, 56, 56), (20, 56, 56), (8,), (7, 56, 56), (256, 56, 56), (2048,), (2048,)
    ]  # fmt: skip


@pytest.mark.parametrize("stage", TRAINED)
def test_a_step_of_each_paper_stage_changes_its_own_parts_only(paper, few, stage):
    recipe, network = paper
    before = copy.deepcopy(network.state_dict())
    loop = Loop(
        stage, network, recipe, TrainingData(read_datasets(few), 224), Accelerator(cpu=True)
    )
    ((_, losses),) = loop.run(range(1))
    changed = {
        k.split(".")[0] for k, v in network.state_dict().items() if not torch.equal(v, before[k])
    }
    assert changed == TRAINED[stage]
    assert min(losses.values()) > 0


@torch.no_grad()
def test_stage_1_computes_vgg_16s_features_with_its_weights(paper, monkeypatch):
    vgg = timm.create_model("vgg16", features_only=False)
    monkeypatch.setattr(coarse, "load_backbone", lambda *_: vgg)  # in place of 500 MB of download
    network, images = paper[1].coarse, torch.randn(1, 3, 32, 32)
    network.load_vgg("vgg16")
    torch.testing.assert_close(
        torch.nn.Sequential(*network.blocks)(images), vgg.features[:-1](images)
    )
    with pytest.raises(AaverError, match="do not fit"):
        coarse.CoarseNet([8] * 5, batch_norm=False).load_vgg("vgg16")


@pytest.mark.parametrize(
    ("name", "settings"),
    [("accurate", {}), ("fast", {}), ("paper-small", {"network.backbone": "resnet101"})],
)
@torch.no_grad()
def test_other_recipes_and_backbones_give_unit_vectors(name, settings):
    config = load_recipe(name, settings).network
    outputs = build_network(config, download=False).eval()(
        torch.rand(1, config.size, config.size, 3)
    )
    assert outputs["embedding"].norm().item() == pytest.approx(1)
    assert outputs["keypoints"].shape == (1, 20, 3)


def test_chunks_add_up_to_the_whole_batchs_gradient(few):
    def gradient(chunk):
        recipe = load_recipe(
            "fast",
            {
                **TINY_FAST,
                "stages.joint.chunk": chunk,
                "losses.contrastive": 0,
                "losses.position": 0,
                "augment.decoys": 0,
            },
        )
        torch.manual_seed(0)
        data = TrainingData(read_datasets(few), 64)
        loop = Loop("joint", build_network(recipe.network), recipe, data, Accelerator(cpu=True))
        loop.objective.eval()  # batch norm is the one thing that sees the chunk
        loop._backward(loop.objective, data[list(range(11))])
        return loop.objective.network.trunk.conv1[0].weight.grad

    torch.testing.assert_close(gradient(4), gradient(16), atol=1e-4, rtol=1e-3)


def test_the_trunk_is_frozen_up_to_the_given_stride(few):
    recipe = load_recipe("fast", {**TINY_FAST, "network.frozen_stride": 4})
    network = build_network(recipe.network)
    before = copy.deepcopy(network.trunk.state_dict())
    data = TrainingData(read_datasets(few), 64)
    list(Loop("joint", network, recipe, data, Accelerator(cpu=True)).run(range(1)))
    after = network.trunk.state_dict()
    changed = {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"layer2", "layer3", "layer4"}


def test_a_step_runs_in_bf16(few):
    recipe = load_recipe("fast", {**TINY_FAST, "precision": "bf16"})
    data = TrainingData(read_datasets(few), 64)
    loop = Loop("joint", build_network(recipe.network), recipe, data, Accelerator(cpu=True))
    kinds = []
    loop.objective.network.trunk.register_forward_hook(
        lambda _, __, maps: kinds.append(maps[0].dtype)
    )
    assert len(list(loop.run(range(1)))) == 1
    assert kinds == [torch.bfloat16]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sead": 1}, "unknown key 'sead'; the nearest is 'seed'"),
        ({"network.bakbone": "x"}, "network: unknown key 'bakbone'; the nearest is 'backbone'"),
        ({"stages.globl.epochs": 1}, "stages: unknown key 'globl'; the nearest is 'global'"),
        ({"stages.global.learningrate": 1}, "stages.global: .* nearest is 'learning_rate'"),
        ({"network.size": 100}, "network.size: .*multiple of 32"),
        ({"network.kind": "slow"}, "network.kind must be"),
    ],
)
def test_a_wrong_key_or_value_is_named(settings, message):
    with pytest.raises(AaverError, match=message):
        load_recipe("paper", settings)


@pytest.mark.parametrize(
    "backbone", ["resnet18.no_such_weights", "no_such_network", "vit_tiny_patch16_224"]
)
def test_a_backbone_that_cannot_be_had_or_used_is_an_error(backbone):
    config = load_recipe("fast", {"network.backbone": backbone}).network
    with pytest.raises(AaverError, match=backbone):
        build_network(config, download="no_such" in backbone)
