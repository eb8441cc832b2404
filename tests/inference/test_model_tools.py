import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import aaver
from aaver.images import read_crop

MIXER = np.random.default_rng(0).normal(size=(5, 3, 1, 1)).astype(np.float32)


def foreign(path, shape, opset=9):
    """A network as old exporters wrote them: it mixes the channels and averages each."""
    nodes = [
        helper.make_node("Conv", ["images", "mean"], ["mixed"], kernel_shape=[1, 1]),
        helper.make_node("GlobalAveragePool", ["mixed"], ["embedding"]),
    ]
    value = helper.make_tensor_value_info
    inputs = [
        value("images", TensorProto.FLOAT, shape),
        value("mean", TensorProto.FLOAT, MIXER.shape),
    ]
    output = value("embedding", TensorProto.FLOAT, [shape[0], 5, 1, 1])
    graph = helper.make_graph(
        nodes, "net", inputs, [output], [numpy_helper.from_array(MIXER, "mean")]
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]), path
    )
    return path


@pytest.mark.parametrize("shape", [[1, 3, 16, 24], [3, 3, 16, 24], ["n", 3, "h", "w"]])
def test_an_imported_network_gets_the_input_that_was_stated(cli, crops, tmp_path, shape):
    stated = ["--size=24x16", "--channels=bgr", "--mean=10,20,30", "--std=2,4,8"]
    assert (
        cli(
            "model",
            "import",
            foreign(tmp_path / "f.onnx", shape),
            "--out",
            tmp_path / "m.onnx",
            *stated,
        )[0]
        == 0
    )
    colours = np.array([read_crop(path, (24, 16)).pixels.mean(axis=(0, 1)) for path in crops[:5]])
    expected = (colours[:, ::-1] - (10, 20, 30)) / (2, 4, 8) @ MIXER[..., 0, 0].T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(
        aaver.Embedder(tmp_path / "m.onnx").embed(crops[:5]), expected, atol=1e-4
    )


def test_every_command_works_with_an_imported_network(cli, few, crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = foreign(tmp_path / "f.onnx", [1, 3, 16, 16], opset=17)
    aaver.import_model(
        source, "m.onnx", channels="rgb", mean=[128] * 3, std=[64] * 3, licence="MIT"
    )
    assert cli("model", "export", "m.onnx", "--int8", "--images", few)[0] == 0
    assert cli("embed", few, "--out=v.npz", "--model=m-int8.onnx")[0] == 0
    assert cli("search", few, crops[0], "--picture=p.png", "--model=m.onnx")[0] == 0
    assert "pose" not in json.loads(
        cli("evaluate", few, "--model=m.onnx", "--json", "--report=r.html")[1]
    )
    assert sorted(np.load("v.npz")) == ["embeddings", "paths"]
    assert "MIT" in cli("info", "m-int8.onnx")[1]


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        (["n", 3, "h", "w"], {}, "give the input's size"),
        ([1, 3, 16, 24], {"size": (16, 24)}, "fixed at 24x16"),
        ([1, 16, 16, 3], {}, "one input of"),
        ([1, 3, 8, 8], {"mean": [0.485] * 3, "std": [0.229] * 3}, "multiply these by 255"),
        ([1, 3, 8, 8], {"output": "logits"}, "one of embedding"),
    ],
)
def test_a_wrong_statement_is_refused(tmp_path, shape, options, message):
    stated = {"channels": "rgb", "mean": [0] * 3, "std": [1] * 3} | options
    with pytest.raises(aaver.AaverError, match=message):
        aaver.import_model(foreign(tmp_path / "f.onnx", shape), tmp_path / "m.onnx", **stated)
    assert not (tmp_path / "m.onnx").exists()


def test_int8_agrees_keeps_the_card_and_cannot_saturate(model, drawn, crops, tmp_path):
    images = sorted((drawn / "image_train").iterdir())[::4]
    exported = aaver.export_int8(model.file.path, images, tmp_path / "q.onnx")
    small = aaver.Embedder(exported.model)
    cosine = (small.embed(crops) * model.embed(crops)).sum(axis=1).mean()
    assert cosine > 0.97
    assert small.card.agreement["unquantised"]["mean_cosine"] == pytest.approx(cosine, abs=0.02)
    assert small.card.training_files == model.card.training_files

    tensors = [numpy_helper.to_array(t) for t in onnx.load(exported.model).graph.initializer]
    kernels = [tensor for tensor in tensors if tensor.ndim == 4 and tensor.dtype == np.int8]
    assert sum(kernel.size for kernel in kernels) > 0.9 * sum(
        t.size for t in tensors if t.ndim == 4
    )
    assert 2 * 255 * max(int(np.abs(kernel).max()) for kernel in kernels) < 2**15

    with pytest.raises(aaver.AaverError, match="quantised already"):
        aaver.export_int8(exported.model, images)
    with pytest.raises(aaver.AaverError, match="at least 16 readable images"):
        aaver.export_int8(model.file.path, images[:3], tmp_path / "few.onnx")
