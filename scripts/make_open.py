"""Make the weights of `open` from SigLIP, sentences and drawn vehicles, with no photograph.

python scripts/make_open.py OUT.safetensors
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter

from aaver.attributes import COLOURS, TYPES
from aaver.datasets import read_images
from aaver.datasets.drawn import Camera, Car, render, write_drawn
from aaver.images import read_crop
from aaver.inference.assembly import ONE_IMAGE
from aaver.inference.building import Graph
from aaver.inference.card import Card
from aaver.inference.model_file import INPUT, open_session
from aaver.inference.published import REPOSITORY, vision_weights
from aaver.inference.siglip import BLOCKS, SIZE, WIDTH, Tower
from aaver.inference.words import text_tower
from aaver.parallel import ordered_map
from aaver.training.recipe import load_recipe
from aaver.training.weights import write_tensors

SEED = 2000  # not the demo's or a test's
# These two were chosen on held-out training vehicles. More colour drowns the make and the model.
SHRINKAGE, COLOUR_GAIN = 3, 2.5
TEMPERATURE = 100  # about SigLIP's own
FRAMES = ("a photo of a {}", "a {} on the road", "a blurry cctv image of a {}")
TYPE_WORDS = {"mpv": "minivan", "pickup": "pickup truck", "estate": "station wagon"}
# What changes between two sightings of one vehicle.
CIRCUMSTANCES = (
    *("from the front", "from the rear", "from the side", "from above"),
    *(
        "at night",
        "in bright sunlight",
        "in the rain",
        "in the shade",
        "blurred",
        "in sharp detail",
    ),
    *("with its headlights on", "with its brake lights on", "with a driver behind the windscreen"),
    *("behind a tree", "on a zebra crossing", "in a traffic jam"),
    *("driving away", "driving towards the camera"),
)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def run(ranges, outputs, images):
    tower = Tower(Graph(), vision_weights(), ranges)
    tokens = tower.patches(INPUT)
    for index in range(BLOCKS):
        tokens = tower.block(tokens, index)
    model = tower.graph.model(ONE_IMAGE, {"result": outputs(tower, tokens)})
    session = open_session(model.SerializeToString(), "SigLIP")
    pixels = (read_crop(image, (SIZE, SIZE)).pixels[None] for image in images)
    return np.array(list(ordered_map(lambda each: session.run(None, {INPUT: each})[0], pixels)))


def measure_ranges():
    def extremes(tower, _):
        op = tower.graph.op
        return op("Concat", *(op("ReduceMax", op("Abs", x), [0]) for x in tower.normalised), axis=0)

    with tempfile.TemporaryDirectory() as folder:
        drawn = read_images(write_drawn(folder, vehicles=8, cameras=2, views=1, seed=SEED))
        found = run(None, extremes, [record.path for record in drawn])
    return found.max(axis=0).reshape(BLOCKS, 2, WIDTH).astype(np.float16)


def as_a_camera_sees(car, random):
    road = random.uniform(50, 170) + random.uniform(-12, 12, 3)
    camera = Camera(random.uniform(5, 45), random.uniform(0.6, 1.2), road.tolist())
    image, *_ = render(car, camera, random.uniform(0, 360), random.integers(40, 200))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.2))))
    noisy = pixels + random.normal(0, random.uniform(0, 8), (*pixels.shape[:2], 1))
    file = io.BytesIO()
    quality = int(random.integers(30, 90))
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return Image.open(file)


def meanings(things):
    """Return each thing's vector, less what they all share."""
    vectors = np.array([[text_tower().embed(f.format(t)) for f in FRAMES] for t in things])
    vectors = unit(vectors.mean(axis=1))
    return vectors - vectors.mean(axis=0)


def scatter(groups):
    """Return how vectors (groups, members, WIDTH) vary within their groups, with a trace of 1."""
    within = (groups - groups.mean(axis=1, keepdims=True)).reshape(-1, WIDTH)
    return within.T @ within / np.square(within).sum()


def make_open(path):
    ranges, random = measure_ranges(), np.random.default_rng(SEED)
    cars = [Car.random(random) for _ in range(60)]
    images = [as_a_camera_sees(car, random) for car in cars for _ in range(8)]
    drawn = unit(run(ranges, Tower.pooled, images)).reshape(len(cars), -1, WIDTH)
    vehicles = ("white sedan", "black suv", "red truck")
    said = np.array([[text_tower().embed(f"a {v} {c}") for c in CIRCUMSTANCES] for v in vehicles])
    colours = meanings([f"{colour} car" for colour in (*COLOURS, "silver")])
    types = meanings([TYPE_WORDS.get(name, name) for name in TYPES])

    # Drop what all pictures of vehicles share, damp what changes within one, and stress colour.
    common = unit(drawn.mean(axis=(0, 1)))
    variances, directions = np.linalg.eigh(scatter(drawn) + scatter(said))
    damping = (directions * (1 + variances / variances.mean() / SHRINKAGE) ** -0.5) @ directions.T
    hues = np.linalg.svd(colours, full_matrices=False).Vh[: len(COLOURS) - 1]
    shaping = damping @ (np.eye(WIDTH) + (COLOUR_GAIN - 1) * hues.T @ hues)
    focus = (np.eye(WIDTH) - np.outer(common, common)) @ shaping

    colours[COLOURS.index("grey")] = (colours[COLOURS.index("grey")] + colours[-1]) / 2
    # The classifiers read the focused vector, so they undo its shaping.
    undoing = TEMPERATURE * np.linalg.inv(shaping).T
    arrays = {"ranges": ranges, "focus": focus, "projection.weight": np.eye(WIDTH)}
    arrays |= {"means": np.zeros((1, WIDTH)), "gains": np.ones((1, WIDTH))}
    for name, weight in (("type", types), ("colour", colours[:-1])):
        arrays[f"attributes.to_{name}.weight"] = weight @ undoing
        arrays[f"attributes.to_{name}.bias"] = np.zeros(len(weight))
    untuned = {"network.lengths": [1], "network.dimensions": WIDTH, "stages.tune.epochs": 0}
    recipe = load_recipe("siglip", {"name": "open", **untuned}).model_dump()
    licence = f"{REPOSITORY}: Apache-2.0"
    # Drawings cannot tell how alike real strangers look, so a gallery has to measure that.
    card = Card("open", SIZE, SIZE, recipe, licences=[licence])
    write_tensors(path, {k: torch.tensor(v).half() for k, v in arrays.items()}, card.to_metadata())


if __name__ == "__main__":
    make_open(Path(sys.argv[1]))
