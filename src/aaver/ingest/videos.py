"""Adding videos: from the files and options that `add` was given to each camera's clips."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from aaver.console import progress_bar
from aaver.errors import AaverError, UsageError
from aaver.files import storable
from aaver.gallery.cameras import camera_key, check_camera
from aaver.gallery.database import Database
from aaver.gallery.recordings import StoredClip, read_clips
from aaver.gallery.storing import Added
from aaver.inference.embedder import Embedder
from aaver.ingest.resuming import plan, store_progress
from aaver.ingest.settings import VideoSettings
from aaver.ingest.sources import Source
from aaver.ingest.tracks import Tracking
from aaver.parallel import Workers, ordered_map
from aaver.video.annotating import annotating, check_annotated
from aaver.video.clip import Clip
from aaver.video.detector import Detector
from aaver.video.frames import decode
from aaver.video.mot import MotFile
from aaver.video.naming import NamePattern, settle
from aaver.video.ordering import arrange, numbers_in, oddities
from aaver.video.probing import read_clip


def add_videos(
    database: Database,
    embedder: Embedder,
    videos: list[Source],
    settings: VideoSettings,
    workers: Workers,
    result: Added,
) -> None:
    with database.reading() as connection:
        stored = read_clips(connection)
    if settings.annotate:
        check_annotated(settings.annotate, [v.path for v in videos] + [c.path for c in stored])
    cameras = dict(_read_cameras(videos, settings, stored, result))
    known = {clip.digest for clip in stored}
    for clip in (clip for clips in cameras.values() for clip in clips if clip.digest not in known):
        result.notes += clip.notes()
        if clip.path in settings.boxes:
            _check_boxes(clip, settings.boxes[clip.path], result)
    if not (recordings := plan(database, cameras, settings, result)):
        return
    detector = (
        None if settings.boxes else settings.detector or Detector(device=embedder.file.device)
    )
    found, watched = set[str](), 0
    with (
        annotating(settings.annotate) if settings.annotate else nullcontext() as annotate,
        progress_bar() as bar,
    ):
        task = bar.add_task("Seconds of video", total=sum(each.left for each in recordings) // 1000)
        tracking = Tracking(embedder, detector, settings.boxes, annotate)
        for progress in workers.stream(tracking, recordings):
            store_progress(database, embedder.file.digest, progress, result)
            found |= {progress.camera} if progress.sightings else set()
            watched += progress.watched
            bar.update(task, completed=watched // 1000)
    for camera in dict.fromkeys(each.camera for each in recordings if each.camera not in found):
        result.notes.append(f"{camera}: no vehicle was found in what was newly watched")


def _check_boxes(clip: Clip, path: Path, result: Added) -> None:
    given = MotFile(path)
    given.check_against(decode(clip.path, rate=clip.rate))
    if not given.last_frame:
        result.notes.append(f"{path}: it holds no boxes")
    elif given.last_frame > (frames := clip.beginning.packets + 1):
        result.notes.append(
            f"{path}: it has boxes up to frame {given.last_frame}, "
            f"but {clip.path} has {frames} frames"
        )


def _read_cameras(
    videos: list[Source], settings: VideoSettings, stored: list[StoredClip], result: Added
) -> Iterator[tuple[str, list[Clip]]]:
    """Yield each camera's name and its clips, in order and timed."""
    by_camera: dict[str, list[Source]] = {}
    for video in videos:
        by_camera.setdefault(camera_key(video.camera), []).append(video)
    if len(by_camera.get("", [])) > 1:
        raise UsageError("name the camera of these videos with --camera; add each camera by itself")
    for own in by_camera.values():
        camera = own[0].camera or check_camera(storable(own[0].path.stem))
        earlier = [clip for clip in stored if camera_key(clip.camera) == camera_key(camera)]
        if clips := _read_clips([video.path for video in own], settings, earlier, result):
            times = {video.path: video.time for video in own if video.time is not None}
            if settings.name_pattern:
                pattern = NamePattern(settings.name_pattern)
                spans = [(c.time, c.time + c.length) for c in earlier if c.time is not None]
                times = settle({c: pattern.read(c.path) for c in clips}, settings.zone, spans)
            clips = arrange(clips, settings.start, times)
            result.notes += oddities(clips)
            if clips[0].time is None:
                result.notes.append(
                    f"{clips[0].path}: it has no time, so its vehicles make no trips"
                )
            yield camera, clips


def _read_clips(
    paths: list[Path], settings: VideoSettings, stored: Sequence[StoredClip], result: Added
) -> list[Clip]:
    # A stored clip keeps its length, or the times that --start gives to the next would move.
    lengths = {clip.digest: clip.length for clip in stored if clip.settings is None}
    clips: dict[bytes, Clip] = {}
    with progress_bar() as bar:
        read = ordered_map(partial(_read_clip, settings.frame_rate), paths)
        for path, clip in zip(bar.track(paths, description="Reading videos"), read, strict=True):
            if isinstance(clip, AaverError):
                # The last file of a recorder is often not finished yet, and no other waits for it.
                if settings.start is not None and path != max(paths, key=numbers_in):
                    raise AaverError(f"{clip}; without its length, --start cannot time the others")
                result.failed.append(clip)
            elif (first := clips.get(clip.digest)) is None:
                clips[clip.digest] = replace(clip, length=lengths.get(clip.digest, clip.length))
            elif first.path != path:
                result.notes.append(f"{path}: it is a copy of {first.path}, and counts once")
    return list(clips.values())


def _read_clip(rate: float | None, path: Path) -> Clip | AaverError:
    try:
        return read_clip(path, rate)
    except AaverError as error:
        return error
    except OSError as error:
        return AaverError(f"{path}: not a readable video ({error.strerror})")
