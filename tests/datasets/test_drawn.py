import numpy as np

from aaver import pose
from aaver.datasets.drawn import Camera, Car, render, write_drawn


def test_a_seed_fixes_every_file(tmp_path):
    def content(name, seed):
        files = write_drawn(tmp_path / name, 3, 2, 1, seed).rglob("*.jpg")
        return [path.read_bytes() for path in sorted(files)]

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_keypoints_lie_on_their_parts_and_mirror_with_the_view():
    random = np.random.default_rng(0)
    car, camera = Car.random(random), Camera.random(random)
    image, points, orientation = render(car, camera, 135)
    assert pose.ORIENTATIONS[orientation] == "left rear"
    red, green, blue = image.getpixel(
        tuple(points[pose.KEYPOINTS.index("left rear lamp")].round().astype(int))
    )
    assert red > 120 and green < 40 and blue < 40
    assert np.isnan(points[pose.KEYPOINTS.index("front plate")]).all()
    assert not np.isnan(points[pose.GROUP_KEYPOINTS[orientation]]).any()

    _, other, mirrored = render(car, camera, -135)
    assert mirrored == pose.MIRRORED_ORIENTATIONS[orientation]
    np.testing.assert_allclose(159 - other[pose.MIRRORED_KEYPOINTS, 0], points[:, 0], atol=1e-6)
