"""One vehicle's way through one camera's view, and its best crops."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from aaver.video.boxes import Corners, areas, as_box, intersections, overlap
from aaver.video.recording import Clip
from aaver.video.sampling import Sample

CROPS = 3
CROPS_APART = 400  # nearer frames show the same
EDGE = 0.01  # of the frame's side
SAME_PLACE = 0.7  # overlap
PARKED_AFTER = 2000


class Shot(NamedTuple):
    quality: float
    at: int
    image: Image.Image


@dataclass(eq=False)
class Track:
    number: int
    first_clip: Clip
    first_at: int
    first_box: Corners
    clip: Clip = field(init=False)
    at: int = field(init=False)
    box: Corners = field(init=False)
    is_cut: bool = False  # by the frame's edge, in its last box
    frames: int = 0
    named: int = 0  # the frames in which the detector called it a vehicle
    shots: list[Shot] = field(default_factory=list)  # the best first

    def __post_init__(self) -> None:
        self._rest, self._rest_since = self.first_box, self.first_at

    @property
    def is_parked(self) -> bool:
        return self.at - self._rest_since >= PARKED_AFTER

    @property
    def is_named(self) -> bool:
        return self.named >= min(2, self.frames)

    @property
    def has_moved(self) -> bool:
        return bool(overlap(self.first_box, self.box) < 0.1)

    def see(self, sample: Sample, row: int) -> None:
        boxes, size = sample.boxes, np.array(sample.frame.size)
        self.clip, self.at, self.box = sample.clip, sample.at, boxes.corners[row]
        self.frames += 1
        self.named += bool(boxes.named[row])
        self.is_cut = bool((np.minimum(self.box[:2], size - self.box[2:]) <= EDGE * size).any())
        if overlap(self._rest, self.box) < SAME_PLACE:
            self._rest, self._rest_since = self.box, self.at
        # Of two vehicles that overlap, the one lower in the frame is nearer.
        nearer = boxes.corners[boxes.corners[:, 3] > self.box[3]]
        hidden = min(0.9, 2 * intersections(self.box, nearer).sum() / areas(self.box))
        self._offer(float(areas(self.box) * (1 - hidden) * (0.15 if self.is_cut else 1)), sample)

    def _offer(self, quality: float, sample: Sample) -> None:
        near = [shot for shot in self.shots if self.at - shot.at < CROPS_APART]
        rivals = near or self.shots[CROPS - 1 :]
        if all(quality > 1.05 * shot.quality for shot in rivals):
            shot = Shot(quality, self.at, sample.frame.image.crop(as_box(self.box)))
            others = [other for other in self.shots if all(other is not rival for rival in rivals)]
            ranked = sorted([shot, *others], key=lambda shot: -shot.quality)
            self.shots = [each for each in ranked if each.quality >= 0.3 * ranked[0].quality]
