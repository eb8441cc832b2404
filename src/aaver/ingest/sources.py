"""Sorting what `add` is given into stills and videos, each with its camera and time."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from aaver import times, video
from aaver.datasets import Dataset, Record, read_dataset
from aaver.datasets.folder import find_files
from aaver.errors import AaverError
from aaver.files import storable
from aaver.gallery.cameras import check_camera
from aaver.images import ImageSource
from aaver.inference.embedder import as_many
from aaver.video.ordering import numbers_in


@dataclass(frozen=True)
class Source:
    """A picture or a video to add, and what is known of it."""

    image: ImageSource
    camera: str = ""
    time: int | None = None
    vehicle: str | None = None
    track: str | None = None
    key: bytes = b""

    @property
    def path(self) -> Path:
        assert isinstance(self.image, Path)
        return self.image


def read_sources(
    sources: ImageSource | Iterable[ImageSource],
    camera: str | None,
    start: int | None,
    zone: ZoneInfo,
    passed_over: Collection[Path] | None,
) -> tuple[list[Source], list[Source], list[str]]:
    """Return the stills, the videos and notes. A label file overrides `camera` and `start`.

    `aaver add street.db *` names the gallery too, and opening its file would undo SQLite's locks.
    """
    stills, videos, notes = [], [], list[str]()
    camera = check_camera(camera)
    for source in as_many(sources):
        if not isinstance(source, str | os.PathLike):
            stills.append(Source(source, camera, start))
        elif Path(source).resolve() not in (passed_over or ()):
            for each in _listed(_read(Path(source), notes), camera, zone, notes):
                if isinstance(each.image, Path) and each.image.suffix.lower() in video.SUFFIXES:
                    videos.append(each)
                else:
                    stills.append(replace(each, time=start) if each.time is None else each)
    if not (stills or videos):
        notes.append("no picture or video was given")
    return stills, videos, notes


def _read(path: Path, notes: list[str]) -> Dataset:
    files = sorted(find_files(path, video.SUFFIXES), key=numbers_in) if path.is_dir() else []
    videos = list(map(Record, files))
    if videos and not any(find_files(path)) and not (path / "labels.csv").exists():
        return Dataset(path, "videos", videos)
    dataset = read_dataset(path, notes.append)
    listed = {record.path for record in dataset.records}
    return replace(dataset, records=dataset.records + [v for v in videos if v.path not in listed])


def _listed(dataset: Dataset, camera: str, zone: ZoneInfo, notes: list[str]) -> list[Source]:
    day_first = times.day_comes_first(record.time or "" for record in dataset.records)
    sources = []
    for record in dataset.records:
        try:
            time = times.to_stored(record.time, zone, day_first) if record.time else None
        except AaverError as error:
            raise AaverError(f"{dataset.source}, {record.path.name}: {error}") from None
        vehicle, track = (label and storable(label) for label in (record.vehicle, record.track))
        sources.append(
            Source(record.image, check_camera(record.camera) or camera, time, vehicle, track)
        )
    if any(record.attributes for record in dataset.records):
        notes.append(
            f"{dataset.source}: its types and colours were not used; the model's are stored"
        )
    return sources
