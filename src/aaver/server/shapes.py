"""The API's own JSON documents. Sightings, matches and comparisons are the library's."""

from dataclasses import dataclass
from typing import Any, Self

from aaver.gallery.reviews import Doubt
from aaver.gallery.search import Match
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
    def all_of(cls, described: Description) -> list[Self]:
        points = (
            []
            if described.keypoints is None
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
                index in described.selected,
            )
            for index, (x, y, sure) in enumerate(points)
        ]


@dataclass
class Embedded:
    name: str
    embedding: list[float]
    orientation: str | None
    problem: str | None
    keypoints: list[Keypoint]


@dataclass(frozen=True)
class Detailed(Sighting):
    keypoints: list[Keypoint]


@dataclass
class Answer:
    query: str
    orientation: str | None
    problem: str | None
    seen_before: bool | None
    without_time: int | None
    matches: list[Match]
    keypoints: list[Keypoint]


@dataclass
class AddedCounts:
    added: int
    present: int
    failed: int
    errors: list[str]
    notes: list[str]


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
