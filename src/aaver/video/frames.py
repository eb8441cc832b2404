"""Decoding a video file into upright frames of the shape in which they are shown."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image

from aaver.errors import AaverError
from aaver.video.timing import Clock, Packet, is_stray

THUMBNAIL = (192, 108)
SQUEEZES = (0.25, 4)  # beyond these, a pixel's stated shape is damage

Thumbnail = NDArray[np.uint8]  # (108, 192), grey and upright


@dataclass(frozen=True)
class Frame:
    number: int  # from 1
    position: int  # in the file
    raw: av.VideoFrame
    pixel_shape: Fraction = Fraction(1)  # its width over its height

    @property
    def stored_size(self) -> tuple[int, int]:
        return self._upright(self.raw.width, self.raw.height)

    @property
    def size(self) -> tuple[int, int]:
        return self._upright(self._width, self.raw.height)

    @cached_property
    def image(self) -> Image.Image:
        pixels = self.raw.to_ndarray(width=self._width, height=self.raw.height, format="rgb24")
        return Image.fromarray(np.rot90(pixels, self._turns))

    def thumbnail(self) -> Thumbnail:
        small = self.raw.reformat(*self._upright(*THUMBNAIL), "gray", interpolation="AREA")
        return np.rot90(small.to_ndarray(), self._turns).astype(np.uint8)

    @property
    def _width(self) -> int:
        return max(round(self.raw.width * self.pixel_shape), 1)

    @property
    def _turns(self) -> int:
        return round(self.raw.rotation / 90)

    def _upright(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._turns % 2 else (width, height)


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist that is named like a video must not send FFmpeg to the network.
        options = {"protocol_whitelist": "file"}
        container = av.open(f"file:{path.absolute()}", options=options)
    except av.FFmpegError as error:
        raise AaverError(f"{path}: not a readable video ({error.strerror})") from None
    with container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise AaverError(f"{path}: it holds no video that can be decoded")
        yield container


def decode(path: Path, start: int = 0, rate: float | None = None) -> Iterator[Frame]:
    """Yield the frames from `start` on that can be decoded. Damage costs only what it hits."""
    with open_video(path) as container:
        stream, clock = container.streams.video[0], Clock(container, rate)
        stream.codec_context.thread_type = "AUTO"
        shape = Fraction(str(stream.sample_aspect_ratio or 1))
        shape = shape if SQUEEZES[0] <= shape <= SQUEEZES[1] else Fraction(1)
        packets, position, number = _Skipping(clock, start), -float(clock.step), 0
        for raw, following in pairwise(chain(_frames(stream, packets), [None])):
            assert raw is not None
            stamp, after = (
                None if f is None or f.pts is None else float(f.pts * clock.tick)
                for f in (raw, following)
            )
            if stamp is None:
                stamp = position + float(clock.step)
            elif number and after is not None and is_stray(position, stamp, after):
                stamp = (position + after) / 2
            position = max(position, stamp)
            number += raw.pts is None or round(position) >= start
            if round(position) >= start:
                yield Frame(packets.before + number, round(position), raw, shape)


class _Skipping:
    """A clock's packets, from the last key-frame before `start`.

    Reading up to it is fast beside decoding, and right in formats in which seeking is not.
    """

    def __init__(self, clock: Clock, start: int) -> None:
        self._clock, self._start = clock, start
        self.before = 0  # the frames that are shown before `start`

    def __iter__(self) -> Iterator[Packet]:
        held: list[Packet] | None = []
        for packet in self._clock.packets():
            is_early = packet.pts is not None and round(packet.pts * self._clock.tick) < self._start
            self.before += is_early and (packet.pts or 0) >= 0
            if held is not None and is_early:
                held = [] if packet.is_keyframe else held
                held.append(packet)
            else:
                yield from [*(held or ()), packet]
                held = None


def _frames(stream: av.VideoStream, packets: Iterable[Packet]) -> Iterator[av.VideoFrame]:
    for packet in packets:
        with suppress(av.FFmpegError):
            yield from stream.decode(packet)
    with suppress(av.FFmpegError):  # what the decoder still holds
        yield from stream.decode(None)
