"""VeRi-776 (Liu et al.), with the key-point files of Wang et al."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aaver.datasets.folder import find_files
from aaver.datasets.lists import file_name, listed_images, read_rows, read_tracks, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record
from aaver.errors import AaverError
from aaver.pose import KEYPOINTS, ORIENTATIONS

LAYOUT = "VeRi-776"
IMAGE_NAME = re.compile(r"(\d+)_(c\d+)_")
SPLIT_OF_PART = {"train": "train", "query": "query", "test": "gallery"}

Pose = tuple[NDArray[np.float32], int]


def recognises(root: Path) -> bool:
    if any((root / f"keypoint_{part}.txt").exists() for part in SPLIT_OF_PART):
        return True
    first_images = (
        next(find_files(folder), None)
        for part in SPLIT_OF_PART
        if (folder := root / f"image_{part}").is_dir()
    )
    return any(path and IMAGE_NAME.match(path.name) for path in first_images)


def read(root: Path) -> Dataset:
    require(root, LAYOUT, *(f"image_{part}" for part in SPLIT_OF_PART))
    poses: dict[str, Pose] = {}
    for part in ("train", "test"):
        if (path := root / f"keypoint_{part}.txt").exists():
            poses |= read_keypoints(path)
    tracks = read_tracks(root)
    records = []
    for part, split in SPLIT_OF_PART.items():
        for path in listed_images(root, part):
            if not (name := IMAGE_NAME.match(path.name)):
                raise AaverError(f"{path}: not named as in {LAYOUT} (0002_c002_00030600_0.jpg)")
            keypoints, orientation = poses.get(path.name, (None, None))
            track = tracks.get(path.name)
            records.append(
                Record(path, name[1], name[2], None, track, split, keypoints, orientation)
            )
    protocols = ("image-to-image", "image-to-track") if tracks else ("image-to-image",)
    # Drawn vehicles are written in this layout too, and are free to use.
    licence = None if (root / "DRAWN.txt").exists() else RESEARCH_ONLY
    return Dataset(root, LAYOUT, records, protocols, licence)


def read_keypoints(path: Path) -> dict[str, Pose]:
    """Return key-points (20, 2) and orientation by file name."""
    poses = {}
    for line, (image, *values) in read_rows(path, 2 * len(KEYPOINTS) + 2):
        try:
            points = np.array(values[:-1], dtype=np.float32).reshape(-1, 2)
            orientation = int(values[-1])
        except ValueError as error:
            raise AaverError(f"{path}, line {line}: {error}") from error
        if orientation not in range(len(ORIENTATIONS)):
            raise AaverError(f"{path}, line {line}: orientation {orientation} is not 0 to 7")
        points[~(np.isfinite(points) & (points >= 0)).all(axis=1)] = np.nan
        poses[file_name(image)] = points, orientation
    return poses
