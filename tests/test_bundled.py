"""The model inside the package."""

import shutil

import numpy as np
from PIL import Image

import aaver
from aaver.images import read_crop
from aaver.inference.shipped import BUNDLED
from aaver.pose import MIRRORED_KEYPOINTS
from aaver.training.weights import Origin


def test_it_is_small_and_states_its_terms():
    card = aaver.Embedder().card
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 40e6
    assert "research use only" in " ".join(card.licences)
    assert card.training_files == Origin.open("bundled").card.training_files
    assert card.agreement["unquantised"]["mean_cosine"] > 0.95


def test_an_image_alone_and_in_a_batch_give_one_vector(crops):
    model = aaver.Embedder()
    np.testing.assert_allclose(model.embed(crops[2]), model.embed(crops)[2:3], atol=1e-4)


def test_a_mirror_image_has_nearly_the_same_vector_and_the_mirrored_pose(crops):
    pixels = read_crop(crops[0], (192, 192)).pixels
    both = aaver.Embedder().describe([pixels, pixels[:, ::-1]])
    keypoints = both.keypoints[1, MIRRORED_KEYPOINTS] * (-1, 1, 1) + (191, 0, 0)
    visible = both.keypoints[0, :, 2] > 0.9
    np.testing.assert_allclose(keypoints[visible, :2], both.keypoints[0, visible, :2], atol=6)
    assert both.embedding[0] @ both.embedding[1] > 0.9


def test_it_reads_the_pose_of_drawn_vehicles_that_it_has_not_seen(drawn, bundled):
    assert aaver.evaluate(drawn, bundled)["pose"]["orientation"] > 90


def test_it_tells_a_crop_from_what_is_not_one_vehicle(bundled, real_data):
    crops = sorted((real_data / "two-cameras/cam1").glob("*.jpg"))[::4]
    assert np.mean([each.is_vehicle for each in bundled.describe(crops).each()]) > 0.95
    street = Image.new("RGB", (1280, 720), "#777")
    for place, crop in enumerate(crops[:4]):
        street.paste(Image.open(crop).resize((180, 150)), (60 + 300 * place, 100 + 90 * place))
    noise = np.random.default_rng(0).integers(256, size=(99, 99, 3), dtype=np.uint8)
    others = [street, noise, Image.new("RGB", (99, 99), "white")]
    assert not any(each.is_vehicle for each in bundled.describe(others).each())


def test_it_finds_real_vehicles_at_a_site_that_it_has_not_seen(real_data):
    assert aaver.evaluate(real_data / "two-cameras/labels.csv")["mAP"] > 85


def test_fine_tuning_without_keypoints_fits_the_site_and_keeps_the_pose(drawn, tmp_path):
    site = shutil.copytree(drawn, tmp_path / "site")
    for path in site.glob("image_*/*_c00[1357]_*"):  # these cameras swap red and blue
        Image.fromarray(np.asarray(Image.open(path))[..., ::-1]).save(path, quality=90)
    rows = (f"{r.path},{r.vehicle}\n" for r in aaver.read_dataset(site).split("train")[:128])
    (tmp_path / "own.csv").write_text("path,vehicle\n" + "".join(rows))
    brief = {"stages.joint.epochs": 5}
    trained = aaver.train(
        tmp_path / "own.csv", tmp_path / "run", start_from="bundled", settings=brief
    )
    before, after = aaver.evaluate(site), aaver.evaluate(site, trained.model)
    assert after["mAP"] > before["mAP"] + 5
    assert after["pose"]["error"] < before["pose"]["error"] + 0.2
    assert set(aaver.Embedder(trained.model).card.licences) == set(aaver.Embedder().card.licences)
