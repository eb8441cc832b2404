from aaver import pose


def test_a_flip_swaps_the_published_pairs():
    swaps = {(a + 1, b + 1) for a, b in enumerate(pose.MIRRORED_KEYPOINTS) if a < b}
    assert swaps == {(1, 3), (2, 4), (5, 6), (7, 8), (11, 12), (13, 14), (15, 16), (17, 18)}
    assert pose.MIRRORED_ORIENTATIONS == [0, 1, 5, 6, 7, 2, 3, 4]


def test_table_1_is_mirror_symmetric_as_sets():
    for orientation, mirror in enumerate(pose.MIRRORED_ORIENTATIONS):
        flipped = {pose.MIRRORED_KEYPOINTS[k] for k in pose.GROUP_KEYPOINTS[orientation]}
        assert len(flipped) == 7
        assert flipped == set(pose.GROUP_KEYPOINTS[mirror])


def test_neighbouring_orientations_are_mutual():
    for orientation, *neighbours in pose.GROUP_ORIENTATIONS:
        assert all(orientation in pose.GROUP_ORIENTATIONS[other][1:] for other in neighbours)
