import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from aaver.errors import ImageError
from aaver.images import Region, read_image


@pytest.fixture
def picture(crops):
    return Image.open(crops[0]).convert("RGB")


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize(
    ("mode", "kind", "name"),
    [
        ("RGBA", "PNG", "a.png"),
        ("P", "PNG", "a.png"),
        ("CMYK", "JPEG", "a.JPG"),
        ("CMYK", "TIFF", "a.tiff"),
        ("RGB", "WEBP", "a.webp"),
        ("RGB", "BMP", "a.bmp"),
        ("RGB", "PNG", "really-png.jpg"),
    ],
)
def test_every_form_gives_the_rgb_pictures_vector(picture, model, tmp_path, mode, kind, name):
    converted = picture.quantize() if mode == "P" else picture.convert(mode)
    converted.save(tmp_path / name, kind, quality=95)
    assert difference(read_image(tmp_path / name), picture) < 2.5
    theirs, ours = model.embed([tmp_path / name, picture])
    assert theirs @ ours > 0.99


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
@pytest.mark.parametrize(("kind", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_grey_of_8_and_16_bits_is_the_same_grey(picture, tmp_path, name, kind, scale):
    grey = picture.convert("L")
    Image.fromarray(np.asarray(grey).astype(kind) * scale).save(tmp_path / name)
    assert difference(read_image(tmp_path / name), grey.convert("RGB")) == 0


def test_exif_rotation_is_applied_and_keypoints_are_in_upright_pixels(picture, model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    described = model.describe([tmp_path / "a.png", Image.open(tmp_path / "a.png"), picture])
    assert described.sizes.tolist() == [list(picture.size)] * 3
    np.testing.assert_allclose(described.keypoints, described.keypoints[[2, 2, 2]], atol=1e-3)


def huge_png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"some words", "not an image"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC.*JPEG"),
        (huge_png(22400), "175 megapixels"),
        (huge_png(13300), "175 megapixels"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=f"bad.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


def test_a_truncated_file_is_refused(crops, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(crops[0].read_bytes()[:1500])
    with pytest.raises(ImageError, match=r"cut.jpg: .*truncated"):
        read_image(tmp_path / "cut.jpg")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_are_read_or_refused_by_name(picture, tmp_path, kind):
    random, path = np.random.default_rng(0), tmp_path / "damaged"
    picture.resize((16, 16)).save(path, kind)
    whole, refused = np.fromfile(path, np.uint8), 0
    for _ in range(100):
        damaged = whole[: random.integers(20, 2 * len(whole))].copy()
        damaged[random.integers(min(len(damaged), 200), size=2)] = random.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert read_image(path).mode == "RGB"
        except ImageError:
            refused += 1
    assert refused


@pytest.mark.parametrize("array", [np.ones((8, 8, 3)), np.ones((3, 8, 8), np.uint8)])
def test_arrays_are_never_scaled_or_turned_by_guess(array):
    with pytest.raises(ImageError, match="RGB uint8"):
        read_image(array)


def test_a_box_is_clipped_to_the_frame_and_must_have_an_area(crops, picture):
    assert (
        difference(read_image(Region(crops[0], (-5, 10, 999, 30))), picture.crop((0, 10, 160, 30)))
        == 0
    )
    with pytest.raises(ImageError, match=f"{crops[0].name}#box=.*: the box has no area"):
        read_image(Region(crops[0], (10, 10, 10, 30)))
