import json

import numpy as np

import aaver
from vectors import put, strangers, unit


def seen(vehicles, seed):
    """The light moves every picture along the same few directions."""
    light = np.random.default_rng(seed + 7).standard_normal((len(vehicles), 3))
    noise = 0.45 * light @ strangers(3, seed=99) + 0.5 * strangers(len(vehicles), seed=50 + seed)
    return unit(vehicles + noise)


def test_adapting_damps_what_the_site_varies_and_gives_that_model(
    gallery, location, cli, crops, small, tmp_path
):
    vehicles = strangers(150)
    for place, camera in enumerate("abc"):
        put(gallery, seen(vehicles, place), camera, 10 * np.arange(150) + 60 * place)
    gallery.add(crops[0], "d")
    gallery.link()
    result = json.loads(cli("adapt", location, "--out", tmp_path / "site.onnx", "--json")[1])
    assert result["kept"] and result["after"] > result["before"] + 2
    adapted = aaver.Embedder(tmp_path / "site.onnx")
    assert adapted.file.digest == gallery.model.file.digest != small.file.digest
    assert adapted.card.licences == small.card.licences
    stored = gallery.describe(451)[1].vector
    np.testing.assert_allclose(stored, adapted.embed(crops[0])[0], atol=1e-4)
    assert gallery.journeys().summary["matched_trips"] >= 145
    assert gallery.adapt().vehicles >= 145  # and once more, on the longer graph
    assert gallery.search(crops[0])[0].id == 451


def test_with_too_few_links_the_model_stays_and_is_still_written(gallery, crops, small, tmp_path):
    gallery.add(crops, "north")
    result = gallery.adapt(tmp_path / "site.onnx")
    assert (result.before, result.kept) == (None, False)
    assert (tmp_path / "site.onnx").read_bytes() == small.file.content
