"""The key-points and orientations of Wang et al. (2017), and AAVER's Table 1. Counted from 0."""

import numpy as np

KEYPOINTS = (
    "left front wheel",
    "left back wheel",
    "right front wheel",
    "right back wheel",
    "right fog lamp",
    "left fog lamp",
    "right headlight",
    "left headlight",
    "front logo",
    "front plate",
    "left mirror",
    "right mirror",
    "right front roof corner",
    "left front roof corner",
    "left back roof corner",
    "right back roof corner",
    "left rear lamp",
    "right rear lamp",
    "rear logo",
    "rear plate",
)

ORIENTATIONS = (
    "front",
    "rear",
    "left",
    "left front",
    "left rear",
    "right",
    "right front",
    "right rear",
)

# Each orientation's group: itself and the orientation on either side.
GROUP_ORIENTATIONS = np.array(
    [(0, 3, 6), (1, 4, 7), (2, 3, 4), (3, 0, 2), (4, 2, 1), (5, 6, 7), (6, 0, 5), (7, 5, 1)]
)

# Table 1, which counts from 1.
GROUP_KEYPOINTS = (
    np.array(
        [
            (11, 12, 7, 8, 9, 13, 14),
            (18, 16, 15, 19, 17, 11, 12),
            (8, 1, 11, 14, 15, 2, 17),
            (9, 14, 6, 8, 11, 1, 15),
            (2, 17, 15, 11, 14, 19, 1),
            (7, 3, 12, 13, 16, 4, 18),
            (9, 13, 5, 7, 12, 3, 16),
            (3, 4, 12, 16, 18, 19, 13),
        ]
    )
    - 1
)
SELECTED = GROUP_KEYPOINTS.shape[1]

# The paper states its distances in cells of a 56 × 56 map, whatever the image's size.
PAPER_GRID = 56

# From this confidence on, a key-point counts as visible.
VISIBLE_FROM = 0.5


def _mirrored(names: tuple[str, ...]) -> list[int]:
    other_side = {"left": "right", "right": "left"}
    return [
        names.index(" ".join(other_side.get(word, word) for word in name.split())) for name in names
    ]


# What each key-point and orientation becomes when the image is flipped.
MIRRORED_KEYPOINTS = _mirrored(KEYPOINTS)
MIRRORED_ORIENTATIONS = _mirrored(ORIENTATIONS)
