"""Drawn vehicles: simple 3-D cars with identities, cameras, true key-points and orientations.

A car's axes are x forward, y to its left and z up, in metres.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from aaver.files import PathLike
from aaver.outputs import check_output
from aaver.pose import KEYPOINTS, ORIENTATIONS

Points = NDArray[np.float64]
Colour = Sequence[float]

SIDES = {"left": 1, "right": -1}
# What a camera sees as it walks round the car from the front, by the left side.
ROUND_THE_CAR = (
    "front",
    "left front",
    "left",
    "left rear",
    "rear",
    "right rear",
    "right",
    "right front",
)
GLASS, TYRE, CHROME = (45, 60, 75), (20, 20, 20), (215, 215, 220)
FLOOR = 0.25
SUPERSAMPLING = 2


@dataclass(frozen=True)
class Face:
    corners: Points  # (K, 3)
    normal: Points  # (3,), outwards
    colour: Colour


@dataclass(frozen=True)
class Car:
    faces: list[Face]  # in an order that paints correctly from any side, once back faces are culled
    keypoints: Points  # (20, 3)
    normals: Points  # (20, 3): a key-point shows when its normal faces the camera

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        x, y, belt, top = random.uniform((1.8, 0.8, 0.85, 1.35), (2.4, 0.95, 1.05, 1.75))
        paint, roof, stripe, hub = random.uniform(25, 245, (4, 3)).tolist()
        roof = roof if random.random() < 0.4 else paint
        back, front, lamp = random.uniform((-0.8 * x, 0.1 * x, 0.12), (-0.35 * x, 0.25 * x, 0.2))
        faces = list(_hull((-x, x, y, FLOOR), (-x, x, y, belt), paint, paint))
        parts: dict[str, tuple[Sequence[float], Sequence[float]]] = {}

        def mount(
            name: str, at: Points, normal: Points, size: tuple[float, float], colour: Colour
        ) -> None:
            faces.append(_disc(at, normal, size, colour))
            parts[name] = at.tolist(), normal.tolist()

        ahead, up = np.eye(3)[0], np.eye(3)[2]
        for height, size in ((belt - 0.16, (y - 0.4, 0.12)), (0.4, (y - 0.3, 0.11))):  # the grilles
            faces.append(_disc(x * ahead + height * up, ahead, size, TYRE))
        for end, sign, plate in (("front", 1, (40, 70, 190)), ("rear", -1, (235, 200, 40))):
            mount(
                f"{end} logo",
                sign * x * ahead + (belt - 0.13) * up,
                sign * ahead,
                (0.09, 0.08),
                CHROME,
            )
            mount(f"{end} plate", sign * x * ahead + 0.45 * up, sign * ahead, (0.27, 0.1), plate)
        for side, sign in SIDES.items():
            out = sign * np.eye(3)[1]
            faces.append(_disc(y * out + 0.72 * up, out, (0.85 * x, 0.09), stripe))
            corner = (y - 0.24) * out + (belt - 0.17) * up
            mount(f"{side} headlight", corner + x * ahead, ahead, (lamp, 0.1), (235, 240, 250))
            mount(f"{side} rear lamp", corner - x * ahead, -ahead, (lamp, 0.1), (210, 20, 20))
            fog = (y - 0.18) * out + 0.38 * up + x * ahead
            mount(f"{side} fog lamp", fog, ahead, (0.08, 0.07), CHROME)
            for end, along in (("front", 0.62 * x), ("back", -0.62 * x)):
                axle = along * ahead + y * out + 0.32 * up
                faces.append(_disc(axle, out, (0.34, 0.34), TYRE))
                mount(f"{side} {end} wheel", axle, out, (0.18, 0.18), hub)
            for end, along in (("front", front), ("back", back)):
                parts[f"{side} {end} roof corner"] = (along, sign * (y - 0.15), top), up.tolist()
        faces += _hull(
            (back - 0.3, front + 0.55, y, belt), (back, front, y - 0.15, top), GLASS, roof
        )
        for side, sign in SIDES.items():
            at, normal = (
                np.array([front + 0.45, sign * (y + 0.1), belt + 0.08]),
                np.array([0, sign, 1.2]),
            )
            mount(f"{side} mirror", at, normal, (0.12, 0.12), TYRE)
        keypoints, normals = np.array([parts[name] for name in KEYPOINTS]).transpose(1, 0, 2)
        return cls(faces, keypoints, normals)


@dataclass(frozen=True)
class Camera:
    elevation: float  # degrees above the road
    light: float
    road: Colour

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        road = random.uniform(70, 150) + random.uniform(-8, 8, 3)
        return cls(random.uniform(14, 26), random.uniform(0.85, 1.1), road.tolist())


def render(
    car: Car, camera: Camera, azimuth: float, width: int = 160
) -> tuple[Image.Image, Points, int]:
    """Draw a car from `azimuth` degrees round its left side.

    Return the crop, its key-points (20, 2) in pixels, NaN where hidden, and its orientation.
    """
    turn, tilt = math.radians(azimuth), math.radians(camera.elevation)
    eye = np.array(
        [math.cos(turn) * math.cos(tilt), math.sin(turn) * math.cos(tilt), math.sin(tilt)]
    )
    right = np.array([-math.sin(turn), math.cos(turn), 0])
    axes = np.stack([right, np.cross(right, eye)], axis=1)  # to the right, and down
    outline = np.concatenate([face.corners for face in car.faces]) @ axes
    low, span = outline.min(axis=0) - 0.15, np.ptp(outline, axis=0) + 0.3
    scale = width / span[0]
    size = (width, round(span[1] * scale))
    road = tuple(map(int, camera.road))
    image = Image.new("RGB", (size[0] * SUPERSAMPLING, size[1] * SUPERSAMPLING), road)
    draw = ImageDraw.Draw(image)
    for face in car.faces:
        if face.normal @ eye > 0:
            shade = camera.light * (0.75 + 0.15 * face.normal @ eye + 0.15 * face.normal[2])
            corners = (face.corners @ axes - low) * scale * SUPERSAMPLING
            draw.polygon(
                corners.ravel().tolist(), tuple(min(255, int(c * shade)) for c in face.colour)
            )
    keypoints = (car.keypoints @ axes - low) * scale - 0.5
    keypoints[car.normals @ eye < 0.15] = np.nan
    orientation = ORIENTATIONS.index(ROUND_THE_CAR[round(azimuth / 45) % 8])
    return image.reduce(SUPERSAMPLING), keypoints, orientation


def write_drawn(
    folder: PathLike, vehicles: int = 30, cameras: int = 4, views: int = 2, seed: int = 0
) -> Path:
    """Write a data set in VeRi's layout. Every third vehicle is for testing, the rest for training.

    Each camera sees each vehicle `views` times from about one direction; the first is a query.
    """
    root, random = Path(folder), np.random.default_rng(seed)
    for part in ("train", "test", "query"):
        check_output(
            root / f"keypoint_{part}.txt",
            "a list of drawings",
            lambda _: (root / "DRAWN.txt").exists(),
        )
    sites = [Camera.random(random) for _ in range(cameras)]
    rows: dict[str, list[str]] = {"train": [], "test": [], "query": []}
    for part in rows:
        (root / f"image_{part}").mkdir(parents=True, exist_ok=True)
    for vehicle in range(vehicles):
        car = Car.random(random)
        for number, camera in enumerate(sites):
            heading = 45 * random.integers(8)
            for view in range(views):
                image, keypoints, orientation = render(
                    car, camera, heading + random.uniform(-14, 14)
                )
                name = f"{vehicle + 1:04}_c{number + 1:03}_{view:08}_0.jpg"
                points = " ".join(f"{v:.0f}" for v in np.nan_to_num(keypoints, nan=-1).ravel())
                parts = ["train"] if vehicle % 3 else ["test"] if view else ["test", "query"]
                for part in parts:
                    image.save(root / f"image_{part}" / name, quality=90)
                    rows[part].append(f"{name} {points} {orientation}\n")
    for part in ("train", "test"):
        (root / f"keypoint_{part}.txt").write_text("".join(rows[part]))
    (root / "DRAWN.txt").write_text(f"Vehicles drawn by aaver from seed {seed}.\n")
    return root


def _hull(
    bottom: Sequence[float], top: Sequence[float], walls: Colour, lid: Colour
) -> Iterator[Face]:
    """Yield the walls and the lid between two level rectangles: back x, front x, half width, z."""
    lower, upper = (
        np.array([(front, y, z), (back, y, z), (back, -y, z), (front, -y, z)])
        for back, front, y, z in (bottom, top)
    )
    for i in range(4):
        normal = np.cross(lower[i] - lower[i - 1], upper[i] - lower[i])
        corners = np.array([lower[i - 1], lower[i], upper[i], upper[i - 1]])
        yield Face(corners, normal / np.linalg.norm(normal), walls)
    yield Face(upper, np.eye(3)[2], lid)


def _disc(centre: Points, normal: Points, size: tuple[float, float], colour: Colour) -> Face:
    """Return an ellipse with the given half width and half height."""
    normal = normal / np.linalg.norm(normal)
    across = np.cross((0, 0, 1), normal)
    across /= np.linalg.norm(across)
    angles = np.linspace(0, 2 * math.pi, 16, endpoint=False)[:, None]
    offsets = size[0] * np.cos(angles) * across + size[1] * np.sin(angles) * np.cross(
        normal, across
    )
    return Face(centre + offsets, normal, colour)
