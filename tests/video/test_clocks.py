"""Files as recorders write them: clocks that jump, no stamps, squeezed frames, a loose camera."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import aaver
from aaver.images import Encoded, read_image
from aaver.video.boxes import UNTRACKED, Boxes
from aaver.video.frames import decode
from aaver.video.probing import read_clip
from films import SIZE, WIDTH, Blobs, Drive, film, repack, seconds

START = "2026-04-03 08:00"
DRIVES = [Drive(n, 3 * n + 0.5, lane=n % 2) for n in range(4)]
TIMES = pytest.approx([drive.at for drive in DRIVES], abs=0.55)


@pytest.fixture
def street(small):
    with aaver.Gallery(None, small, zone="UTC") as gallery:
        yield gallery


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "a.mp4", DRIVES, 14)


def watch(gallery, path, **options):
    """Return the notes, and the recorded seconds."""
    notes = gallery.add(path, "north", START, **{"detector": Blobs(), **options}).notes
    return notes, 3600 * gallery.info()["cameras"]["north"]["recorded_hours"]


@pytest.mark.parametrize("jump", [-7, -5, -1000, -3600, 8000])
def test_files_that_were_joined_are_watched_whole(street, video, tmp_path, jump):
    first = repack(video, tmp_path / "a.ts", 0, 70, lambda _, second: 4000 + second)
    second = repack(video, tmp_path / "b.ts", 70, 70, lambda _, second: 4007 + jump + second)
    (tmp_path / "day.ts").write_bytes(first.read_bytes() + second.read_bytes())
    (note,), recorded = watch(street, tmp_path / "day.ts")
    assert "its clock jumps" in note and "at 0:00:07" in note
    assert (seconds(street), recorded) == (TIMES, pytest.approx(14, abs=0.3))


@pytest.mark.parametrize("byte", range(4))
def test_one_flipped_bit_in_a_stamp_moves_no_frame(video, tmp_path, byte):
    content = bytearray(repack(video, tmp_path / "a.ts").read_bytes())
    stamp = content.index(b"\0\0\1\xe0", len(content) // 2) + 9
    content[stamp + byte] ^= 0x08 if byte < 3 else 0x80
    (tmp_path / "a.ts").write_bytes(content)
    assert [frame.position for frame in decode(tmp_path / "a.ts")] == list(range(0, 14_000, 100))
    assert read_clip(tmp_path / "a.ts").length == 14_000


def as_dav(video, path, clock):
    """Write Dahua's container: each frame has the wall clock's second, and its own milliseconds."""
    raw = repack(video, path.with_suffix(".h264"))
    with av.open(str(raw)) as container, path.open("wb") as file:
        for number, packet in enumerate(p for p in container.demux(video=0) if p.size):
            minutes, second = divmod(int(clock(number / 10)), 60)
            date = (
                26 << 26 | 4 << 22 | 3 << 17 | (minutes // 60) << 12 | (minutes % 60) << 6 | second
            )
            extra = bytes([0x80, 0, SIZE[0] // 8, SIZE[1] // 8, 0x81, 0, 0x08, 10])
            size = (24 + len(extra) + packet.size + 8).to_bytes(4, "little")
            kind = bytes([0xFD if packet.is_keyframe else 0xFC, 0, 0, 0])
            times = date.to_bytes(4, "little") + (100 * number).to_bytes(2, "little")
            header = b"DHAV" + kind + number.to_bytes(4, "little") + size + times + bytes([8, 0])
            file.write(header + extra + bytes(packet) + b"dhav" + size)
    return path


@pytest.mark.parametrize("back", [5, 3600])
def test_a_recorder_whose_clock_is_set_back_is_watched_whole(street, video, tmp_path, back):
    path = as_dav(video, tmp_path / "a.dav", lambda at: 8 * 3600 + at - back * (at >= 7))
    (note,), recorded = watch(street, path)
    assert "its clock jumps back" in note
    assert (seconds(street), recorded) == (TIMES, pytest.approx(14, abs=0.3))


def encode(images, path, codec="libx264", shape=None, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options={"preset": "ultrafast", **options})
        stream.codec_context.width, stream.codec_context.height = images[0].size
        if shape:
            stream.codec_context.sample_aspect_ratio = shape
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode(None))
    return path


def test_a_raw_stream_needs_its_rate_unless_it_names_it(street, video, tmp_path):
    images = [frame.image for frame in decode(video)]
    silent, telling = (
        encode(
            images,
            tmp_path / f"{n}.h265",
            "libx265",
            **{"x265-params": f"log-level=0:crf=8:vui-timing-info={n}"},
        )
        for n in (0, 1)
    )
    assert read_clip(telling).length == 14_000
    (error,) = street.add(silent, "north", START, detector=Blobs()).failed
    assert "--frame-rate" in str(error)
    assert watch(street, silent, frame_rate=10) == ([], pytest.approx(14, abs=0.3))
    assert seconds(street) == TIMES


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".mkv"])
def test_going_on_gives_the_same_frames_where_they_are_stored_out_of_order(video, tmp_path, suffix):
    path = encode(
        [frame.image for frame in decode(video)][:60], tmp_path / f"a{suffix}", bf="3", g="20"
    )

    def frames(start):
        return [(f.number, f.position, f.thumbnail().tobytes()) for f in decode(path, start)]

    every = frames(0)
    assert [frame[:2] for frame in every] == [(n + 1, 100 * n) for n in range(60)]
    assert all(frames(100 * n - 50) == every[n:] for n in (1, 19, 20, 21, 33, 59))


@pytest.mark.parametrize("given", [False, True])
def test_squeezed_frames_are_watched_at_their_display_shape(street, video, tmp_path, given):
    images = [frame.image.resize((SIZE[0] // 2, SIZE[1])) for frame in decode(video)]
    path = encode(images, tmp_path / "a.mp4", shape=Fraction(2))
    rows = np.loadtxt(video.with_suffix(".txt"), delimiter=",") / (1, 1, 2, 1, 2, 1, 1)
    np.savetxt(tmp_path / "a.txt", rows, delimiter=",")
    watch(street, path, **({"boxes": tmp_path / "a.txt"} if given else {}))
    assert seconds(street) == TIMES
    assert read_image(Encoded("", street.crop(1))).width == pytest.approx(WIDTH, abs=12)


class Kerbs(Blobs):
    """Sees the drawn cars, and calls none of them a vehicle, as if they were part of the street."""

    def find(self, image, size=None):
        red = ndimage.find_objects(ndimage.label(np.asarray(image)[..., 0] > 235)[0])
        corners = np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in red], (-1, 4)) * 1.0
        sure = np.ones(len(corners))
        return Boxes(corners, sure, sure < 0, np.full(len(corners), UNTRACKED))


def test_a_camera_that_pans_is_reported_and_its_kerbs_are_not_stored(street, tmp_path, monkeypatch):
    monkeypatch.setattr("aaver.inference.embedder.LEAST_KEYPOINTS", 0)  # the model is fooled too
    noise = np.random.default_rng(0).integers(200, size=(20, 100, 3), dtype=np.uint8)
    scene = Image.fromarray(noise).resize((1200, 240), Image.Resampling.BILINEAR)

    def frames(speed):
        for step in range(40):
            frame = scene.crop((speed * step, 0, speed * step + 640, 240))
            frame.paste((255, 0, 0), (500 - 10 * step, 80, 580 - 10 * step, 140))
            yield frame

    for name, speed, added in (("fixed", 0, 1), ("panning", 10, 0)):
        result = street.add(
            encode([*frames(speed)], tmp_path / f"{name}.mp4"), name, START, detector=Kerbs()
        )
        assert (result.added, "the camera moves" in str(result.notes)) == (added, bool(speed))


def test_short_files_that_each_begin_at_zero_are_joined_end_to_end(video, tmp_path):
    pieces = (repack(video, tmp_path / "a.ts", 10 * n, 10).read_bytes() for n in range(14))
    (tmp_path / "day.ts").write_bytes(b"".join(pieces))
    assert [frame.position for frame in decode(tmp_path / "day.ts")] == list(range(0, 14_000, 100))


def test_one_wrong_stamp_in_a_format_that_never_jumps_hides_no_frame(video, tmp_path):
    with av.open(str(repack(video, tmp_path / "a.mkv"))) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][25]
    content = bytearray((tmp_path / "a.mkv").read_bytes())
    content[content.index(bytes(packet), packet.pos) - 3] ^= 0x10  # four seconds
    (tmp_path / "a.mkv").write_bytes(content)
    assert [frame.position for frame in decode(tmp_path / "a.mkv")] == list(range(0, 14_000, 100))
