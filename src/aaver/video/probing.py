"""Reading what a video file holds, without decoding it."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import av
from av.container import InputContainer

from aaver import times
from aaver.errors import AaverError
from aaver.files import digest
from aaver.video.clip import DIGEST_BYTES, Beginning, Clip
from aaver.video.frames import open_video
from aaver.video.timing import Clock, has_no_stamps, may_jump

EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)  # a clock that was never set says 1904, 1970 or 2000


def begins_with(clip: Clip, earlier: Beginning) -> bool:
    content = hashlib.sha256()
    with open_video(clip.path) as container:
        for packet in islice(Clock(container).packets(), earlier.packets):
            content.update(packet)
    return bool(earlier.packets) and content.digest()[:DIGEST_BYTES] == earlier.digest


def read_clip(path: Path, rate: float | None = None) -> Clip:
    """Read every packet, and decode none. `rate` is for a raw stream, which has no stamps."""
    # First, so that a file which grows meanwhile is seen to have changed the next time.
    whole = digest(path, DIGEST_BYTES)
    with open_video(path) as container:
        rate = rate if has_no_stamps(container) else None
        clock = Clock(container, rate)
        if has_no_stamps(container) and not (rate or _names_its_rate(container)):
            raise AaverError(
                f"{path}: a raw stream that does not say how many frames a second it has; "
                "give that with --frame-rate"
            )
        content, count, last, length = hashlib.sha256(), 0, b"", 0.0
        for packet in clock.packets():
            content.update(last)
            last, count = bytes(packet), count + 1
            if packet.pts is None:
                length += float(clock.step)
            else:
                shown_for = (packet.duration or 0) * clock.tick or clock.step
                length = max(length, float(packet.pts * clock.tick + shown_for))
        claimed, stamp = _claimed_length(container), _creation_time(container)
    if not count:
        raise AaverError(f"{path}: it holds no video that can be decoded")
    beginning = Beginning(count - 1, content.digest()[:DIGEST_BYTES])
    return Clip(path, whole, round(length), claimed, beginning, stamp, tuple(clock.jumps), rate)


def _names_its_rate(container: InputContainer) -> bool:
    return bool(container.streams.video[0].codec_context.framerate)


def _claimed_length(container: InputContainer) -> int:
    if may_jump(container) or has_no_stamps(container):  # FFmpeg only guesses theirs
        return 0
    stream = container.streams.video[0]
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    return round(1000 * (seconds or (container.duration or 0) / av.time_base))


def _creation_time(container: InputContainer) -> int | None:
    created = (container.streams.video[0].metadata | container.metadata).get("creation_time", "")
    with suppress(ValueError, AaverError):
        stamp = times.to_stored(datetime.fromisoformat(created), ZoneInfo("UTC"))
        return stamp if stamp > 1000 * EARLIEST.timestamp() else None
    return None
