"""Following vehicles from frame to frame, across the cuts between files."""

from collections.abc import Hashable
from itertools import count

import numpy as np
import supervision
from trackers import CBIoUTracker

from aaver.video.boxes import UNTRACKED, Corners, overlap
from aaver.video.detector import SURE
from aaver.video.recording import Clip
from aaver.video.sampling import Sample
from aaver.video.track import SAME_PLACE, Track

# How long a vehicle may be out of sight: when it moves, when it stands, and at the frame's edge,
# where the next to enter would be taken for it.
HIDDEN, HIDDEN_PARKED, HIDDEN_AT_EDGE = 2500, 60_000, 700


class Follower:
    """Gives the tracker's ids, or the user's, to tracks, and mends the breaks that it can tell."""

    def __init__(self) -> None:
        # Widened boxes still overlap when a vehicle moves its own length between two samples.
        self._tracker = CBIoUTracker(
            lost_track_buffer=30 * HIDDEN // 1000,
            track_activation_threshold=SURE,
            high_conf_det_threshold=SURE,
            minimum_iou_threshold_first_assoc=0.15,
            minimum_iou_threshold_second_assoc=0.4,
            minimum_iou_threshold_unconfirmed_assoc=0.1,
            instant_first_frame_activation=False,
            buffer_ratio_first=0.4,
        )
        self._by_id: dict[Hashable, Track] = {}
        self._numbers = count(1)
        self._given: set[Track] = set()
        self._now = -np.inf

    @property
    def open_tracks(self) -> list[Track]:
        return list(self._by_id.values())

    def follow(self, sample: Sample) -> list[Track]:
        """Take the next sample. Return the tracks that it shows to have ended."""
        if sample.at <= self._now:
            return []
        self._now = sample.at
        ended = self._end([track for track in self.open_tracks if self._is_gone(track)])
        ids = self._ids(sample)
        for key, row in sorted(ids.items(), key=lambda pair: pair[0] not in self._by_id):
            if key not in self._by_id:
                self._by_id[key] = self._take_up(sample, sample.boxes.corners[row])
            self._by_id[key].see(sample, row)
            if sample.boxes.tracks[row] != UNTRACKED:
                self._given.add(self._by_id[key])
        return ended

    def finish(self) -> list[Track]:
        return self._end(self.open_tracks)

    def _ids(self, sample: Sample) -> dict[Hashable, int]:
        """Return the row of each box that belongs to a track."""
        boxes = sample.boxes
        if (boxes.tracks != UNTRACKED).any():  # each file may number its tracks anew
            return {(sample.clip.digest, key): row for row, key in enumerate(boxes.tracks)}
        rows = np.arange(len(boxes.scores))
        detections = supervision.Detections(boxes.corners, confidence=boxes.scores, class_id=rows)
        found = self._tracker.update(detections, timestamp=sample.at / 1000)
        pairs = zip(found.tracker_id, found.class_id, strict=True) if len(found) else ()  # type: ignore[arg-type]
        return {key: row for key, row in pairs if key != UNTRACKED}

    def _take_up(self, sample: Sample, box: Corners) -> Track:
        """Return the track that a new id goes on with, or a new one."""
        scores = {key: self._fit(track, sample.clip, box) for key, track in self._by_id.items()}
        if any(scores.values()):
            return self._by_id.pop(max(scores, key=lambda key: scores[key]))
        return Track(next(self._numbers), sample.clip, sample.at, box)

    def _fit(self, track: Track, clip: Clip, box: Corners) -> float:
        hidden, shared = self._now - track.at, float(overlap(track.box, box))
        after_a_cut = track.clip != clip and hidden < HIDDEN_AT_EDGE and shared > 0.2
        still_parked = track.is_parked and shared > SAME_PLACE
        return shared if hidden and (after_a_cut or still_parked) else 0

    def _is_gone(self, track: Track) -> bool:
        waits = track.is_parked or track in self._given
        patience = HIDDEN_PARKED if waits else HIDDEN_AT_EDGE if track.is_cut else HIDDEN
        return bool(self._now - track.at > patience)

    def _end(self, tracks: list[Track]) -> list[Track]:
        """Drop the flickers, and what neither moved nor was called a vehicle."""
        self._by_id = {key: track for key, track in self._by_id.items() if track not in tracks}
        kept = [
            track
            for track in tracks
            if track in self._given or (track.frames > 1 and (track.is_named or track.has_moved))
        ]
        self._given -= set(tracks)
        return kept
