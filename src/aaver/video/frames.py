"""Decoding a video file into upright frames, timed by the stream's own stamps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image

from aaver.errors import AaverError

THUMBNAIL = (192, 108)


@dataclass(frozen=True)
class Frame:
    number: int  # from 1, where decoding began
    position: int  # in the file
    raw: av.VideoFrame

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.raw.width, self.raw.height
        return (height, width) if self._turns % 2 else (width, height)

    @cached_property
    def image(self) -> Image.Image:
        return Image.fromarray(np.rot90(self.raw.to_ndarray(format="rgb24"), self._turns))

    def thumbnail(self) -> NDArray[np.int16]:
        return (
            self.raw.reformat(*THUMBNAIL, "gray", interpolation="AREA")
            .to_ndarray()
            .astype(np.int16)
        )

    @property
    def _turns(self) -> int:
        return round(self.raw.rotation / 90)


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


def decode(path: Path, start: int = 0) -> Iterator[Frame]:
    """Yield the frames from `start` on that can be decoded. Damage costs only what it hits."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        assert stream.time_base is not None
        tick, zero = 1000 * stream.time_base, stream.start_time or 0
        step = 1000 / (stream.guessed_rate or 25)
        if start and stream.start_time is not None:
            with suppress(av.FFmpegError):
                container.seek(zero + int(start / tick), stream=stream)
        position = -step
        for number, raw in enumerate(_frames(container), start=1):
            # Raw streams have no stamps, and a damaged one may step back.
            position = (
                position + step if raw.pts is None else max(position, (raw.pts - zero) * tick)
            )
            if position >= start:
                yield Frame(number, round(position), raw)


def _frames(container: InputContainer) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.FFmpegError):
                yield from stream.decode(packet)
    with suppress(av.FFmpegError):  # what the decoder still holds when a file is cut off
        yield from stream.decode(None)
