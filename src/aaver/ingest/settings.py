"""How videos are timed and watched, as `Gallery.add` was told."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from aaver.errors import AaverError, UsageError
from aaver.files import PathLike, digest
from aaver.video.clip import Clip
from aaver.video.detector import Detector
from aaver.video.mot import MotFile
from aaver.video.ordering import numbers_in

MAX_RATE = 120
OPTIONS = {
    "fps": "--fps",
    "frame_rate": "--frame-rate",
    "boxes": "--boxes",
    "detector": "--detector",
}


@dataclass(frozen=True)
class VideoSettings:
    """None, or no boxes, stands for what the user did not type."""

    start: int | None
    name_pattern: str | None
    zone: ZoneInfo
    boxes: Mapping[Path, Path]  # each video's MOT file
    detector: Detector | None
    fps: float | None
    frame_rate: float | None
    annotate: Path | None

    def __post_init__(self) -> None:
        if self.fps is not None and not 1 <= self.fps <= MAX_RATE:
            raise UsageError(f"--fps must be from 1 to {MAX_RATE}, not {self.fps}")
        if self.frame_rate is not None and not 0.1 <= self.frame_rate <= 1000:
            raise UsageError(f"--frame-rate must be from 0.1 to 1000, not {self.frame_rate}")

    def typed(self, clip: Clip) -> dict[str, Any]:
        """Return what was typed that shapes a clip's sightings, by the keys of `OPTIONS`."""
        boxes = self.boxes.get(clip.path)
        values = {
            "fps": None if boxes else self.fps,
            "frame_rate": clip.rate,
            "boxes": boxes and digest(boxes).hex(),
            "detector": None
            if boxes
            else self.detector and (self.detector.identity or type(self.detector).__name__),
        }
        return {key: value for key, value in values.items() if value is not None}


def pair_boxes(videos: list[Path], boxes: PathLike | Sequence[PathLike]) -> dict[Path, Path]:
    """Pair them by name or by the last number in it, where that leaves no doubt, else in order."""
    files = [Path(each) for each in ([boxes] if isinstance(boxes, str | os.PathLike) else boxes)]
    if not files:
        return {}
    if len(files) != len(videos):
        raise UsageError(f"give --boxes once for each of the {len(videos)} videos, in their order")
    # A fault in the last should not wait for hours of video.
    if not any([MotFile(file).last_frame for file in files]):  # noqa: C419
        raise AaverError(f"{files[0]}: it holds no boxes")
    for key in (
        lambda path: path.stem.casefold(),
        lambda path: numbers_in(path.with_suffix(""))[-1:],
    ):
        named = {key(file): file for file in files}
        if len(named) == len(files) and named.keys() == set(map(key, videos)):
            return {video: named[key(video)] for video in videos}
    return dict(zip(videos, files, strict=True))
