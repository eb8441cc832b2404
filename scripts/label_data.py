"""Write label files for the shipped models, with every eighth vehicle or car model held out.

python scripts/label_data.py DATA OUT

DATA holds veri-train, vric-train and cars. OUT gets NAME.csv and NAME-held-out.csv for each.
"""

import sys
from collections import defaultdict
from pathlib import Path

import scipy.io
from PIL import Image

import aaver
from aaver.attributes import COLOURS
from aaver.files import replacing
from aaver.images import read_image
from aaver.spreadsheets import to_csv

COLUMNS = ("path", "vehicle", "camera", "type", "colour")
BODIES = {
    **dict.fromkeys(("Cab", "SuperCab"), "pickup"),
    **{"Minivan": "mpv", "Van": "van", "SUV": "suv", "Hatchback": "hatchback"},
    **{"Wagon": "estate", "Sedan": "sedan"},
}
SURE_COLOUR = 0.6


def rows_of(folder, _out):
    for record in aaver.read_dataset(folder).training_records():
        row = {"path": record.path, "vehicle": record.vehicle, "camera": record.camera}
        yield record.vehicle, {**row, **record.attributes}


def mended(source, folder):
    """This copy of Stanford Cars has red and blue swapped: its tail lamps are blue."""
    if not (path := folder / source.name).exists():
        image = Image.merge("RGB", read_image(source).split()[::-1])
        image.thumbnail((448, 448))
        with replacing(path) as partial:
            image.save(partial, quality=95)
    return path


def car_rows(folder, out):
    """One model in one colour stands in for one vehicle. The colours are model-labelled."""
    names = [name[0] for name in scipy.io.loadmat(folder / "cars_meta.mat")["class_names"][0]]
    models = (folder / "train_perfect_preds.txt").read_text().split()
    paths = [mended(path, out / "cars") for path in sorted((folder / "cars_train").glob("*.jpg"))]
    for path, model, shares in zip(paths, models, colours_of(paths), strict=True):
        if shares.max() >= SURE_COLOUR:
            words, colour = names[int(model) - 1].split(), COLOURS[shares.argmax()]
            body = next((body for word, body in BODIES.items() if word in words), None)
            row = {"path": path, "vehicle": f"{model} {colour}", "type": body, "colour": colour}
            yield model, row


def colours_of(paths):
    return aaver.Embedder("open").describe(paths, progress=True).colour


def write_labels(data, out):
    out.mkdir(parents=True, exist_ok=True)
    for name, read in (("veri-train", rows_of), ("vric-train", rows_of), ("cars", car_rows)):
        if (out / f"{name}.csv").exists():
            continue
        rows = list(read((data / name).absolute(), out.absolute()))
        held_out = set(sorted({group for group, _ in rows})[::8])
        for file, wanted in ((f"{name}-held-out.csv", True), (f"{name}.csv", False)):
            own = (defaultdict(str, row) for group, row in rows if (group in held_out) == wanted)
            (out / file).write_bytes(to_csv(COLUMNS, own))


if __name__ == "__main__":
    write_labels(*map(Path, sys.argv[1:]))
