"""Learning from another model: its vectors to follow, and its labels where the data have none."""

from pathlib import Path

import torch
from torch import Tensor

from aaver.attributes import ATTRIBUTES
from aaver.images import read_crop
from aaver.inference.model_file import ModelFile
from aaver.pose import VISIBLE_FROM
from aaver.training.data import UNKNOWN, TrainingData
from aaver.training.remembering import Arrays, remembered

LESSONS = ("embedding", "keypoints", "orientation", *ATTRIBUTES)
# A pose is passed on only if it is this clear. A faint one would teach that no vehicle is there.
LEAST_VISIBLE, LEAST_PROBABILITY = 7, 0.7


def learn_from(teacher: ModelFile, data: TrainingData, path: Path) -> None:
    def lesson(row: int) -> Arrays:
        crop = read_crop(data.record(row).image, (teacher.card.width, teacher.card.height))
        if isinstance(crop, Exception):
            raise crop
        outputs = teacher.run(crop.pixels[None])
        return {name: outputs[name][0] for name in LESSONS if name in outputs}

    table = remembered(path, len(data), lesson, "Asking the teacher")
    lessons = {name: torch.tensor(table[name].copy()).float() for name in table.dtype.names or ()}
    data.teacher_vectors = lessons["embedding"]
    data.fill_attributes(lessons)
    if {"keypoints", "orientation"} <= lessons.keys():
        _fill_pose(data, lessons["keypoints"], lessons["orientation"])


def _fill_pose(data: TrainingData, keypoints: Tensor, orientation: Tensor) -> None:
    visible = keypoints[..., 2:] >= VISIBLE_FROM
    probability, likeliest = orientation.max(dim=1)
    is_clear = probability >= LEAST_PROBABILITY
    rows = is_clear & (visible.sum(dim=(1, 2)) >= LEAST_VISIBLE) & (data.orientations == UNKNOWN)
    data.keypoints[rows] = keypoints[..., :2].where(visible, torch.nan)[rows]
    data.orientations[rows] = likeliest[rows]
