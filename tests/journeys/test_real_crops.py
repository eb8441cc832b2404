"""Surveys of real crops, so that a collapse of the linking cannot pass."""

from functools import cache

import pytest

import surveys


@cache
def describer(model):
    return cache(lambda path: model.describe(path).each()[0])


@pytest.mark.parametrize(
    ("kind", "right", "found", "error"),
    [("road-100", 0.97, 0.9, 0.08), ("road-50", 0.92, 0.75, 0.15), ("side-road", 0.85, 0.6, 0.3)],
)
def test_a_road_is_linked_with_no_travel_times(real_data, bundled, kind, right, found, error):
    survey, labels = surveys.load(real_data / "survey.py"), real_data / "two-cameras/labels.csv"
    scores = surveys.scores(survey, bundled, describer(bundled), labels, kind, 0)
    assert scores["legs_right"] >= right and scores["legs_found"] >= found
    assert scores["legs_table_error"] <= error and scores["pairs_right"] >= 0.85
