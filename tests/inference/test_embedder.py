import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import aaver
from aaver import AaverError
from aaver.inference.card import Card
from aaver.inference.vector_file import read_vectors


def test_a_path_a_picture_and_an_array_give_one_vector_alone_or_in_a_batch(model, crops):
    picture = Image.open(crops[5])
    batch = model.embed(iter(crops))
    np.testing.assert_allclose(np.linalg.norm(batch, axis=1), 1, atol=1e-5)
    for source in (crops[5], str(crops[5]), picture, np.asarray(picture)):
        np.testing.assert_allclose(model.embed(source), batch[5:6], atol=1e-5)


def test_rows_stay_with_their_files_when_some_are_bad(model, crops, tmp_path):
    sources = [*[tmp_path / "gone.jpg"] * 5, crops[0], tmp_path, crops[1]]
    described = model.describe(sources, skip_bad=True)
    assert (described.rows.tolist(), len(described.failed)) == ([5, 7], 6)
    np.testing.assert_allclose(described.embedding, model.embed(crops[:2]), atol=1e-5)
    with pytest.raises(AaverError, match=r"gone\.jpg: No such file"):
        model.embed(sources)


def test_no_images_give_no_rows(model):
    assert model.embed([]).shape == (0, 64)


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in ("model.onnx", "weights.safetensors"):
        (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(AaverError, match="cannot be loaded as ONNX"):
        aaver.Embedder(tmp_path)
    with pytest.raises(AaverError, match="not a readable safetensors file"):
        aaver.train(tmp_path, tmp_path / "run", start_from=tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({}, "aaver model import"),
        ({"aaver": json.dumps({"format": 99})}, "format 99 is newer"),
        ({"aaver": "{"}, "damaged"),
        (Card("other", 32, 32).to_metadata(), "does not take images"),
    ],
)
def test_a_file_that_does_not_describe_itself_is_refused(paper_run, tmp_path, metadata, message):
    graph = onnx.load(paper_run / "model.onnx")
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(AaverError, match=message):
        aaver.Embedder(tmp_path / "m.onnx")


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="has CUDA"
)
def test_cuda_says_why_it_cannot_run(paper_run):
    with pytest.raises(AaverError, match="onnxruntime-gpu"):
        aaver.Embedder(paper_run, device="cuda")


def vectors_for(tmp_path, stored, wanted):
    np.savez(tmp_path / "v.npz", paths=stored, embeddings=np.arange(len(stored))[:, None])
    return read_vectors(tmp_path / "v.npz", [Path(name) for name in wanted]).ravel().tolist()


def test_vectors_are_matched_to_images_across_machines(tmp_path):
    wanted = ["/here/b/1.jpg", "/here/a/1.jpg"]
    assert vectors_for(tmp_path, ["D:\\set\\a\\1.jpg", "D:\\set\\b\\1.jpg"], wanted) == [1, 0]
    assert vectors_for(tmp_path, ["1.jpg", "2.jpg"], ["/a/2.jpg", "/b/1.jpg"]) == [1, 0]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (["a/1.jpg", "c/1.jpg"], "no vector for 1 images"),
        (["a/1.jpg", "a/2.jpg"], "could be several images"),
        (["1.jpg", "1.jpg"], "could be several images"),
        (np.array(["a/1.jpg", "b/1.jpg"], dtype=object), "'paths' as text"),
    ],
)
def test_a_vector_is_never_given_to_the_wrong_image(tmp_path, stored, message):
    with pytest.raises(AaverError, match=message):
        vectors_for(tmp_path, stored, ["/here/a/1.jpg", "/here/b/1.jpg"])
