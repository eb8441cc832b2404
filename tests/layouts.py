"""The public data sets' layouts in miniature, with empty images."""

WILD = {"01/1": 7, "02/2": 8, "02/3": 9, "03/4": 9}
WILD_IMAGES = {f"images/{image}.jpg": "" for image in WILD}


def wild_lists(train, style, row):
    lists = {train: ["01/1"]}
    for size in (3000, 5000, 10000):
        lists[f"test_{size}{style}_query"] = ["02/2"]
        lists[f"test_{size}{style}"] = ["02/3", "03/4"]
    return {
        f"train_test_split/{name}.txt": "\n".join(map(row, rows)) for name, rows in lists.items()
    }


LAYOUTS = {
    "VeRi-776": {
        "image_train/0001_c001_1_0.jpg": "",
        "image_query/0002_c001_1_0.jpg": "",
        **{
            f"image_test/{name}_0.jpg": "" for name in ("0002_c001_1", "0002_c002_1", "0002_c002_2")
        },
        "image_test/0003_c002_1_0.jpg": "",
        "test_track.txt": "0002_c001_1_0.jpg\n"
        "t7 0002_c002_1_0.jpg 0002_c002_2_0.jpg \n0003_c002_1_0.jpg",
    },
    "VehicleID": {
        **{f"image/0{n}.jpg": "" for n in range(1, 7)},
        "train_test_split/train_list.txt": "01 1\n",
        **{
            f"train_test_split/test_list_{n}.txt": "02 2\n03 2\n04 2\n05 3\n06 3\n"
            for n in (800, 1600, 2400)
        },
    },
    "VERI-Wild": {
        **WILD_IMAGES,
        **wild_lists("train_list", "", str),
        "train_test_split/vehicle_info.txt": "id/image;Camera ID;Time;Model;Type;Color\n"
        + "".join(
            f"{image};{camera};2018-03-01 10:00:00;A;SUV;red\n" for image, camera in WILD.items()
        ),
    },
    "VERI-Wild with ids": {
        **WILD_IMAGES,
        **wild_lists("train_list_start0", "_id", lambda image: f"{image}.jpg 0 {WILD[image]}"),
    },
    "VRIC": {
        **dict.fromkeys(
            [
                "train_images/a.jpg",
                "probe_images/b.jpg",
                "gallery_images/c.jpg",
                "gallery_images/d.jpg",
            ],
            "",
        ),
        "vric_train.txt": "a.jpg 1 5\n",
        "vric_probe.txt": "b.jpg 2 5\n",
        "vric_gallery.txt": "c.jpg 2 5\nd.jpg 3 6\n",
    },
    "CityFlow": {
        **{f"image_{part}/000001.jpg": "" for part in ("train", "query", "test")},
        **dict.fromkeys(
            ["image_query/000002.jpg", "image_test/000002.jpg", "image_test/000003.jpg"], ""
        ),
        "train_label.xml": '<?xml version="1.0" encoding="gb2312" ?>\n<TrainingImages><Items>'
        '<Item imageName="000001.jpg" vehicleID="0347" cameraID="c026" /></Items></TrainingImages>',
    },
    "CompCars": {
        "image/1/11/2012/a.jpg": "",
        "image/1/12/unknown/b.jpg": "",
        "label/1/11/2012/a.txt": "4\r\n1\r\n10 20 30 40\r\n",
        "label/1/12/unknown/b.txt": "-1\n1\n1 1 5 5\n",
    },
}


def lay_out(root, files):
    """Write the files. An empty one holds its name, so that no two are copies."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes((text or name).encode())
    return root
