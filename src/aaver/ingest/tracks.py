"""Watching a camera's recording, and turning each track into a sighting, with no database."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aaver import times
from aaver.gallery.recordings import FINISHED, Checkpoint
from aaver.gallery.storing import CropPlace, NewSighting, Trajectory
from aaver.images import Encoded
from aaver.inference.embedder import Embedder, merge
from aaver.video.annotating import Annotate
from aaver.video.boxes import Boxes
from aaver.video.clip import SLACK, Clip, cut_off
from aaver.video.detector import Detector
from aaver.video.frames import THUMBNAIL, Frame, decode
from aaver.video.mot import MotFile
from aaver.video.sampling import Detection, Sample, detected_samples, given_samples
from aaver.video.track import Track
from aaver.video.tracking import Tracker

REPORT_EVERY = 5000  # of the recording; a stop loses no more work than this
# A gust or a bump shakes a fixed camera for fewer samples than this.
PANNED_SAMPLES = 3


@dataclass(frozen=True)
class Recording:
    """Clips of one camera that follow one another, and where earlier runs have left them."""

    camera: str
    clips: list[Clip]
    rate: float  # of samples
    stored_until: Mapping[int, int]  # in each clip, by its number
    checkpoint: Checkpoint

    @property
    def left(self) -> int:
        return self.clips[-1].end - max(self.checkpoint.tracker["now"], self.clips[0].origin)


@dataclass
class Progress:
    """What has come of a recording since the last report. It is stored whole or not at all."""

    camera: str
    since: int  # the clip that has the last checkpoint
    sightings: list[tuple[int, NewSighting]] = field(default_factory=list)  # after their first clip
    reached: dict[int, int] = field(default_factory=dict)  # the position in each clip
    checkpoint: Checkpoint | None = None
    watched: int = 0
    notes: list[str] = field(default_factory=list)
    shortened: dict[int, int] = field(default_factory=dict)  # the lengths of clips that end early


@dataclass(frozen=True)
class Tracking:
    """Runs on any thread or machine."""

    embedder: Embedder
    detector: Detector | None
    boxes: Mapping[Path, Path]  # each video's MOT file, in place of a detector
    annotate: Annotate | None = None

    def __call__(self, recording: Recording) -> Iterator[Progress]:
        saved, clips = recording.checkpoint, recording.clips
        tracker = Tracker(saved.tracker, map(Track.load, saved.tracks.values()))
        detection, decoded = _load_detection(saved.detection), dict[int, int]()
        progress, reported, current, panned = (
            Progress(recording.camera, saved.clip),
            tracker.now,
            0,
            0,
        )

        def keep(tracks: list[Track], clip: Clip, position: int) -> None:
            if position >= recording.stored_until[clip.number]:
                found = ((track, self._sighting(track, recording.camera)) for track in tracks)
                progress.sightings += [(track.first.clip, new) for track, new in found if new]

        def report(clip: Clip, at: int) -> Progress:
            tracks = {_digest(track): track.save() for track in tracker.open_tracks}
            state = tracker.save(), tracks, _save_detection(detection)
            progress.checkpoint, progress.watched = (
                Checkpoint(clip.number, clip.origin, *state),
                at - reported,
            )
            return progress

        for sample in self._samples(recording, detection, decoded):
            while clips[current].number != sample.clip.number:
                _finish(clips[current], decoded, progress)
                current += 1
            if reported + REPORT_EVERY <= sample.at < sample.clip.end:
                progress.reached[sample.clip.number] = sample.frame.position
                yield report(sample.clip, sample.at)
                progress, reported = Progress(recording.camera, sample.clip.number), sample.at
            keep(
                tracker.follow(sample), sample.clip, min(sample.frame.position, sample.clip.length)
            )
            detection, panned = sample.detection, panned + sample.has_panned
            if sample.has_panned and panned == PANNED_SAMPLES:
                progress.notes.append(
                    f"{sample.clip.path}: the camera moves, first near "
                    f"{times.as_clock(sample.frame.position)}. It should be fixed: "
                    "vehicles may count twice, and only what the detector calls one is kept"
                )
            if self.annotate:
                self.annotate(sample, tracker.open_tracks)
        # These are stored as they stand, and stored again if the recording turns out to go on.
        keep([track for track in tracker.open_tracks if track.counts], clips[-1], clips[-1].length)
        for clip in clips[current:]:
            _finish(clip, decoded, progress)
        yield report(clips[-1], clips[-1].end)

    def _samples(
        self, recording: Recording, detection: Detection | None, decoded: dict[int, int]
    ) -> Iterator[Sample]:
        """`decoded` gets the place up to which each clip's frames came."""
        after = recording.checkpoint.tracker["now"]

        def frames(clip: Clip) -> Iterator[Frame]:
            decoded[clip.number] = last = start = max(after + 1 - clip.origin, 0)
            for frame in decode(clip.path, start, clip.rate):
                decoded[clip.number], last = 2 * frame.position - last, frame.position
                yield frame

        if self.detector is None:
            for clip in recording.clips:
                yield from given_samples(clip, frames(clip), MotFile(self.boxes[clip.path]))
        else:
            every = ((clip, frame) for clip in recording.clips for frame in frames(clip))
            yield from detected_samples(every, self.detector, recording.rate, after, detection)

    def _sighting(self, track: Track, camera: str) -> NewSighting | None:
        """Its path, scene and time are left to whoever knows its first clip."""
        crops = [shot.jpeg for shot in track.shots]
        views = self.embedder.describe([Encoded("a crop", crop) for crop in crops]).each()
        if not (track.is_named or any(view.is_vehicle for view in views)):
            return None
        places = {place.at: place.box for place in (*track.trajectory, track.last)}
        points = np.array([(at - track.first.at, *box) for at, box in places.items()])
        left, top, right, bottom = track.shots[0].place.box
        return NewSighting(
            digest=_digest(track),
            camera=camera,
            path="",
            described=merge(views),
            crops=crops,
            side=min(right - left, bottom - top),
            length=track.last.at - track.first.at,
            position=track.first.position,
            trajectory=Trajectory(track.frame_size, points, track.last.clip),
            places={n: CropPlace(*shot.place[1:]) for n, shot in enumerate(track.shots)},
        )


def _digest(track: Track) -> bytes:
    """A track is known by where it began, so it stays the same sighting as it goes on."""
    return hashlib.sha256(repr((*track.first[1:], track.number)).encode()).digest()[:16]


def _finish(clip: Clip, decoded: Mapping[int, int], progress: Progress) -> None:
    progress.reached[clip.number] = clip.length + FINISHED
    if (length := decoded[clip.number]) < clip.length - SLACK or not length:
        progress.shortened[clip.number] = length
        progress.notes.append(cut_off(clip.path, length, clip.length))


def _save_detection(detection: Detection | None) -> dict[str, Any] | None:
    if detection is None:
        return None
    picture = base64.b64encode(detection.thumbnail.tobytes()).decode()
    return {"thumbnail": picture, "boxes": [array.tolist() for array in detection.boxes]}


def _load_detection(saved: dict[str, Any] | None) -> Detection | None:
    if saved is None:
        return None
    picture = np.frombuffer(base64.b64decode(saved["thumbnail"]), np.uint8).reshape(THUMBNAIL[::-1])
    corners, *rest = map(np.array, saved["boxes"], (float, float, bool, np.int64))
    return Detection(picture, Boxes(corners.reshape(-1, 4), *rest))
