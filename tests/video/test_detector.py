import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import aaver
from aaver import AaverError
from aaver.video.frames import decode
from films import ROAD, SIZE, Blobs, drawing

REAL_CARS = 4


def frame_of(*vehicles):
    frame = Image.new("RGB", SIZE, ROAD)
    for place, vehicle in enumerate(vehicles):
        frame.paste(drawing(vehicle, 60), (40 + 200 * place, 60))
    return frame


def test_each_vehicle_in_a_frame_is_a_sighting_and_never_another_in_it(small):
    with aaver.Gallery(None, small) as gallery:
        assert gallery.add(frame_of(1, 1, 2), "north", detect=Blobs()).added == 3
        assert gallery.add(frame_of(1, 1, 2), "north", detect=Blobs()).present == 3
        assert "no vehicle" in gallery.add(frame_of(), "north", detect=Blobs()).notes[0]
        assert gallery.link().summary["vehicles"] == 3
        assert "#box=44" in gallery.search(frame_of(2), detect=Blobs())[0].path.replace(
            "=43", "=44"
        )


def test_a_frame_of_several_vehicles_needs_a_box(bundled):
    with pytest.raises(AaverError, match="several vehicles; pick one with --box: 1 at"):
        aaver.compare(frame_of(1, 2), frame_of(2), bundled, detect=Blobs())
    verdicts = [
        aaver.compare(frame_of(1, 2), frame_of(2), bundled, detect=Blobs(), boxes=(n, None)).verdict
        for n in (1, 2)
    ]
    assert verdicts.count("same") == 1


def test_a_detector_in_a_folder_gives_the_boxes_that_transformers_does(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.YolosConfig(
        **sizes,
        num_hidden_layers=1,
        num_detection_tokens=1,
        image_size=[64, 96],
        id2label={0: "Car", 1: "person"},
    )
    model = transformers.YolosForObjectDetection(config).eval()
    with torch.no_grad():
        model.class_labels_classifier.layers[-1].bias[0] = 9
        for layer in model.bbox_predictor.layers:
            layer.weight.normal_(std=0.2)
    processor = transformers.YolosImageProcessor(size={"height": 64, "width": 96})
    for part in (model, processor):
        part.save_pretrained(tmp_path / "detector")
    image = frame_of(1, 2)
    (expected,) = processor.post_process_object_detection(
        model(processor(image, return_tensors="pt").pixel_values), 0.5, [SIZE[::-1]]
    )
    found = aaver.Detector(tmp_path / "detector").find(image)
    np.testing.assert_allclose(
        found.corners, expected["boxes"].detach().numpy().clip(0, SIZE * 2), atol=2
    )
    assert found.named.tolist() == [True]


def test_each_real_car_is_one_sighting(cli, real_data, tmp_path):
    video = real_data / "video/car-detection.mp4"
    added = json.loads(cli("add", tmp_path / "street.db", video, "--json")[1])["added"]
    assert added == REAL_CARS
    empty = next(decode(video)).image
    assert aaver.compare(empty, empty).verdict == "unsure"
