"""Watching a camera's recording, and turning each track into a sighting, with no database."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from aaver.gallery.storing import NewSighting, encode_crop, source_name
from aaver.inference.embedder import Embedder, merge
from aaver.video.annotating import Annotate
from aaver.video.boxes import MotFile, as_box
from aaver.video.detector import Detector
from aaver.video.recording import SLACK, Clip
from aaver.video.sampling import CHAPTER, Sample, detected_samples, given_samples
from aaver.video.track import Track
from aaver.video.tracking import Follower

REPORT_EVERY = 5000  # of the recording
RUN_UP = 2000  # the tracker needs a few samples to pick a vehicle up


@dataclass(frozen=True)
class Stretch:
    """Files that follow one another, and how far earlier runs have come in the recording."""

    camera: str
    clips: list[Clip]
    resume_at: int
    stored_until: Mapping[bytes, int]  # in each file, by its digest


@dataclass
class Progress:
    """Sightings that are complete, and the place in the recording up to which all are."""

    stretch: Stretch
    at: int
    resume_at: int
    sightings: list[NewSighting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shortened: dict[bytes, int] = field(default_factory=dict)  # lengths of files that are cut off


@dataclass(frozen=True)
class Watcher:
    embedder: Embedder
    detector: Detector | None
    boxes: Mapping[Path, Path]  # each video's MOT file, in place of a detector
    rate: float
    annotate: Annotate | None = None

    def __call__(self, stretch: Stretch) -> Iterator[Progress]:
        follower, progress = Follower(), Progress(stretch, stretch.resume_at, stretch.resume_at)

        def keep(tracks: list[Track], clip: Clip, position: int) -> None:
            if position >= stretch.stored_until.get(clip.digest, 0):
                found = (self._sighting(track, stretch.camera) for track in tracks)
                progress.sightings += filter(None, found)

        for clip in stretch.clips:
            given = MotFile(self.boxes[clip.path]) if self.boxes else None
            last, step = None, 0
            for sample in self._samples(clip, given, max(0, stretch.resume_at - clip.origin)):
                if progress.at + REPORT_EVERY <= sample.at < clip.end:
                    begun = (
                        track.first_at
                        for track in follower.open_tracks
                        if track.named or not track.is_parked
                    )
                    progress.at, progress.resume_at = sample.at, min([sample.at, *begun]) - RUN_UP
                    yield progress
                    progress = Progress(stretch, progress.at, progress.resume_at)
                keep(follower.follow(sample), clip, min(sample.frame.position, clip.length))
                if self.annotate:
                    self.annotate(sample, follower.open_tracks)
                last, step = sample.frame, sample.frame.position - (last.position if last else 0)
            decoded = last.position + step if last else 0
            if decoded < clip.length - SLACK or last is None:
                progress.shortened[clip.digest] = decoded
                lengths = (timedelta(seconds=ms // 1000) for ms in (decoded, clip.length))
                progress.notes.append(
                    "{}: cut off; {} of its {} could be decoded".format(clip.path, *lengths)
                )
            elif given and given.last_frame > last.number:
                progress.notes.append(
                    f"{given.path}: it has boxes up to frame {given.last_frame}, "
                    f"but {clip.path} has {last.number} frames"
                )
        keep(follower.finish(), clip, clip.length)
        progress.at = progress.resume_at = clip.end + CHAPTER
        yield progress

    def _samples(self, clip: Clip, given: MotFile | None, start: int) -> Iterator[Sample]:
        if given is not None:
            return given_samples(clip, given)
        assert self.detector is not None
        return detected_samples(clip, start, self.detector, self.rate)

    def _sighting(self, track: Track, camera: str) -> NewSighting | None:
        images = [shot.image for shot in track.shots]
        views = self.embedder.describe(images).each()
        if not (track.is_named or any(view.is_vehicle for view in views)):
            return None
        clip, position = track.first_clip, track.first_at - track.first_clip.origin
        # A track's end is the same wherever a run began, unlike its start.
        ending = repr((track.at - track.clip.origin, as_box(track.box))).encode()
        return NewSighting(
            digest=hashlib.sha256(track.clip.digest + ending).digest()[:16],
            camera=camera,
            path=f"{source_name(str(clip.path), is_kept=True)}#t={position / 1000:.2f}",
            described=merge(views),
            crops=list(map(encode_crop, images)),
            side=min(images[0].size),
            time=None if clip.time is None else clip.time + position,
            length=track.at - track.first_at,
            scene=clip.digest,
            position=position,
        )
