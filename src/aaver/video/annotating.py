"""A video of the frames that were looked at, with each track's box and number."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from PIL import ImageDraw, ImageFont

from aaver.errors import UsageError
from aaver.files import replacing
from aaver.outputs import check_output, head
from aaver.video.frames import open_video
from aaver.video.sampling import Sample
from aaver.video.track import Track

COLOURS = ("#ffd23f", "#4cd7ff", "#ff9de2", "#7dff8a", "#ff9a52", "#c3a6ff")
LONGEST_PAUSE = 1000  # gaps in the recording shrink to this

Annotate = Callable[[Sample, list[Track]], None]


def check_annotated(path: Path, inputs: Iterable[object]) -> None:
    if path.suffix.lower() != ".mp4":
        raise UsageError(f"{path}: an annotated video's name must end in .mp4")
    check_output(path, "an annotated video", _is_annotated, inputs)


def _is_annotated(path: Path) -> bool:
    """Ours have x264's settings for `veryfast`, a rare time base, no sound and no date."""
    with open_video(path) as container:
        is_bare = len(container.streams) == 1 and "creation_time" not in container.metadata
        has_our_clock = container.streams.video[0].time_base == Fraction(1, 16000)
    return is_bare and has_our_clock and b" subme=2 " in head(path)


@contextmanager
def annotating(path: Path) -> Iterator[Annotate]:
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        av.open(file, "w", "mp4") as container,
    ):
        stream = container.add_stream("libx264", options={"preset": "veryfast"})
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        clock, before = 0, None

        def annotate(sample: Sample, tracks: list[Track]) -> None:
            nonlocal clock, before
            if before is None:  # H.264 needs even sides
                stream.codec_context.width, stream.codec_context.height = (
                    side // 2 * 2 for side in sample.frame.size
                )
            else:
                clock += min(max(sample.at - before, 1), LONGEST_PAUSE)
            before, image = sample.at, sample.frame.image.copy()
            draw, font = ImageDraw.Draw(image), ImageFont.load_default(max(14, image.height // 24))
            for track in tracks:
                if track.last.at == sample.at and (track.is_named or track.counts):
                    box, colour = track.last.box, COLOURS[track.number % len(COLOURS)]
                    draw.rectangle(box, outline=colour, width=3)
                    corner = (box[0] + 6, box[1] + 3)
                    draw.text(
                        corner, str(track.number), colour, font, stroke_width=2, stroke_fill="black"
                    )
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = clock, Fraction(1, 1000)
            container.mux(stream.encode(frame))

        yield annotate
        container.mux(stream.encode(None))
