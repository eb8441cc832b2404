"""Following vehicles from frame to frame, across the cuts between files and across a stop."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import supervision
from trackers import CBIoUTracker

from aaver.video.boxes import UNTRACKED, Corners, overlap
from aaver.video.detector import SURE
from aaver.video.sampling import Sample
from aaver.video.track import SAME_PLACE, Track

# How long a vehicle may be out of sight: when it moves, when it stands, and at the frame's edge,
# where the next to enter would be taken for it.
HIDDEN, HIDDEN_PARKED, HIDDEN_AT_EDGE = 2500, 60_000, 700
ACROSS_A_CUT = 0.2  # the overlap of a vehicle's boxes on either side of it
# The library's filters cannot be saved, but their input can. So that this stays short, every run
# starts them afresh at each chapter of a recording, from the last few seconds.
CHAPTER, WARM_UP = 20_000, 2 * HIDDEN
# A user's id is another vehicle's once it turns up this many box sizes off the first one's way.
ASTRAY = 1.5


class Step(NamedTuple):
    """One sample as the library saw it, and the number of the track that each row went to."""

    at: int
    corners: list[list[float]]
    scores: list[float]
    owners: list[int | None]


class Tracker:
    """Gives the library's ids, or the user's, to tracks, and mends the breaks that it can tell."""

    _by_id: dict[Hashable, Track]

    def __init__(self, saved: dict[str, Any] | None = None, tracks: Iterable[Track] = ()) -> None:
        """Go on from what `save` returned, and the tracks that were open then."""
        self.now: int = saved["now"] if saved else -1  # the last sample's place
        self._numbered: int = saved["numbered"] if saved else 0
        self._steps = [Step(*step) for step in saved["steps"]] if saved else []
        self._replay(tracks)

    @property
    def open_tracks(self) -> list[Track]:
        return sorted(self._by_id.values(), key=lambda track: track.number)

    def save(self) -> dict[str, Any]:
        return {"now": self.now, "numbered": self._numbered, "steps": list(self._steps)}

    def follow(self, sample: Sample) -> list[Track]:
        """Take the next sample. Return the tracks that it shows to have ended."""
        if sample.at <= self.now:
            return []
        if sample.at // CHAPTER != self.now // CHAPTER:
            self._steps = [step for step in self._steps if step.at >= sample.at - WARM_UP]
            self._replay(self.open_tracks)
        self.now, boxes = sample.at, sample.boxes
        step = Step(
            sample.at, boxes.corners.tolist(), boxes.scores.tolist(), [None] * len(boxes.scores)
        )
        ids: dict[Hashable, int]
        if is_given := bool((boxes.tracks != UNTRACKED).any()):  # each file may number them anew
            ids = {(sample.clip.number, key): row for row, key in enumerate(boxes.tracks.tolist())}
        else:
            ids = self._ids(step)
            self._steps.append(step)
        ended = [
            track
            for key, track in self._by_id.items()
            if self._is_gone(track)
            or (is_given and key in ids and self._is_astray(track, boxes.corners[ids[key]]))
        ]
        self._by_id = {key: track for key, track in self._by_id.items() if track not in ended}
        for key, row in sorted(ids.items(), key=lambda pair: (pair[0] not in self._by_id, pair[1])):
            if key not in self._by_id:
                self._by_id[key] = self._take_up(sample, boxes.corners[row])
            track = self._by_id[key]
            track.see(sample, row)
            step.owners[row] = track.number
            if is_given:
                track.given_id = int(boxes.tracks[row])
        for track in self._by_id.values():
            track.is_shaken |= sample.has_panned
        return sorted((track for track in ended if track.counts), key=lambda track: track.number)

    def _replay(self, tracks: Iterable[Track]) -> None:
        # Widened boxes still overlap when a vehicle moves its own length between two samples.
        self._library = CBIoUTracker(
            lost_track_buffer=30 * HIDDEN // 1000,
            track_activation_threshold=SURE,
            high_conf_det_threshold=SURE,
            minimum_iou_threshold_first_assoc=0.15,
            minimum_iou_threshold_second_assoc=0.4,
            minimum_iou_threshold_unconfirmed_assoc=0.1,
            instant_first_frame_activation=False,
            buffer_ratio_first=0.4,
        )
        keys: dict[int | None, Hashable] = {}
        for step in self._steps:
            ids = self._ids(step)
            keys = {number: key for number, key in keys.items() if key not in ids}
            keys |= {step.owners[row]: key for key, row in ids.items()}
        self._by_id = {
            keys.get(track.number, track)
            if track.given_id is None
            else (track.last.clip, track.given_id): track
            for track in tracks
        }

    def _ids(self, step: Step) -> dict[Hashable, int]:
        """Return the row of each box that the library puts into a track."""
        detections = supervision.Detections(
            np.array(step.corners).reshape(-1, 4),
            confidence=np.array(step.scores),
            class_id=np.arange(len(step.scores)),
        )
        found = self._library.update(detections, timestamp=step.at / 1000)
        pairs = zip(found.tracker_id, found.class_id, strict=True) if len(found) else ()  # type: ignore[arg-type]
        return {int(key): int(row) for key, row in pairs if key != UNTRACKED}

    def _take_up(self, sample: Sample, box: Corners) -> Track:
        """Return the track that a new id goes on with, or a new one."""
        scores = {key: self._fit(track, sample, box) for key, track in self._by_id.items()}
        if any(scores.values()):
            return self._by_id.pop(
                max(scores, key=lambda key: (scores[key], -self._by_id[key].number))
            )
        self._numbered += 1
        return Track.begin(self._numbered, sample, box)

    def _fit(self, track: Track, sample: Sample, box: Corners) -> float:
        hidden, shared = self.now - track.last.at, float(overlap(track.last.corners, box))
        is_renumbered = track.given_id is not None and track.last.clip != sample.clip.number
        after_a_cut = is_renumbered and hidden < HIDDEN_AT_EDGE and shared > ACROSS_A_CUT
        still_parked = track.is_parked and shared > SAME_PLACE
        return shared if hidden and (after_a_cut or still_parked) else 0

    def _is_gone(self, track: Track) -> bool:
        waits = track.is_parked or track.given_id is not None
        patience = HIDDEN_PARKED if waits else HIDDEN_AT_EDGE if track.is_cut else HIDDEN
        return self.now - track.last.at > patience

    def _is_astray(self, track: Track, box: Corners) -> bool:
        """Tools reuse ids. The same vehicle is somewhere along the way that it was going."""
        last, hidden = track.last, self.now - track.last.at
        earlier = [place for place in track.trajectory[-4:] if place.at < last.at]
        if not earlier or overlap(last.corners, box) > SAME_PLACE:
            return False
        here, there, before = (
            c.reshape(2, 2).mean(axis=0) for c in (last.corners, box, earlier[0].corners)
        )
        size = max(*last.corners[2:] - last.corners[:2], *box[2:] - box[:2])
        way = (here - before) / (last.at - earlier[0].at) * hidden
        has_left = not ((here + way > 0) & (here + way < track.frame_size)).all()
        if has_left and track.is_cut and hidden > HIDDEN_AT_EDGE and not track.is_parked:
            return True
        along = np.clip((there - here) @ way / max(way @ way, 1e-9), 0, 2)
        return bool(
            np.linalg.norm(here + along * way - there)
            > (ASTRAY + hidden / HIDDEN * track.is_parked) * size
        )
