"""Time, memory and scores of `aaver link` on a simulated city, at any size.

    python benchmarks/linking.py COUNT FOLDER

Its 200 cameras see one vehicle a second between them. Each has three ways onward, of 20 s to
5 minutes, and a trip passes four cameras on average. The vectors are `synthetic.Traffic`'s.
"""

import csv
import sys
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

import aaver
from aaver.inference.embedder import Description
from measure import AAVER, run
from synthetic import CAMERAS, START, STEP, Traffic, put

GOES_ON, AT_ONCE = 0.75, 100_000


def fill(gallery, count):
    traffic = Traffic(gallery.model.embed([]).shape[1])
    random = traffic.random
    onward = (np.arange(CAMERAS)[:, None] + random.integers(1, 10, (CAMERAS, 3))) % CAMERAS
    usual = np.exp(random.uniform(np.log(20_000), np.log(300_000), (CAMERAS, 10)))
    for start in range(0, count, AT_ONCE):
        span = min(AT_ONCE, count - start)
        vehicles = traffic.vehicles(round(span * (1 - GOES_ON)))
        rows, cameras = np.arange(len(vehicles)), random.integers(CAMERAS, size=len(vehicles))
        times = START + STEP * random.uniform(start, start + span, len(rows))
        while len(rows):
            views = map(Description, traffic.seen(vehicles[rows], cameras))
            names, labels = (each.astype(str).tolist() for each in (cameras, start + rows))
            put(gallery, views, names, times.astype(int).tolist(), labels)
            kept = random.random(len(rows)) < GOES_ON
            rows, before, times = rows[kept], cameras[kept], times[kept]
            cameras = onward[before, random.integers(3, size=len(rows))]
            lengths = usual[before, (cameras - before) % CAMERAS]
            times += lengths * random.lognormal(0, 0.25, len(rows))


def legs(rows, key):
    trips = groupby(sorted(rows, key=lambda row: (row[key], row[2])), lambda row: row[key])
    return [leg for _, trip in trips for leg in pairwise(trip) if leg[0][3] != leg[1][3]]


def score(tables):
    with (tables / "journeys.csv").open() as file:
        rows = [
            (r["name"], (r["vehicle"], r["trip"]), r["time"], r["camera"])
            for r in csv.DictReader(file)
        ]
    true, found = legs(rows, 0), legs(rows, 1)
    cells = Counter((a[3], b[3]) for a, b in true)
    with (tables / "legs.csv").open() as file:
        for row in csv.DictReader(file):
            cells[row["origin"], row["destination"]] -= float(row["estimated_trips"])
    right, joined = (
        np.mean([a[key] == b[key] for a, b in own]) for key, own in ((0, found), (1, true))
    )
    error = sum(map(abs, cells.values())) / len(true)
    return f"legs right {right:.3f}, found {joined:.3f}, table error {error:.3f}"


def main(count, folder):
    path, tables = Path(folder, f"city-{count}.db"), Path(folder, f"tables-{count}")
    if not path.exists():
        with aaver.Gallery(path, zone="UTC") as gallery:
            fill(gallery, int(count))
    print(f"{count} sightings: {run(*AAVER, 'link', path, '--out', tables)}; {score(tables)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
