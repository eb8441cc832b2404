import numpy as np
import pytest
from PIL import Image, ImageColor

import aaver
from aaver.inference import drawing


def test_matches_come_in_order_of_cosine(model, few, crops):
    (answer,) = aaver.search(few / "image_test", crops[3], model, top=100).answers
    cosines = model.embed(crops) @ model.embed(crops[3])[0]
    assert [match.path for match in answer.matches] == [crops[i] for i in np.argsort(-cosines)]
    assert [match.similarity for match in answer.matches] == pytest.approx(
        -np.sort(-cosines), abs=1e-5
    )


def test_reranked_matches_follow_rerank(model, drawn, crops):
    paths = sorted((drawn / "image_test").iterdir())
    found = aaver.search(
        drawn / "image_test", [Image.open(path) for path in crops[:2]], model, rerank=True
    )
    ranking = aaver.rerank(model.embed(crops[:2]), model.embed(paths), top=10)
    assert [
        [paths.index(m.path) for m in a.matches] for a in found.answers
    ] == ranking.indices.tolist()


def test_the_picture_marks_the_chosen_keypoints_where_they_are(model, few, tmp_path):
    query = Image.new("RGB", (104, 104), "grey")
    described = model.describe(query)
    described.keypoints[0] = (10, 10, 1)
    described.keypoints[0, 0] = (50, 80, 1)
    described.selected[0] = [0, 2, 3, 4, 6, 11, 12]  # the left front wheel, then right-hand parts
    drawing.save_picture(tmp_path / "p.png", [[drawing.Tile(query, "query", described, 0)]])
    tile = np.asarray(Image.open(tmp_path / "p.png"))[drawing.GAP : drawing.SIDE, drawing.GAP :]
    y, x = np.nonzero((tile == ImageColor.getrgb(drawing.SIDE_COLOURS["left"])).all(axis=2))
    assert (x.mean(), y.mean()) == pytest.approx((101, 161), abs=1.5)


def test_the_picture_takes_any_shape_of_image(model, few, tmp_path):
    queries = [Image.new("RGB", size) for size in ((1, 1), (2000, 1), (3, 900))]
    aaver.search(few / "image_test", queries, model, top=2, picture=tmp_path / "p.png")
    assert Image.open(tmp_path / "p.png").height > 3 * drawing.SIDE
