"""Adding videos: from the files and options that `add` was given to each camera's recording."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from aaver.errors import AaverError, UsageError
from aaver.files import PathLike
from aaver.gallery.adding import Still
from aaver.gallery.database import Database
from aaver.gallery.filming import Watcher
from aaver.gallery.pictures import as_detector
from aaver.gallery.recordings import plan_stretches, store_all
from aaver.gallery.sightings import camera_key
from aaver.gallery.storing import Added, check_camera, storable
from aaver.inference.embedder import Embedder
from aaver.parallel import Workers
from aaver.video.annotating import annotating
from aaver.video.boxes import MotFile
from aaver.video.detector import Detector
from aaver.video.recording import Clip, arrange, gaps, read_clip, time_from_name
from aaver.video.sampling import DEFAULT_RATE

MAX_RATE = 120


@dataclass(frozen=True)
class Filming:
    """How videos are timed and watched, as `Gallery.add` was told."""

    start: int | None
    name_pattern: str | None
    zone: ZoneInfo
    boxes: PathLike | Sequence[PathLike]
    detector: bool | PathLike | Detector
    rate: float | None
    annotate: PathLike | None


def add_videos(
    database: Database,
    embedder: Embedder,
    videos: list[Still],
    filming: Filming,
    workers: Workers,
    result: Added,
) -> None:
    rate = DEFAULT_RATE if filming.rate is None else filming.rate
    if not 1 <= rate <= MAX_RATE:
        raise UsageError(f"--fps must be from 1 to {MAX_RATE}, not {rate}")
    boxes = _box_files(videos, filming.boxes)
    cameras = _read_recordings(videos, filming, result)
    if filming.annotate and any(
        Path(filming.annotate).resolve() == _path(v).resolve() for v in videos
    ):
        raise UsageError(f"{filming.annotate}: the annotated video needs a name of its own")
    if not cameras:
        return
    detector = None if boxes else as_detector(filming.detector, embedder.file.device)
    with annotating(Path(filming.annotate)) if filming.annotate else nullcontext() as annotate:
        stretches = plan_stretches(database, cameras, result, everything=annotate is not None)
        watcher = Watcher(embedder, detector, boxes, rate, annotate)
        store_all(database, embedder, stretches, workers.stream(watcher, stretches), result)


def _path(video: Still) -> Path:
    assert isinstance(video.image, Path)
    return video.image


def _box_files(videos: list[Still], boxes: PathLike | Sequence[PathLike]) -> dict[Path, Path]:
    files = [Path(each) for each in ([boxes] if isinstance(boxes, str | os.PathLike) else boxes)]
    if files and len(files) != len(videos):
        raise UsageError(f"give --boxes once for each of the {len(videos)} videos, in their order")
    for file in files:
        MotFile(file)  # a fault in the last should not wait for hours of video
    return dict(zip(map(_path, videos), files, strict=False))


def _read_recordings(videos: list[Still], filming: Filming, result: Added) -> dict[str, list[Clip]]:
    """Return each camera's files, in order and timed."""
    by_camera: dict[str, list[Still]] = {}
    for video in videos:
        by_camera.setdefault(camera_key(video.camera), []).append(video)
    if len(by_camera.get("", [])) > 1:
        raise UsageError("name the camera of these videos with --camera; add each camera by itself")
    found = {}
    for own in by_camera.values():
        clips, known = [], {_path(video): video.time for video in own if video.time is not None}
        for path in map(_path, own):
            if filming.name_pattern:
                known[path] = time_from_name(path, filming.name_pattern, filming.zone)
            try:
                clips.append(read_clip(path))
            except AaverError as error:
                if filming.start is not None and own[1:]:
                    raise AaverError(
                        f"{error}; without its length, --start cannot time the others"
                    ) from None
                result.failed.append(error)
        if clips:
            clips = arrange(clips, filming.start, known)
            found[own[0].camera or check_camera(storable(clips[0].path.stem))] = clips
            result.notes += gaps(clips)
            if clips[0].time is None:
                result.notes.append(
                    f"{clips[0].path}: it has no time, so its vehicles make no trips"
                )
    return found
