"""Bringing an older gallery to today's format, in one transaction, when it is first opened."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from aaver.errors import StorageError
from aaver.gallery import schema
from aaver.gallery.database import Connection, Database, read_state


def _to_2(database: Database, connection: Connection) -> None:
    """It only adds tables, so it takes no time at any size."""
    schema.metadata.create_all(connection, schema.SINCE_2, checkfirst=False)
    database.share_like_the_rest(connection, schema.SINCE_2)


# From each released format to the next.
STEPS: dict[int, Callable[[Database, Connection], None]] = {1: _to_2}


def upgrade(database: Database, found: int) -> None:
    """A gallery that cannot be written is read as it is, and refuses every change."""
    if found == schema.FORMAT:
        return
    try:
        with database.writing() as connection:
            for version in range(read_state(connection).format, schema.FORMAT):
                STEPS[version](database, connection)
            connection.execute(schema.state.update().values(format=schema.FORMAT))
    except StorageError as error:
        database.refusal = StorageError(
            f"{error}; it has format {found}, and could not be upgraded"
        )
        _stand_in_for(database.engine, schema.SINCE_2)


def _stand_in_for(engine: sql.Engine, tables: list[sql.Table]) -> None:
    """Let queries see these tables as empty, without writing anything."""
    empty = {
        table.name: sql.select(*(sql.cast(sql.null(), c.type).label(c.name) for c in table.c))
        .where(sql.false())
        .compile(engine)
        for table in tables
    }

    @sql.event.listens_for(engine, "before_cursor_execute", retval=True)
    def with_tables(
        _: object, __: object, statement: str, values: Any, *___: object
    ) -> tuple[str, Any]:
        used = [f"{name} AS ({query})" for name, query in empty.items() if f"{name}." in statement]
        is_query = used and statement.startswith("SELECT")
        return f"WITH {', '.join(used)} {statement}" if is_query else statement, values
