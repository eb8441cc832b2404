"""The models that are put together from SigLIP, which these tests download once."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

import aaver
from aaver import AaverError
from aaver.images import read_crop
from aaver.inference import published
from aaver.inference.words import text_tower
from aaver.pose import PAPER_GRID


@pytest.fixture(scope="module")
def strong():
    return aaver.Embedder("strong")


@pytest.fixture(scope="module")
def open_model():
    return aaver.Embedder("open")


def loaded(kind, config, weights):
    model = kind(config).eval()
    prefix = next(iter(model.state_dict())).partition("embeddings")[0]
    model.load_state_dict({prefix + name: torch.tensor(array) for name, array in weights.items()})
    return model


@torch.no_grad()
def test_both_towers_agree_with_transformers(open_model, crops):
    vision = loaded(
        transformers.SiglipVisionModel,
        transformers.SiglipVisionConfig(),
        published.vision_weights(),
    )
    pixels = torch.tensor(np.stack([read_crop(crop, (224, 224)).pixels for crop in crops[::4]]))
    expected = vision(pixels.permute(0, 3, 1, 2) / 127.5 - 1).pooler_output
    assert (
        torch.cosine_similarity(expected, torch.tensor(open_model.describe(crops[::4]).words)).min()
        > 0.99
    )
    text = loaded(
        transformers.SiglipTextModel, transformers.SiglipTextConfig(), published.text_weights()
    )
    ids = [890, 3980, 275, 262, 266, 10644] + [1] * 58
    expected = torch.nn.functional.normalize(text(torch.tensor([ids])).pooler_output)[0]
    np.testing.assert_allclose(text_tower().embed("White van, with a ladder"), expected, atol=1e-4)


def test_open_has_seen_nothing_and_strong_says_what_it_has(open_model, strong):
    card = open_model.card
    assert card.licences[0].endswith("Apache-2.0") and not (card.trained_on or card.training_files)
    assert "research" not in " ".join(card.licences) and "keypoints" not in open_model.file.outputs
    assert "research use only" in " ".join(strong.card.licences)
    assert strong.card.training_files >= aaver.Embedder().card.training_files


def test_strong_has_the_bundled_models_pose_and_one_vector_for_a_picture(strong, bundled, crops):
    ours, theirs = strong.describe(crops), bundled.describe(crops)
    moved = (ours.keypoints - theirs.keypoints)[..., :2] / ours.sizes[:, None] * PAPER_GRID
    assert np.median(np.linalg.norm(moved[theirs.keypoints[..., 2] > 0.5], axis=1)) < 0.3
    np.testing.assert_allclose(strong.embed(crops[2]), ours.embedding[2:3], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(ours.embedding, axis=1), 1, atol=1e-4)


def test_they_are_put_together_without_pytorch_and_always_alike(strong, tmp_path):
    (tmp_path / "downloads").symlink_to(published.VISION.path.parent)
    script = (
        "import os, sys, aaver; sys.modules['torch'] = None;"
        "os.environ['AAVER_CACHE'] = sys.argv[1];"
        "print(aaver.Embedder('strong').file.digest)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip()
        == strong.file.digest
    )


def test_a_users_own_run_of_that_name_comes_first(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "strong").mkdir()
    shutil.copy(small.file.path, tmp_path / "strong")
    assert aaver.Embedder("strong").file.digest == small.file.digest


@pytest.mark.parametrize("name", ["strong", "open"])
def test_words_and_filters_find_real_vehicles(cli, location, real_data, name):
    folder = real_data / "two-cameras/cam1"
    pictures = [*sorted(folder.glob("bus*"))[:4], *sorted(folder.glob("car*"))[:12]]
    cli("add", location, *pictures, "--model", name)

    def search(*options):
        (answer,) = json.loads(cli("search", location, *options, "--json")[1])
        return answer

    by_words, listed, by_picture = (
        search("--text=a bus", "--top=4"),
        search("--type=car"),
        search(pictures[0]),
    )
    assert sorted(match["id"] for match in by_words["matches"]) == [1, 2, 3, 4]
    assert by_words.keys() == listed.keys() == by_picture.keys()
    assert (
        by_words["matches"][0].keys()
        == listed["matches"][0].keys()
        == by_picture["matches"][0].keys()
    )
    assert (by_words["seen_before"], by_words["matches"][0]["probability"]) == (None, None)
    assert len(listed["matches"]) > 6 and all(match["id"] > 4 for match in listed["matches"])
    assert all(match["id"] > 4 for match in search("--text=a bus", "--type=car")["matches"])


@pytest.mark.parametrize(
    ("text", "message"), [("?!", "no word"), ("van " * 70, "limit of 64 tokens")]
)
def test_a_text_of_no_or_too_many_words_is_refused(text, message):
    with pytest.raises(AaverError, match=message):
        text_tower().embed(text)


def test_open_is_fine_tuned_without_keypoints_and_keeps_its_terms_and_its_words(
    drawn, open_model, tmp_path
):
    site = shutil.copytree(drawn, tmp_path / "site")
    for path in site.glob("image_*/*_c00[1357]_*"):  # these cameras swap red and blue
        Image.fromarray(np.asarray(Image.open(path))[..., ::-1]).save(path, quality=90)
    records = aaver.read_dataset(site).split("train")[:128]
    (tmp_path / "own.csv").write_text(
        "path,vehicle\n" + "".join(f"{r.path},{r.vehicle}\n" for r in records)
    )
    brief = {"stages.tune.epochs": 2, "stages.tune.batch": 32}
    run = aaver.train(
        tmp_path / "own.csv", tmp_path / "run", start_from="open", settings=brief
    ).model
    tuned = aaver.Embedder(run)
    assert aaver.evaluate(site, tuned)["mAP"] > aaver.evaluate(site, open_model)["mAP"] + 5
    assert tuned.card.licences == open_model.card.licences and len(tuned.card.training_files) == 128
    assert all(
        t.any()
        for name, t in load_file(run.with_name("weights.safetensors")).items()
        if "up." in name
    )
    before, after = (
        model.describe([r.path for r in records[:16]]) for model in (open_model, tuned)
    )
    assert (before.words * after.words).sum(axis=1).min() > 0.95
    assert (before.colour.argmax(axis=1) == after.colour.argmax(axis=1)).mean() > 0.7
    assert not list(run.parent.glob("scratch-*"))
