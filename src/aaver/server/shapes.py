"""The API's own JSON documents. Sightings, matches and comparisons are the library's."""

from dataclasses import dataclass
from typing import Any, Self

from aaver.api.matching import Answer
from aaver.gallery.reviews import Doubt
from aaver.gallery.sightings import Sighting
from aaver.inference.embedder import Description
from aaver.pose import KEYPOINTS, VISIBLE_FROM


@dataclass
class Keypoint:
    """x and y are fractions of the crop's width and height."""

    number: int
    name: str
    x: float
    y: float
    confidence: float
    visible: bool
    selected: bool

    @classmethod
    def all_of(cls, described: Description | None) -> list[Self]:
        points = (
            []
            if described is None or described.keypoints is None
            else described.keypoints.astype(float).round(4).tolist()
        )
        return [
            cls(
                index + 1,
                KEYPOINTS[index],
                x,
                y,
                sure,
                sure >= VISIBLE_FROM,
                bool(described and index in described.selected),
            )
            for index, (x, y, sure) in enumerate(points)
        ]


@dataclass
class Embedded:
    name: str
    embedding: list[float]
    orientation: str | None
    problem: str | None
    type: str | None
    colour: str | None
    keypoints: list[Keypoint]


@dataclass(frozen=True)
class Detailed(Sighting):
    keypoints: list[Keypoint]


@dataclass
class AnswerWithPose(Answer):
    keypoints: list[Keypoint]


@dataclass
class Vehicle:
    vehicle: int
    sightings: list[dict[str, Any]]


@dataclass
class Unsure:
    count: int
    pairs: list[Doubt]


@dataclass
class Decision:
    same: bool


@dataclass
class Problem:
    detail: str
