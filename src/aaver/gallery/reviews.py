"""A person's decisions that two sightings are, or are not, one vehicle."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.errors import AaverError, UsageError
from aaver.files import replacing
from aaver.gallery.schema import doubts, reviews
from aaver.gallery.sightings import read_crops, read_sightings, require
from aaver.journeys.groups import Groups
from aaver.spreadsheets import to_csv

LABELS = "labels.csv"


@dataclass(frozen=True)
class Doubt:
    first: int
    second: int
    probability: float


def decided(connection: Connection) -> Groups:
    """Return the reviewed sightings, joined and kept apart as decided."""
    groups = Groups()
    for row in connection.execute(sql.select(reviews)).all():
        (groups.join if row.same else groups.part)(row.first, row.second)
    return groups


def review(connection: Connection, first: int, second: int, same: bool | None) -> None:
    """Store a decision, in place of any earlier one on that pair. None takes it back."""
    if first == second:
        raise UsageError(f"a pair needs two sightings, not {first} twice")
    require(connection, [first, second])
    first, second = sorted((first, second))
    connection.execute(reviews.delete().where(reviews.c.first == first, reviews.c.second == second))
    if same is None:
        return
    if decided(connection).verdict(first, second) not in (None, same):
        raise AaverError(
            f"earlier decisions make sightings {first} and {second} "
            f"{'different vehicles' if same else 'one vehicle'}; take one of those back first"
        )
    connection.execute(
        reviews.insert().values(first=first, second=second, same=same, added=times.now())
    )


def open_doubts(connection: Connection) -> Generator[Doubt, None, None]:
    """Yield the unsure pairs of the last linking that no decision settles, the likeliest first."""
    groups = decided(connection)
    query = sql.select(doubts).order_by(doubts.c.probability.desc(), *doubts.primary_key)
    with connection.execute(query) as rows:
        yield from (Doubt(*row) for row in rows if groups.verdict(row.first, row.second) is None)


def label_files(connection: Connection) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each reviewed sighting's crops, then of their label file."""
    groups, rows = decided(connection), []
    if not (ids := groups.mentioned()):
        raise AaverError("no pair has been reviewed yet; 'aaver serve' shows the unsure ones")
    for sighting, _ in read_sightings(connection, ZoneInfo("UTC"), ids):
        for rank, crop in enumerate(read_crops(connection, [sighting.id])[sighting.id], start=1):
            name, vehicle = f"crops/{sighting.id}-{rank}.jpg", min(groups.members(sighting.id))
            rows.append(
                {"path": name, "vehicle": vehicle, "camera": sighting.camera, "track": sighting.id}
            )
            yield name, crop.content
    yield LABELS, to_csv(list(rows[0]), rows)


def write_labels(files: Iterable[tuple[str, bytes]], folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise AaverError(f"{folder}: it is not empty; choose a new folder")
    for name, content in files:
        with replacing(folder / name) as partial:
            partial.write_bytes(content)
    return folder / LABELS
