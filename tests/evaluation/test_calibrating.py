import json

import numpy as np
import pytest

import aaver
from aaver.evaluation.calibrating import calibration_error


def test_calibration_error_weighs_each_bins_gap():
    probabilities, right = np.array([0.95, 0.95, 0.15, 0.15]), np.array([1, 0, 0, 0])
    assert calibration_error(probabilities, right) == pytest.approx((0.45 + 0.15) / 2)


def test_calibrating_fits_the_site_and_keeps_the_vectors(cli, drawn, crops, bundled, tmp_path):
    result = json.loads(
        cli("model", "calibrate", "bundled", drawn, "--out", tmp_path / "m.onnx", "--json")[1]
    )
    assert result["vehicles"] == 48
    assert result["error_after"] < min(result["error_before"], 0.08)
    with aaver.Gallery(None, bundled) as gallery:
        gallery.add(crops[1:])
        before = gallery.search(crops[0])[0]
        assert gallery.reembed(tmp_path / "m.onnx") == 0
        after = gallery.search(crops[0])[0]
    assert after.similarity == before.similarity and after.probability != before.probability


def test_too_few_vehicles_are_refused(few, tmp_path):
    with pytest.raises(aaver.AaverError, match=r"needs 10 vehicles .* it has 6"):
        aaver.calibrate("bundled", few, tmp_path / "m.onnx")


def test_centring_is_an_option_that_the_result_names(drawn, bundled):
    plain, centred = (aaver.evaluate(drawn, bundled, centre=centre) for centre in (False, True))
    assert (plain["centre"], centred["centre"]) == (False, True)
    assert centred["mAP"] > plain["mAP"]
