"""Copying a gallery, whole, from either kind of store to either."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver.console import progress_bar
from aaver.errors import AaverError
from aaver.gallery import schema
from aaver.gallery.database import Database
from aaver.gallery.sightings import count_where

ROWS_AT_ONCE = 500


def copy_gallery(source: Database, target: Database) -> int:
    """Return the count of sightings. The copy appears at once, as the source was at the start."""
    refusal = AaverError(f"{target.name}: it holds a gallery already")
    if target.exists():
        raise refusal
    with source.reading() as reader, target.creating() as writer, progress_bar() as bar:
        if writer is None:
            raise refusal
        for table in bar.track(schema.metadata.sorted_tables, description="Copying tables"):
            for rows in _pages(reader, table):
                writer.execute(table.insert(), rows)
        return count_where(writer)


def _pages(connection: Connection, table: sql.Table) -> Iterator[list[dict[str, Any]]]:
    key = list(table.primary_key) or [table.c.format]
    first = query = sql.select(table).order_by(*key).limit(ROWS_AT_ONCE)
    while page := connection.execute(query).mappings().all():
        yield list(map(dict, page))
        query = first.where(sql.tuple_(*key) > tuple(page[-1][column.name] for column in key))
