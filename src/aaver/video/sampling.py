"""Which frames are looked at, and their boxes: from a detector, or from a user's MOT file."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aaver.parallel import ordered_map
from aaver.video.boxes import Boxes, MotFile, clipped
from aaver.video.detector import VIDEO_SIZE, Detector
from aaver.video.frames import Frame, decode
from aaver.video.recording import Clip

DEFAULT_RATE = 5.0
# Sampling starts afresh with each chapter of a file, so a run that resumes there sees the same.
CHAPTER = 30_000
# A frame is still if fewer than so many of its thumbnail's cells have changed by so much.
CHANGED_CELLS, CHANGE = 12, 16


@dataclass(frozen=True)
class Sample:
    clip: Clip
    frame: Frame
    boxes: Boxes

    @property
    def at(self) -> int:
        """Its place in the recording."""
        return self.clip.origin + self.frame.position


def given_samples(clip: Clip, boxes: MotFile) -> Iterator[Sample]:
    for frame in decode(clip.path):
        yield Sample(clip, frame, clipped(boxes.at(frame.number), frame.size))


def detected_samples(clip: Clip, start: int, detector: Detector, rate: float) -> Iterator[Sample]:
    """Look at `rate` frames a second. A still frame keeps the boxes of the one before."""

    def detect(job: tuple[Frame, bool]) -> tuple[Frame, Boxes | None]:
        frame, has_changed = job
        return frame, detector.find(frame.image, VIDEO_SIZE) if has_changed else None

    boxes = None
    for frame, found in ordered_map(detect, _sampled(clip, start - start % CHAPTER, rate)):
        boxes = boxes if found is None else found
        assert boxes is not None
        yield Sample(clip, frame, boxes)


def _sampled(clip: Clip, start: int, rate: float) -> Iterator[tuple[Frame, bool]]:
    """Yield frames, and whether each differs from the last that did."""
    last_slot, last_chapter = None, None
    detected: NDArray[np.int16] | None = None
    for frame in decode(clip.path, start):
        chapter, within = divmod(frame.position, CHAPTER)
        if (slot := (chapter, int(within * rate / 1000))) == last_slot:
            continue
        thumbnail = frame.thumbnail()
        has_changed = chapter != last_chapter or _differs(thumbnail, detected)
        last_slot, last_chapter, detected = slot, chapter, thumbnail if has_changed else detected
        yield frame, has_changed


def _differs(thumbnail: NDArray[np.int16], before: NDArray[np.int16] | None) -> bool:
    if before is None:
        return True
    change = thumbnail - before
    # A camera that adjusts its exposure moves all cells alike.
    return bool((np.abs(change - np.median(change)) > CHANGE).sum() >= CHANGED_CELLS)
