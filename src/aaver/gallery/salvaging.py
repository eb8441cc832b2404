"""Reading all that is still whole in a gallery, for `gallery check` and `gallery copy`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from aaver.console import progress_bar
from aaver.errors import ImageError
from aaver.gallery import schema
from aaver.gallery.database import Connection, Database, is_damage, read_state
from aaver.gallery.models import read_model
from aaver.gallery.sightings import KIND, listed, whole_vectors
from aaver.images import Encoded, read_image

Rows = list[dict[str, Any]]

AT_ONCE = 500  # sightings


@dataclass
class Findings:
    sightings: int = 0  # that are whole
    damaged: list[int] = field(default_factory=list)  # the others' numbers
    damaged_crops: list[int] = field(default_factory=list)  # these can still be searched
    problems: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return not (self.damaged or self.damaged_crops or self.problems)

    def in_words(self) -> str:
        kinds = {"sightings": self.damaged, "the crops of sightings": self.damaged_crops}
        parts = [f"{kind} {listed(numbers)}" for kind, numbers in kinds.items() if numbers]
        return "; ".join(parts + self.problems)


def check(database: Database) -> Findings:
    found = Findings()
    with database.reading() as connection:
        try:
            found.problems += database.faults(connection)
        except sql.exc.DBAPIError as error:
            if not is_damage(error):
                raise
            found.problems.append("pages of the file are damaged")
        if not has_whole_model(connection):
            found.problems.append("the model is damaged")
        for tables in whole_sightings(connection, found):
            bad = {row["sighting"] for row in tables[schema.crops] if not _decodes(row["jpeg"])}
            found.damaged_crops += sorted(bad)
    return found


def has_whole_model(connection: Connection) -> bool:
    try:
        return read_model(connection, read_state(connection).model) is not None
    except sql.exc.DBAPIError as error:
        if not is_damage(error):
            raise
        return False


def whole_sightings(connection: Connection, found: Findings) -> Iterator[dict[sql.Table, Rows]]:
    """Yield the rows of some whole sightings at a time, by table, and note the rest in `found`."""
    last = read_state(connection).last_id
    with progress_bar() as bar:
        for start in bar.track(range(1, last + 1, AT_ONCE), description="Reading"):
            numbers, lost = range(start, min(start + AT_ONCE, last + 1)), set[int]()
            own = _readable(connection, schema.sightings.c.id, numbers, lost)
            if not (own or lost):
                continue
            parts = {t: _readable(connection, t.c.sighting, numbers, lost) for t in schema.PARTS}
            described = parts[schema.descriptions]
            is_whole = whole_vectors([row["vector"] for row in described], KIND)
            whole = {row["sighting"] for row, ok in zip(described, is_whole, strict=True) if ok}
            whole &= {row["id"] for row in own} & {row["sighting"] for row in parts[schema.crops]}
            whole -= lost
            existing = {row["id"] for row in own} | {row["sighting"] for row in described}
            found.damaged += sorted(existing - whole)
            found.sightings += len(whole)
            yield {
                schema.sightings: [row for row in own if row["id"] in whole],
                **{t: [r for r in rows if r["sighting"] in whole] for t, rows in parts.items()},
            }


def _readable(connection: Connection, key: sql.Column[int], numbers: range, lost: set[int]) -> Rows:
    """Halve a range that cannot be read, down to the single rows that are damaged."""
    query = sql.select(key.table).where(key.between(numbers[0], numbers[-1]))
    try:
        return list(
            map(dict, connection.execute(query.order_by(*key.table.primary_key)).mappings())
        )
    except (sql.exc.DBAPIError, ValueError) as error:  # the second is damaged JSON
        if isinstance(error, sql.exc.DBAPIError) and not is_damage(error):
            raise
    if len(numbers) == 1:
        lost.update(numbers)
        return []
    halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    return [row for half in halves for row in _readable(connection, key, half, lost)]


def _decodes(jpeg: bytes) -> bool:
    try:
        read_image(Encoded("crop", jpeg))
    except ImageError:
        return False
    return True
