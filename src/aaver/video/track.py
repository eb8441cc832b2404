"""One vehicle's way through one camera's view, and its best crops."""

import base64
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from aaver.images import Box, encode_crop
from aaver.video.boxes import Corners, areas, as_box, intersections, overlap
from aaver.video.sampling import Sample

CROPS = 3
CROPS_APART = 400  # nearer frames show the same
CLEARLY_BETTER = 1.05  # spares cutting out every frame of a vehicle that slowly comes nearer
WORST_SHARE = 0.3  # of the best crop's quality; a poorer one would only blur the mean vector
CUT_QUALITY = 0.15  # a whole vehicle far off tells more than half of one close by
MOST_HIDDEN = 0.9  # so that the sizes of hidden crops still rank them
EDGE = 0.01  # of the frame's side
SAME_PLACE, ELSEWHERE = 0.7, 0.1  # overlaps
PARKED_AFTER = 2000
# A box that overlaps the trajectory's last so much only jitters, as a parked car's does all day.
JITTER = 0.9


class Place(NamedTuple):
    """A box in a frame."""

    at: int  # in the recording
    clip: int  # its number
    position: int  # in the clip
    box: Box

    @classmethod
    def of(cls, sample: Sample, corners: Corners) -> Self:
        return cls(sample.at, sample.clip.number, sample.frame.position, as_box(corners))

    @classmethod
    def load(cls, values: list[Any]) -> Self:
        at, clip, position, box = values
        return cls(at, clip, position, tuple(box))

    @property
    def corners(self) -> Corners:
        return np.array(self.box, float)


@dataclass(frozen=True)
class Shot:
    quality: float
    place: Place
    crop: Image.Image | bytes

    @cached_property
    def jpeg(self) -> bytes:
        return self.crop if isinstance(self.crop, bytes) else encode_crop(self.crop)


@dataclass(eq=False)
class Track:
    number: int  # in its recording
    frame_size: tuple[int, int]
    first: Place
    last: Place
    rest: Place  # where it last came to
    trajectory: list[Place] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)  # the best first
    frames: int = 0
    named: int = 0  # the frames in which the detector called it a vehicle
    given_id: int | None = None  # in the user's own tracks
    is_cut: bool = False  # by the frame's edge, in its last box
    has_moved: bool = False  # while the camera stood still
    is_shaken: bool = False  # the camera has moved since it began

    @classmethod
    def begin(cls, number: int, sample: Sample, corners: Corners) -> Self:
        place = Place.of(sample, corners)
        return cls(number, sample.frame.size, place, place, place, [place])

    @classmethod
    def load(cls, values: dict[str, Any]) -> Self:
        shots = values["shots"]
        return cls(
            **{
                **values,
                **{name: Place.load(values[name]) for name in ("first", "last", "rest")},
                "trajectory": list(map(Place.load, values["trajectory"])),
                "shots": [Shot(q, Place.load(p), base64.b64decode(crop)) for q, p, crop in shots],
            }
        )

    def save(self) -> dict[str, Any]:
        """Return plain values, which JSON can hold."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        shots = [(s.quality, s.place, base64.b64encode(s.jpeg).decode()) for s in self.shots]
        return values | {"trajectory": list(self.trajectory), "shots": shots}

    @property
    def is_parked(self) -> bool:
        return self.last.at - self.rest.at >= PARKED_AFTER

    @property
    def is_named(self) -> bool:
        return self.named >= min(2, self.frames)

    @property
    def counts(self) -> bool:
        """False for a flicker, and for what neither moved nor was called a vehicle."""
        is_likely = self.frames > 1 and (self.is_named or (self.has_moved and not self.is_shaken))
        return is_likely or self.given_id is not None

    def see(self, sample: Sample, row: int) -> None:
        boxes, size = sample.boxes, np.array(sample.frame.size)
        box = boxes.corners[row]
        self.last = Place.of(sample, box)
        self.frames += 1
        self.named += bool(boxes.named[row])
        self.is_cut = bool((np.minimum(box[:2], size - box[2:]) <= EDGE * size).any())
        earlier = np.array([self.first.box, self.rest.box, self.trajectory[-1].box], float)
        with_first, with_rest, with_point = overlap(earlier, box).tolist()
        self.has_moved |= with_first < ELSEWHERE
        if with_rest < SAME_PLACE:
            self.rest = self.last
        if with_point < JITTER:
            self.trajectory.append(self.last)
        # Of two vehicles that overlap, the one lower in the frame is nearer.
        nearer = boxes.corners[boxes.corners[:, 3] > box[3]]
        hidden = min(MOST_HIDDEN, 2 * intersections(box, nearer).sum() / areas(box))
        self._offer(float(areas(box) * (1 - hidden) * (CUT_QUALITY if self.is_cut else 1)), sample)

    def _offer(self, quality: float, sample: Sample) -> None:
        near = [shot for shot in self.shots if sample.at - shot.place.at < CROPS_APART]
        rivals = near or self.shots[CROPS - 1 :]
        if all(quality > CLEARLY_BETTER * shot.quality for shot in rivals):
            shot = Shot(quality, self.last, sample.frame.image.crop(self.last.box))
            others = [other for other in self.shots if all(other is not rival for rival in rivals)]
            ranked = sorted([shot, *others], key=lambda shot: -shot.quality)
            self.shots = [
                each for each in ranked if each.quality >= WORST_SHARE * ranked[0].quality
            ]
