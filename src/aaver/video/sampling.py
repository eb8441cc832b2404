"""Which frames are looked at, and their boxes: from a detector, or from a user's MOT file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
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
    jobs = _chosen(frames, rate, after, detection.thumbnail if detection else None)
    for job, found, panned in ordered_map(partial(_detect, detector), jobs):
        detection = found or detection
        assert detection is not None  # the first frame always differs
        yield Sample(job.clip, job.frame, detection.boxes, detection, panned)


class _Job(NamedTuple):
    clip: Clip
    frame: Frame
    thumbnail: Thumbnail | None  # None for a still frame
    before: Thumbnail | None  # the last that was not still


def _chosen(
    frames: Iterable[tuple[Clip, Frame]], rate: float, after: int, before: Thumbnail | None
) -> Iterator[_Job]:
    slot = after * rate // 1000
    for clip, frame in frames:
        if (own := (clip.origin + frame.position) * rate // 1000) > slot:
            slot, thumbnail = own, frame.thumbnail()
            is_new = differs(thumbnail, before)
            yield _Job(clip, frame, thumbnail if is_new else None, before)
            before = thumbnail if is_new else before


def _detect(detector: Detector, job: _Job) -> tuple[_Job, Detection | None, bool]:
    if job.thumbnail is None:
        return job, None, False
    found = Detection(job.thumbnail, detector.find(job.frame.image, VIDEO_SIZE))
    return job, found, job.before is not None and has_panned(job.thumbnail, job.before)
