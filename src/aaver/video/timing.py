"""A video's packets on one steady clock, whatever its own stamps do."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, pairwise
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.format import Flags

from aaver.video.clip import Jump

Packet: TypeAlias = "av.Packet[Any]"

# In a format whose stamps may jump, a longer step forwards is a jump. It is FFmpeg's own threshold.
JUMP_FORWARDS = 10_000
# A step back is one too, unless reordered frames explain it, or Dahua's resetting of each second.
REORDERED_FRAMES, DAHUA_DRIFT = 4, 2000
LONGEST_REORDERING = 2000  # from decoding a frame to showing it
USUAL_RATE = 25  # only for the length of a single frame that nothing else tells


def has_no_stamps(container: InputContainer) -> bool:
    return bool(container.format.flags & Flags.no_timestamps.value)


def may_jump(container: InputContainer) -> bool:
    """Recorders' formats are made to be cut and joined, and FFmpeg flags them so."""
    return bool(container.format.flags & Flags.ts_discont.value)


class Clock:
    """Gives each packet a `pts` that counts from the first frame. `rate` is for raw streams."""

    def __init__(self, container: InputContainer, rate: float | None = None) -> None:
        self._container, self._stream = container, container.streams.video[0]
        assert self._stream.time_base is not None
        self.tick = 1000 * self._stream.time_base  # a stamp's unit, in milliseconds
        named = self._stream.codec_context.framerate if has_no_stamps(container) else None
        self.step = 1000 / Fraction(str(rate or named or self._stream.guessed_rate or USUAL_RATE))
        self.jumps: list[Jump] = []

    def packets(self) -> Iterator[Packet]:
        """Yield the packets in the order of decoding, up to any damage that ends the reading."""
        if has_no_stamps(self._container):
            for packet in self._demuxed():
                packet.pts = packet.dts = None
                yield packet
        elif may_jump(self._container):
            yield from self._steadied()
        else:
            for packet in self._demuxed():
                if packet.pts is not None:
                    packet.pts -= self._stream.start_time or 0
                yield packet

    def _demuxed(self) -> Iterator[Packet]:
        with suppress(av.FFmpegError):
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)

    def _steadied(self) -> Iterator[Packet]:
        step, clock, before = round(self.step / self.tick), None, None
        back = (
            DAHUA_DRIFT if self._container.format.name == "dhav" else REORDERED_FRAMES * self.step
        )
        forwards = max(Fraction(JUMP_FORWARDS), 2 * self.step)
        for packet, following in pairwise(chain(self._demuxed(), [None])):
            assert packet is not None
            stamp, after = _decoded_at(packet), following and _decoded_at(following)
            delay = 0 if stamp is None or packet.pts is None else packet.pts - stamp
            if not 0 <= delay * self.tick <= LONGEST_REORDERING:
                delay = 0
            if clock is None:
                clock = -delay
            elif stamp is None or before is None or is_stray(before, stamp, after):
                clock, stamp = clock + step, None if before is None else before + step
            elif -back <= (stamp - before) * self.tick <= forwards:
                clock += stamp - before
            else:
                clock += step
                jump = (clock * self.tick, (stamp - before - step) * self.tick)
                self.jumps.append(Jump(*map(round, jump)))
            before, packet.dts, packet.pts = stamp, clock, clock + delay
            yield packet


def _decoded_at(packet: Packet) -> int | None:
    return packet.pts if packet.dts is None else packet.dts


def is_stray(before: float, stamp: float, after: float | None) -> bool:
    """One damaged stamp lies outside its neighbours, which are in order."""
    return after is not None and before <= after and not before <= stamp <= after
