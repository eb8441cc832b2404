"""CityFlow (Tang et al.) from the AI City Challenge. Its test labels are not public."""

from pathlib import Path
from xml.etree import ElementTree

from aaver.datasets.lists import listed_images, read_tracks, require
from aaver.datasets.records import RESEARCH_ONLY, Dataset, Record
from aaver.errors import AaverError
from aaver.files import read_text

LAYOUT = "CityFlow"
LABELS = "train_label.xml"
FOLDERS = ("image_train", "image_query", "image_test")


def recognises(root: Path) -> bool:
    return (root / LABELS).exists() or any((root / f / "000001.jpg").exists() for f in FOLDERS)


def read(root: Path) -> Dataset:
    require(root, LAYOUT, LABELS, *FOLDERS)
    try:
        # Parsed from text, because the parser cannot decode the gb2312 that the file declares.
        items = [
            item.attrib for item in ElementTree.fromstring(read_text(root / LABELS)).iter("Item")
        ]
        records = [
            Record(
                root / "image_train" / i["imageName"], i["vehicleID"], i["cameraID"], split="train"
            )
            for i in items
        ]
    except (ElementTree.ParseError, KeyError) as error:
        raise AaverError(f"{root / LABELS}: not a {LAYOUT} label file ({error!r})") from error
    tracks = read_tracks(root)
    records += [Record(path, split="query") for path in listed_images(root, "query")]
    records += [
        Record(path, track=tracks.get(path.name), split="gallery")
        for path in listed_images(root, "test")
    ]
    return Dataset(root, LAYOUT, records, ("cityflow",), RESEARCH_ONLY)
