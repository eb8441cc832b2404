import shutil

import numpy as np
import pytest

from aaver import AaverError, read_dataset
from aaver.datasets.veri import read_keypoints
from layouts import LAYOUTS, lay_out


def labels(dataset):
    return [
        (
            record.path.relative_to(dataset.source).as_posix(),
            record.vehicle,
            record.camera,
            record.split,
        )
        for record in dataset.records
    ]


def test_folders_are_flat_or_one_a_vehicle_and_litter_is_ignored(tmp_path):
    litter = [".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", "007/._b.jpg", "notes.txt"]
    lay_out(tmp_path, dict.fromkeys(["a.JPG", "007/b.png", "Query/7/c.jpg", *litter], ""))
    (tmp_path / "007/loop").symlink_to(tmp_path)
    assert labels(read_dataset(tmp_path)) == [
        ("007/b.png", "007", None, None),
        ("Query/7/c.jpg", "7", None, "query"),
        ("a.JPG", None, None, None),
    ]


def test_a_folders_label_file_counts_for_more_than_its_subfolders(tmp_path):
    lay_out(
        tmp_path, {"cam/a.jpg": "", "cam/b.jpg": "", "labels.csv": "path,vehicle\n./cam/a.jpg,1"}
    )
    assert labels(read_dataset(tmp_path)) == [
        ("cam/a.jpg", "1", None, None),
        ("cam/b.jpg", None, None, None),
    ]


@pytest.mark.parametrize(
    ("layout", "first", "last"),
    [
        (
            "VeRi-776",
            ("image_train/0001_c001_1_0.jpg", "0001", "c001", "train"),
            ("image_test/0003_c002_1_0.jpg", "0003", "c002", "gallery"),
        ),
        (
            "VehicleID",
            ("image/01.jpg", "1", None, "train"),
            ("image/06.jpg", "3", None, "test-2400"),
        ),
        (
            "VERI-Wild",
            ("images/01/1.jpg", "01", "7", "train"),
            ("images/03/4.jpg", "03", "9", "gallery-large"),
        ),
        (
            "VERI-Wild with ids",
            ("images/01/1.jpg", "01", "7", "train"),
            ("images/03/4.jpg", "03", "9", "gallery-large"),
        ),
        (
            "VRIC",
            ("train_images/a.jpg", "1", "5", "train"),
            ("gallery_images/d.jpg", "3", "6", "gallery"),
        ),
        (
            "CityFlow",
            ("image_train/000001.jpg", "0347", "c026", "train"),
            ("image_test/000003.jpg", None, None, "gallery"),
        ),
        (
            "CompCars",
            ("image/1/11/2012/a.jpg", "1/11", None, "train"),
            ("image/1/12/unknown/b.jpg", "1/12", None, "train"),
        ),
    ],
)
def test_public_sets_are_recognised_by_their_files(tmp_path, layout, first, last):
    dataset = read_dataset(lay_out(tmp_path, LAYOUTS[layout]))
    assert layout.startswith(dataset.layout)
    assert (labels(dataset)[0], labels(dataset)[-1]) == (first, last)
    assert dataset.licence == "research use only"


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        ("VeRi-776", "image_query"),
        ("VehicleID", "image"),
        ("VehicleID", "train_test_split/test_list_1600.txt"),
        ("VERI-Wild", "images"),
        ("VERI-Wild", "train_test_split/vehicle_info.txt"),
        ("VERI-Wild with ids", "train_test_split/test_5000_id_query.txt"),
        ("VRIC", "vric_probe.txt"),
        ("CityFlow", "train_label.xml"),
        ("CompCars", "label"),
    ],
)
def test_a_half_unpacked_set_says_what_is_missing(tmp_path, layout, lost):
    lay_out(tmp_path, LAYOUTS[layout])
    (shutil.rmtree if (tmp_path / lost).is_dir() else type(tmp_path).unlink)(tmp_path / lost)
    with pytest.raises(AaverError, match=f"looks like {layout.split()[0]}, but lacks {lost}$"):
        read_dataset(tmp_path)


def test_compcars_images_are_cut_to_their_box(tmp_path):
    assert read_dataset(lay_out(tmp_path, LAYOUTS["CompCars"])).records[0].image.box == (
        9,
        19,
        30,
        40,
    )


def test_keypoint_files_may_repeat_rows_use_crlf_and_lack_an_image(tmp_path):
    row = " 5 6" + " -1 -1" * 19 + " 3\r\n"
    rows = f"VeRi/image_test/0002_c001_1_0.jpg{row}0002_c001_1_0.jpg{row}\r\n"
    dataset = read_dataset(lay_out(tmp_path, {**LAYOUTS["VeRi-776"], "keypoint_test.txt": rows}))
    (query,) = dataset.split("query")
    assert (query.keypoints[0].tolist(), query.orientation) == ([5, 6], 3)
    assert np.isnan(query.keypoints[1:]).all()
    assert dataset.records[-1].keypoints is None


@pytest.mark.parametrize("row", ["a.jpg 1 2", "a.jpg" + " x" * 41, "a.jpg" + " 8" * 41])
def test_a_bad_keypoint_row_is_named(tmp_path, row):
    (tmp_path / "k.txt").write_text(f"\n{row}\n")
    with pytest.raises(AaverError, match=r"k.txt, line 2"):
        read_keypoints(tmp_path / "k.txt")


def test_the_published_keypoint_file(real_data):
    path = real_data / "veri-keypoints/keypoint_test.txt"
    assert len(read_keypoints(path)) == len(path.read_text().splitlines()) - 500
