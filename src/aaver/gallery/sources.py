"""Sorting what `add` is given into stills and videos, each with its camera and time."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from aaver import times, video
from aaver.datasets import Dataset, Record, read_dataset
from aaver.datasets.folder import find_files
from aaver.errors import AaverError
from aaver.gallery.adding import Still
from aaver.gallery.storing import check_camera, storable
from aaver.images import ImageSource
from aaver.inference.embedder import as_many


def read_sources(
    sources: ImageSource | Iterable[ImageSource],
    camera: str | None,
    start: int | None,
    zone: ZoneInfo,
    gallery: Path | None,
) -> tuple[list[Still], list[Still]]:
    """Return the stills and the videos. What a label file says overrides `camera` and `start`."""
    stills, videos = [], []
    camera = check_camera(camera)
    for source in as_many(sources):
        if not isinstance(source, str | os.PathLike):
            stills.append(Still(source, camera, start))
        elif not _belongs_to(Path(source), gallery):
            for still in _listed(_read(Path(source)), camera, zone):
                if isinstance(still.image, Path) and still.image.suffix.lower() in video.SUFFIXES:
                    videos.append(still)
                else:
                    stills.append(replace(still, time=start) if still.time is None else still)
    return stills, videos


def _belongs_to(path: Path, gallery: Path | None) -> bool:
    """`aaver add street.db *` names the gallery too. Opening its file would undo SQLite's locks."""
    ends = ("", "-wal", "-shm", ".index")
    return gallery is not None and str(path.resolve()) in (f"{gallery}{end}" for end in ends)


def _read(path: Path) -> Dataset:
    films = [Record(each) for each in find_files(path, video.SUFFIXES)] if path.is_dir() else []
    if films and not any(find_files(path)) and not (path / "labels.csv").exists():
        return Dataset(path, "videos", films)
    dataset = read_dataset(path)
    listed = {record.path for record in dataset.records}
    return replace(dataset, records=dataset.records + [f for f in films if f.path not in listed])


def _listed(dataset: Dataset, camera: str, zone: ZoneInfo) -> list[Still]:
    day_first = times.day_comes_first(record.time or "" for record in dataset.records)
    stills = []
    for record in dataset.records:
        try:
            time = times.to_stored(record.time, zone, day_first) if record.time else None
        except AaverError as error:
            raise AaverError(f"{dataset.source}, {record.path.name}: {error}") from None
        vehicle, track = (label and storable(label) for label in (record.vehicle, record.track))
        stills.append(
            Still(record.image, check_camera(record.camera) or camera, time, vehicle, track)
        )
    return stills
