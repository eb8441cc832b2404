"""A person's decisions that two sightings are, or are not, one vehicle."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import times
from aaver.errors import AaverError, UsageError
from aaver.files import replacing
from aaver.gallery.schema import doubts, joins, links, rejections, reviews, spot_checks, steps
from aaver.gallery.sightings import read_crops, read_sightings, require
from aaver.journeys.groups import Groups
from aaver.spreadsheets import to_csv

LABELS = "labels.csv"


@dataclass(frozen=True)
class Doubt:
    first: int
    second: int
    probability: float
    joined: bool  # whether the last linking made them one vehicle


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


def rejected(connection: Connection) -> set[int]:
    return set(connection.scalars(rejections.select()))


def reject(connection: Connection, sighting: int, is_rejected: bool) -> None:
    """Mark a sighting as no vehicle, or take that back. It leaves the tables at once."""
    require(connection, [sighting])
    connection.execute(rejections.delete().where(rejections.c.sighting == sighting))
    if is_rejected:
        connection.execute(rejections.insert().values(sighting=sighting))
        connection.execute(links.delete().where(links.c.sighting == sighting))
        for table in (doubts, joins, steps, spot_checks):
            touching = (table.c.first == sighting) | (table.c.second == sighting)
            connection.execute(table.delete().where(touching))


def open_doubts(connection: Connection) -> Generator[Doubt, None, None]:
    """Yield the unsure pairs of the last linking that no decision settles.

    Those that would make or break a trip come first, and among them, those that the linking is
    likeliest to have wrong.
    """
    groups, one, other = decided(connection), links.alias(), links.alias()
    joined, chance = one.c.vehicle == other.c.vehicle, doubts.c.probability
    is_step = sql.or_(
        *(
            sql.exists().where(steps.c.first == first, steps.c.second == second)
            for first, second in permutations((doubts.c.first, doubts.c.second))
        )
    )
    query = (
        sql.select(doubts, joined)
        .join(one, one.c.sighting == doubts.c.first)
        .join(other, other.c.sighting == doubts.c.second)
        .order_by(is_step.desc(), sql.case((joined, chance), else_=1 - chance), *doubts.primary_key)
    )
    with connection.execute(query) as rows:
        yield from (Doubt(*row) for row in rows if groups.verdict(row.first, row.second) is None)


def label_files(connection: Connection, ids: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of these reviewed sightings' crops, then of their label file."""
    groups, rows = decided(connection), []
    for sighting, _ in read_sightings(connection, ZoneInfo("UTC"), ids):
        for rank, crop in enumerate(read_crops(connection, [sighting.id])[sighting.id], start=1):
            name, vehicle = f"crops/{sighting.id}-{rank}.jpg", min(groups.members(sighting.id))
            rows.append(
                {"path": name, "vehicle": vehicle, "camera": sighting.camera, "track": sighting.id}
            )
            yield name, crop.content
    yield LABELS, to_csv(("path", "vehicle", "camera", "track"), rows)


def write_labels(files: Iterable[tuple[str, bytes]], folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise AaverError(f"{folder}: it is not empty; choose a new folder")
    for name, content in files:
        with replacing(folder / name) as partial:
            partial.write_bytes(content)
    return folder / LABELS
