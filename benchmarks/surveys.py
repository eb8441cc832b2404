"""How right `link` is, on surveys of real crops with a known answer.

    python benchmarks/surveys.py SURVEY.py MODEL SOURCE KIND...

SURVEY.py makes and scores the surveys, as docs/data.md describes. SOURCE is a folder of VeRi's
images for `streets`, `bursts` and `rush`, or a label file of two cameras for `road-N` and
`side-road`. A survey that takes a seed is run with three. Each crop is embedded once.
"""

import csv
import importlib.util
import statistics
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

import aaver
from synthetic import put

SEEDS, ANSWERS = 3, 50


def load(path):
    spec = importlib.util.spec_from_file_location("survey", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def filled(survey, model, describe, crops):
    gallery = aaver.Gallery(None, model, zone="UTC")
    times = [round(1000 * (survey.START + crop.time)) for crop in crops]
    paths = [crop.path for crop in crops]
    put(gallery, map(describe, paths), [crop.camera for crop in crops], times, paths=paths)
    return gallery


def coverage(survey, crops, journeys):
    """Return the share of the legs' cells, true or listed, whose interval holds the truth."""
    passes = [run[0] for run in survey.runs(crops, survey.ONE_PASS, "vehicle", "camera")]
    trips = survey.runs(passes, survey.ONE_TRIP, "vehicle")
    true = Counter(
        ((survey.START + a.time) // 3600, a.camera, b.camera)
        for trip in trips
        for a, b in pairwise(trip)
        if a.camera != b.camera
    )
    given = {
        (row["interval"].timestamp() // 3600, row["origin"], row["destination"]): row
        for row in journeys.legs
    }
    cells = [(given.get(cell, {"low": 0, "high": 0}), true[cell]) for cell in {*true, *given}]
    return statistics.mean([row["low"] <= count <= row["high"] for row, count in cells] or [1])


def errors(scores):
    """Count the legs that are wrong, and those that are missed."""
    wrong = scores["legs"] * (1 - scores["legs_right"])
    return wrong + scores["true_legs"] * (1 - scores["legs_found"])


def answer(gallery, crops):
    """Review the first pairs, rightly. As on the page, an answer may settle other pairs."""
    owners = {crop.path: crop.vehicle for crop in crops}
    for _ in range(ANSWERS):
        for doubt in gallery.unsure(1):
            one, other = (owners[gallery.describe(n)[0].path] for n in (doubt.first, doubt.second))
            gallery.review(doubt.first, doubt.second, one == other)


def read_crops(survey, folder):
    with (folder / "truth.csv").open() as file:
        return [survey.Crop(float(row.pop("time")), **row) for row in csv.DictReader(file)]


def scores(survey, model, describe, source, kind, seed):
    with tempfile.TemporaryDirectory() as name:
        survey.make(kind, source, folder := Path(name), seed)
        crops = read_crops(survey, folder)
        with filled(survey, model, describe, crops) as gallery:
            journeys = gallery.link(gap="5m")
            journeys.write(folder / "tables")
            first = survey.score(folder)
            answer(gallery, crops)
            gallery.link(gap="5m").write(folder / "tables")
        return first | {
            "intervals_hold": coverage(survey, crops, journeys),
            "errors": errors(first),
            "errors_after_review": errors(survey.score(folder)),
        }


def beside_others(survey, model, describe, source, kind, seed):
    """Return the legs found with 30 other days stored, and with 10 copies of the cameras.

    Their traffic is the survey's at other seeds, made strangers by shuffling the vectors' values.
    """
    found = {}
    for name, count in (("days", 30), ("cameras", 10)):
        with tempfile.TemporaryDirectory() as path:
            survey.make(kind, source, folder := Path(path), seed)
            with filled(survey, model, describe, read_crops(survey, folder)) as gallery:
                for other in range(1, count + 1):
                    survey.make(kind, source, folder / "other", SEEDS + other)
                    crops = read_crops(survey, folder / "other")
                    views = [describe(crop.path) for crop in crops]
                    order = np.random.default_rng(other).permutation(len(views[0].vector))
                    views = [replace(view, vector=view.vector[order]) for view in views]
                    start = survey.START + (86_400 * other if name == "days" else 0)
                    cameras = [c.camera + ("" if name == "days" else f" {other}") for c in crops]
                    put(gallery, views, cameras, [round(1000 * (start + c.time)) for c in crops])
                gallery.link(gap="5m").write(folder / "tables")
            found[f"found_with_other_{name}"] = survey.score(folder)["legs_found"]
    return found


def main(script, name, source, *kinds):
    survey, model = load(script), aaver.Embedder(name)
    describe = cache(lambda path: model.describe(path).each()[0])
    for kind in kinds:
        seeds = range(1 if kind in ("streets", "bursts") else SEEDS)
        given = [(survey, model, describe, Path(source), kind, seed) for seed in seeds]
        runs = [scores(*each) | beside_others(*each) for each in given]
        means = (f"{key} {statistics.mean(run[key] for run in runs):.3f}" for key in runs[0])
        print(f"{kind}: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
