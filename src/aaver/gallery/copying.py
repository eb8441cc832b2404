"""Copying a gallery from either kind of store to either. What is damaged is left out, and named."""

from collections.abc import Iterator

import sqlalchemy as sql

from aaver.errors import AaverError
from aaver.gallery import schema
from aaver.gallery.cameras import recount
from aaver.gallery.database import Connection, Database, is_damage, read_state
from aaver.gallery.salvaging import Findings, Rows, has_whole_model, whole_sightings
from aaver.gallery.site import update_means

ROWS_AT_ONCE = 500
# No sighting can be stored without these.
_FIRST = (schema.state, schema.cameras, schema.recordings)


def copy_gallery(source: Database, target: Database) -> Findings:
    """The copy appears at once, as the source was at the start."""
    refusal, found = AaverError(f"{target.name}: it holds a gallery already"), Findings()
    if target.format() is not None:
        raise refusal
    with source.reading() as reader, target.creating() as writer:
        if writer is None:
            raise refusal
        for table in _FIRST:
            for rows in _pages(reader, table):
                writer.execute(table.insert(), rows)
        writer.execute(schema.state.update().values(format=schema.FORMAT))
        for tables in whole_sightings(reader, found):
            for table, rows in tables.items():
                if rows:
                    writer.execute(table.insert(), rows)
        if not has_whole_model(reader):
            found.problems.append("the model is damaged")
            row = {"digest": read_state(reader).model, "name": "damaged", "content": b""}
            writer.execute(schema.models.insert(), row)
        done = {
            *_FIRST,
            schema.sightings,
            *schema.PARTS,
            *([schema.models] if found.problems else []),
        }
        for table in schema.metadata.sorted_tables:
            if table not in done:
                _copy_rest(reader, writer, table, found)
        if found.damaged:
            numbers = writer.scalars(sql.select(schema.cameras.c.id)).all()
            recount(writer, numbers)
            update_means(writer, numbers)
    return found


def _copy_rest(reader: Connection, writer: Connection, table: sql.Table, found: Findings) -> None:
    ends = [key.parent.name for key in table.foreign_keys if key.column is schema.sightings.c.id]
    lost = set(found.damaged)
    try:
        for page in _pages(reader, table):
            if rows := [row for row in page if lost.isdisjoint(row[end] for end in ends)]:
                writer.execute(table.insert(), rows)
    except sql.exc.DBAPIError as error:
        if not is_damage(error):
            raise
        found.problems.append(f"part of the table {table.name} is damaged")


def _pages(connection: Connection, table: sql.Table) -> Iterator[Rows]:
    key = list(table.primary_key) or [table.c.format]
    first = query = sql.select(table).order_by(*key).limit(ROWS_AT_ONCE)
    while page := connection.execute(query).mappings().all():
        yield list(map(dict, page))
        query = first.where(sql.tuple_(*key) > tuple(page[-1][column.name] for column in key))
