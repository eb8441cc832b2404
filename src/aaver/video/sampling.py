"""Which frames are looked at, and their boxes: from a detector, or from a user's MOT file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aaver.parallel import ordered_map
from aaver.video.boxes import Boxes, clipped
from aaver.video.clip import Clip
from aaver.video.detector import VIDEO_SIZE, Detector
from aaver.video.frames import Frame, Thumbnail
from aaver.video.mot import MotFile
from aaver.video.motion import differs, has_panned

# Enough for a car at 50 km/h to overlap its last box, once that is widened.
DEFAULT_RATE = 5.0


class Detection(NamedTuple):
    """The last frame that the detector saw. Source frames after it keep its boxes."""

    thumbnail: Thumbnail
    boxes: Boxes


@dataclass(frozen=True)
class Sample:
    clip: Clip
    frame: Frame
    boxes: Boxes
    detection: Detection | None = None
    has_panned: bool = False  # since the sample before

    @property
    def at(self) -> int:
        """Its place in the recording."""
        return self.clip.origin + self.frame.position


def given_samples(clip: Clip, frames: Iterable[Frame], given: MotFile) -> Iterator[Sample]:
    scale = None
    for frame in frames:
        if not given.passes_over(frame.number):
            scale = (
                np.divide(frame.size * 2, given.frame_size(frame) * 2) if scale is None else scale
            )
            boxes = given.at(frame.number)
            yield Sample(
                clip, frame, clipped(boxes._replace(corners=boxes.corners * scale), frame.size)
            )


def detected_samples(
    frames: Iterable[tuple[Clip, Frame]],
    detector: Detector,
    rate: float,
    after: int,
    detection: Detection | None,
) -> Iterator[Sample]:
    """Look at `rate` frames a second, going on from a sample at `after` and its `detection`.

    The choice depends on places in the recording alone, not on where it is cut or was stopped.
    """

    def sampled(
        before: Thumbnail | None,
    ) -> Iterator[tuple[Clip, Frame, Thumbnail | None, Thumbnail | None]]:
        slot = after * rate // 1000
        for clip, frame in frames:
            if (own := (clip.origin + frame.position) * rate // 1000) > slot:
                slot, thumbnail = own, frame.thumbnail()
                is_new = differs(thumbnail, before)
                yield clip, frame, thumbnail if is_new else None, before
                before = thumbnail if is_new else before

    def detect(
        job: tuple[Clip, Frame, Thumbnail | None, Thumbnail | None],
    ) -> Sample | tuple[Clip, Frame]:
        clip, frame, thumbnail, before = job
        if thumbnail is None:
            return clip, frame
        found = Detection(thumbnail, detector.find(frame.image, VIDEO_SIZE))
        return Sample(
            clip, frame, found.boxes, found, before is not None and has_panned(thumbnail, before)
        )

    for result in ordered_map(detect, sampled(detection and detection.thumbnail)):
        if isinstance(result, Sample):
            detection = result.detection
            yield result
        else:
            assert detection is not None
            yield Sample(*result, detection.boxes, detection)
