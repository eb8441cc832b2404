"""Boxes as other tools write them."""

import numpy as np
import pytest

import aaver
from aaver import AaverError
from films import SIZE, Drive, film, seconds

START = "2026-04-03 08:00"
DRIVES = [Drive(n, 3.1 * n + 0.5, lane=n // 2) for n in range(4)]
FRAME, TRACK, SCORE = 0, 1, 6


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "a.mp4", DRIVES, 14)


@pytest.fixture
def rows(video):
    return np.loadtxt(video.with_suffix(".txt"), delimiter=",")


@pytest.fixture
def add(small, video, tmp_path):
    def adding(rows, layout="%g"):
        np.savetxt(tmp_path / "boxes.txt", rows, layout, ",")
        with aaver.Gallery(None, small, zone="UTC") as gallery:
            gallery.add(video, "north", START, boxes=tmp_path / "boxes.txt")
            return seconds(gallery)

    return adding


def changed(rows, column, value):
    rows[:, column] = value
    return rows


@pytest.mark.parametrize("every", [2, 5])
@pytest.mark.parametrize("is_tracked", [True, False])
def test_rows_for_some_frames_only_give_every_vehicle(add, rows, every, is_tracked):
    rows = rows[rows[:, FRAME] % every == 1]
    found = add(rows if is_tracked else changed(rows, TRACK, -1))
    assert found == pytest.approx([drive.at + 0.4 for drive in DRIVES], abs=0.75)


def test_scores_of_0_exponents_and_one_id_for_all_give_the_clean_files_sightings(add, rows):
    clean = add(rows)
    assert len(clean) == 4
    assert add(rows, "%.4e") == clean
    assert add(changed(rows.copy(), SCORE, 0)) == clean
    assert add(changed(rows.copy(), TRACK, 7)) == clean


def test_an_id_that_is_lost_for_a_while_is_still_one_vehicle(add, rows):
    assert add(rows[(rows[:, FRAME] < 14) | (rows[:, FRAME] > 28)]) == add(rows)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda boxes: boxes / (SIZE * 2), "fractions of the frame"),
        (lambda boxes: boxes / 2, "another frame size, about 0.5 times"),
        (lambda boxes: boxes * 3, "another frame size, about 3 times"),
        (lambda boxes: np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], "corners"),
        (lambda boxes: np.c_[boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]], "centres"),
    ],
)
def test_other_coordinates_are_refused_by_name(add, rows, change, message):
    rows[:, 2:6] = change(rows[:, 2:6])
    with pytest.raises(AaverError, match=message):
        add(rows)


def test_a_file_of_no_boxes_or_only_faint_ones_is_refused(add, rows):
    with pytest.raises(AaverError, match="holds no boxes"):
        add(rows[:0])
    with pytest.raises(AaverError, match="none of its boxes scores"):
        add(changed(changed(rows, TRACK, -1), SCORE, 0.1))


@pytest.mark.parametrize("order", [(9, 10), (10, 9)])
def test_each_video_of_a_folder_gets_its_own_boxes(small, tmp_path, order):
    film(tmp_path / "n_9.mp4", [Drive(1, 0.5)], 5)
    film(tmp_path / "n_10.mp4", [Drive(2, 1.5, lane=1)], 5)
    with aaver.Gallery(None, small, zone="UTC") as gallery:
        gallery.add(tmp_path, "north", START, boxes=[tmp_path / f"n_{n}.txt" for n in order])
        assert seconds(gallery) == pytest.approx([0.6, 6.6])
