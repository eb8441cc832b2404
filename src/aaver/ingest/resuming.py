"""The one place that knows how to go on.

However a recording is cut into files, grown, stopped or added again, the gallery ends as after one
`add` of the whole. Three rules give that:

- A clip is known by its content, or by its beginning if it has grown.
- Sightings are stored together with a checkpoint of all that the tracker knows at that place.
- The end of the input is only another checkpoint. The tracks that are open there are stored as they
  stand, and a clip that follows takes them up again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aaver.errors import AaverError, command
from aaver.files import source_name
from aaver.gallery import recordings
from aaver.gallery.cameras import Camera, camera_key, ensure_cameras
from aaver.gallery.database import Connection, Database
from aaver.gallery.recordings import Checkpoint, StoredClip, Timeline
from aaver.gallery.storing import Added, store
from aaver.ingest.settings import OPTIONS, VideoSettings
from aaver.ingest.tracks import Progress, Recording
from aaver.video.clip import Clip
from aaver.video.detector import default_identity
from aaver.video.ordering import gap_between
from aaver.video.probing import begins_with
from aaver.video.sampling import DEFAULT_RATE
from aaver.video.tracking import Tracker

MOST_NAMED = 20  # files in a command that an error gives; beyond that, their folders


def plan(
    database: Database, cameras: Mapping[str, list[Clip]], settings: VideoSettings, result: Added
) -> list[Recording]:
    """Register the clips. Return what is left to watch or, to annotate it, all of it."""
    planned: list[Recording] = []
    with database.writing() as connection:
        for name, clips in cameras.items():
            camera = ensure_cameras(connection, [name])[camera_key(name)]
            planner = _Planner(database.name, connection, camera, settings, result)
            planned += planner.recordings(planner.register(clips))
    return planned


def store_progress(database: Database, model: str, progress: Progress, result: Added) -> None:
    assert progress.checkpoint is not None
    with database.writing() as connection:
        watched = recordings.require_clips(connection, list(progress.reached))
        if all(at <= watched[clip].stored_until for clip, at in progress.reached.items()):
            return  # it is only being annotated, or another command was faster
        mentioned = (p.clip for _, new in progress.sightings for p in new.places.values())
        clips = recordings.read_numbered(
            connection, {*mentioned, *(n for n, _ in progress.sightings)}
        )
        located = [
            replace(
                new,
                camera=clip.camera,
                path=f"{clip.path}#t={new.position / 1000:.2f}",
                scene=clip.digest,
                time=None if clip.time is None else clip.time + new.position,
                places={rank: p for rank, p in new.places.items() if p.clip in clips},
            )
            for number, new in progress.sightings
            if (clip := clips.get(number))
        ]
        store(connection, model, located, result)
        recordings.advance(connection, progress.reached, [progress.since], progress.checkpoint)
        for number, length in progress.shortened.items():
            recordings.shorten(connection, number, length)
    result.notes += progress.notes


@dataclass
class _Planner:
    gallery: str
    connection: Connection
    camera: Camera
    settings: VideoSettings
    result: Added

    def register(self, clips: list[Clip]) -> list[Clip]:
        """Return the clips with their numbers in the gallery."""
        everyones = recordings.read_clips(self.connection)
        stored = [clip for clip in everyones if clip.camera == self.camera.name]
        self._refuse_doubles(clips, [clip for clip in everyones if clip.camera != self.camera.name])
        earlier = self._earlier_selves(clips, stored)
        self._refuse_changes(earlier)
        taken = {old.number for old in earlier.values()}
        others = Timeline(clip for clip in stored if clip.number not in taken)
        clashes = [(clip, other) for clip in clips if (other := others.clash(clip))]
        if clashes := [
            (c, other) for c, other in clashes if c not in earlier or earlier[c].digest != c.digest
        ]:
            raise AaverError(
                f"{clashes[0][0].path}: this camera's {clashes[0][1].path} covers the same "
                "time, so vehicles would count twice; give another --camera or --start, or erase "
                f"the earlier one with {self._removal([other for _, other in clashes])}"
            )
        numbered = [replace(clip, number=self._store(clip, earlier.get(clip))) for clip in clips]
        self.result.present += recordings.count_sightings_in(self.connection, self.camera.id, clips)
        return numbered

    def recordings(self, clips: list[Clip]) -> Iterator[Recording]:
        stored = {c.number: c for c in recordings.read_clips(self.connection, self.camera.id)}
        timeline, everything = Timeline(stored.values()), self.settings.annotate is not None
        runs: list[tuple[Clip | None, list[Clip]]] = []  # each after the clip that comes before it
        for before, clip in zip([None, *clips], clips, strict=False):
            own = stored[clip.number]
            if own.is_finished and not everything:
                continue
            is_begun = not everything and own.settings is not None and own.stored_until > 0
            if runs and runs[-1][1][-1] is before and clip.origin <= before.end and not is_begun:
                runs[-1][1].append(clip)
            else:
                runs.append((before if clip.time is None else timeline.before(clip), [clip]))
        for before, run in runs:
            first = stored[run[0].number]
            if (first.settings or {}).get("boxes") and not self.settings.boxes:
                raise AaverError(f"{first.path}: it was begun with --boxes, so give them again")
            checkpoint, origin = self._start(
                first, stored[before.number] if before else None, everything
            )
            yield Recording(
                self.camera.name,
                [replace(clip, origin=clip.origin - run[0].origin + origin) for clip in run],
                self.settings.fps or (first.settings or {}).get("fps", DEFAULT_RATE),
                {clip.number: stored[clip.number].stored_until for clip in run},
                checkpoint,
            )

    def _start(
        self, clip: StoredClip, before: StoredClip | None, afresh: bool
    ) -> tuple[Checkpoint, int]:
        """Return the checkpoint to go on from, and the clip's origin by that checkpoint's clock."""
        if not afresh and (own := recordings.read_checkpoint(self.connection, clip.number)):
            return own, own.origin
        if not afresh and before and before.is_finished and clip.resume_at <= 0:
            gap = 0 if clip.time is None else gap_between(before, clip)
            if gap <= 0 and (last := recordings.read_checkpoint(self.connection, before.number)):
                return last, last.origin + before.length + gap
        # Format 1 kept only a place before the tracks that were open.
        now = -1 if afresh else max(clip.resume_at, 0) - 1
        return Checkpoint(clip.number, 0, Tracker().save() | {"now": now}, {}, None), 0

    def _earlier_selves(
        self, clips: list[Clip], stored: list[StoredClip]
    ) -> dict[Clip, StoredClip]:
        by_digest, by_path = {c.digest: c for c in stored}, {c.path: c for c in stored}
        found = {clip: by_digest[clip.digest] for clip in clips if clip.digest in by_digest}
        timeline, taken = Timeline(stored), {old.number for old in found.values()}
        for clip in (clip for clip in clips if clip not in found):
            for old in (by_path.get(Path(source_name(clip.path))), *timeline.starting_with(clip)):
                if old and old.number not in taken and begins_with(clip, old.beginning):
                    found[clip] = old
                    taken.add(old.number)
        return found

    def _store(self, clip: Clip, old: StoredClip | None) -> int:
        typed = self.settings.typed(clip)
        if old is None:
            defaults = (
                {} if "boxes" in typed else {"fps": DEFAULT_RATE, "detector": default_identity()}
            )
            return recordings.insert_clip(self.connection, self.camera, clip, defaults | typed)
        if old.digest != clip.digest:
            last = recordings.read_checkpoint(self.connection, old.number)
            at = (
                last.tracker["now"] - last.origin + 1 if last else min(old.stored_until, old.length)
            )
            # If only its wrapping is new, no frame is left to watch.
            is_done = old.is_finished and clip.beginning == old.beginning and not last
            settings = {**(old.settings or {}), **typed}
            at = clip.length + recordings.FINISHED if is_done else max(at, 0)
            recordings.replace_clip(self.connection, self.camera, old, clip, at, settings)
        elif old.settings is None and typed:
            self.result.notes.append(
                f"{clip.path}: an older aaver added it, and kept no settings; to redo it with "
                f"these, first run {self._removal([old])}"
            )
        return old.number

    def _refuse_changes(self, earlier: Mapping[Clip, StoredClip]) -> None:
        """Only what was typed counts, so a new default redoes nothing."""
        changed = {
            old: change for clip, old in earlier.items() if (change := self._change(clip, old))
        }
        if changed:
            old, change = next(iter(changed.items()))
            raise AaverError(
                f"{old.path}: it was added before, with {change}. To redo it, erase its sightings "
                f"with {self._removal(list(changed))}, and run this command again"
            )

    def _change(self, clip: Clip, old: StoredClip) -> str | None:
        is_typed = clip.time is not None and (
            clip.time != clip.stamp or self.settings.start is not None
        )
        if is_typed and clip.time != old.time:
            return "another time" if old.time is not None else "no time"
        typed: dict[str, Any] = self.settings.typed(clip)
        for key, value in typed.items() if old.settings is not None else ():
            have_grown = (
                key == "boxes" and clip.digest != old.digest and key in (old.settings or {})
            )
            if (old.settings or {}).get(key) != value and not have_grown:
                return f"another {OPTIONS[key]}"
        return None

    def _refuse_doubles(self, clips: list[Clip], elsewhere: list[StoredClip]) -> None:
        """One video under two cameras would make every vehicle a trip of no time."""
        others = {clip.digest: clip for clip in elsewhere}
        for clip in clips:
            if (other := others.get(clip.digest)) is None:
                continue
            said = f"{clip.path}: it was added before, under the camera {other.camera}"
            if None not in (clip.time, other.time) and clip.time != other.time:
                self.result.notes.append(said)
                continue
            doubles = [others[c.digest] for c in clips if c.digest in others]
            rename = command("gallery", "rename", self.gallery, other.camera, self.camera.name)
            raise AaverError(
                f"{said}. If that is this camera, run {rename}; if only the video was misplaced, "
                f"erase it there with {self._removal(doubles)}, and run this command again"
            )

    def _removal(self, clips: Sequence[StoredClip]) -> str:
        paths = list(dict.fromkeys(clip.path for clip in clips))
        folders = list(dict.fromkeys(path.parent for path in paths))
        if len(paths) > MOST_NAMED:
            stored = recordings.read_clips(self.connection)
            below = {
                c.path
                for c in stored
                if c.camera == clips[0].camera and not set(folders).isdisjoint(c.path.parents)
            }
            paths = folders if below == set(paths) else paths
        named = (word for path in paths for word in ("--recording", path))
        return command("remove", self.gallery, "--camera", clips[0].camera, *named, "--yes")
