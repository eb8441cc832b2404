"""Videos of drawn vehicles, with their true boxes, and a detector that sees them."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from aaver.datasets.drawn import Camera, Car, render
from aaver.video.boxes import UNTRACKED, Boxes
from aaver.video.detector import Detector

SIZE, ROAD, WIDTH = (640, 240), (110, 110, 110), 128
CROSSING = 3  # seconds


@cache
def drawing(vehicle, azimuth):
    return render(Car.random(np.random.default_rng(vehicle)), Camera(20, 1, ROAD), azimuth, WIDTH)[
        0
    ]


@dataclass
class Drive:
    """A vehicle that enters on the right at `at` seconds, and may stop or vanish half way."""

    vehicle: int
    at: float
    lane: int = 0
    azimuth: float = 60
    stop: float = 0
    hidden: float = 0

    def left(self, second):
        since, half = second - self.at, CROSSING / 2
        driven = since if since < half else max(half, since - self.stop)
        if 0 < driven < CROSSING and not abs(since - half - self.stop / 2) < self.hidden / 2:
            return round(SIZE[0] - (SIZE[0] + WIDTH) * driven / CROSSING)
        return None


def film(path, drives, seconds, begin=0, moments=None, turned=False, created=None, keys=10):
    """Write the seconds from `begin` on, and their tracks in MOT format beside them."""
    rows = []
    with av.open(str(path), "w") as container:
        if created:
            container.metadata["creation_time"] = created
        options = {"preset": "ultrafast", "g": str(keys)}
        stream = container.add_stream("libx264", 10, options=options)
        stream.codec_context.width, stream.codec_context.height = SIZE[::-1] if turned else SIZE
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if turned:
            stream.set_display_rotation(90)
        for number, second in enumerate(moments or np.arange(0, seconds, 0.1), start=1):
            image = Image.new("RGB", SIZE, ROAD)
            for track, drive in enumerate(drives):
                if (left := drive.left(begin + second)) is not None:
                    car, top = drawing(drive.vehicle, drive.azimuth), 15 + 115 * drive.lane
                    image.paste(car, (left, top))
                    rows.append(f"{number},{track},{left},{top},{car.width},{car.height},1\n")
            frame = av.VideoFrame.from_image(image.rotate(-90, expand=True) if turned else image)
            frame.pts, frame.time_base = round(1000 * second), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    path.with_suffix(".txt").write_text("".join(rows))
    return path


class Blobs(Detector):
    """Finds whatever is not road."""

    def __init__(self):
        self.calls = 0

    def __reduce__(self):
        return Blobs, ()

    def find(self, image, size=None):
        self.calls += 1
        differs = np.abs(np.asarray(image.reduce(2), int) - ROAD).max(axis=2) > 25
        blobs = ndimage.find_objects(ndimage.label(ndimage.maximum_filter(differs, 7))[0])
        corners = 2.0 * np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in blobs], (-1, 4))
        sure = np.ones(len(corners))
        return Boxes(corners, sure, sure > 0, np.full(len(corners), UNTRACKED))


def repack(source, path, first=0, count=None, stamp=lambda number, seconds: seconds):
    """Copy some of a video's packets into another file, unchanged but for their times."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux(video=0) if packet.size][first:][:count]
        zero = packets[0].pts
        for number, packet in enumerate(packets):
            seconds = stamp(number, float((packet.pts - zero) * packet.time_base))
            packet.pts = packet.dts = round(seconds / packet.time_base)
            packet.stream = stream
            new.mux(packet)
    return path


def seconds(gallery):
    """Return when each sighting began, after the hour."""
    times = (sighting.time for sighting in gallery.sightings())
    return sorted(time.minute * 60 + time.second + time.microsecond / 1e6 for time in times)
