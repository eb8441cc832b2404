"""Transactions on a gallery. `sqlite.py` and `postgres.py` hold what differs between the stores."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from aaver.console import stderr
from aaver.errors import AaverError, DamageError, StorageError, command, one_line
from aaver.gallery import schema

# Other folders pass these on, and do nothing else with them.
Connection = sql.Connection
State = sql.Row[*tuple[Any, ...]]

SAID_AFTER_SECONDS = 2  # of waiting for another writer

_STATE = sql.select(schema.state)


def read_state(connection: Connection) -> State:
    return connection.execute(_STATE).one()


class Database(ABC):
    path: Path | None = None
    is_temporary = False
    schema_name: str | None = None
    BEGIN_READING = "BEGIN"

    def __init__(self, name: str, engine: sql.Engine) -> None:
        self.name, self.engine = name, engine
        self.refusal: StorageError | None = None  # why it cannot be written
        self._turn: AbstractContextManager[object] = nullcontext()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Yield a connection outside any transaction."""
        try:
            with self._turn, self.engine.connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            cause = one_line(error.orig)
            if "not a database" in cause:
                raise AaverError(f"{self.name}: not a gallery") from None
            if is_damage(error):
                raise self.damaged("part of its file is damaged") from None
            raise StorageError(f"{self.name}: {cause}") from None
        except Damage as error:
            raise self.damaged(str(error)) from None

    def damaged(self, cause: str) -> DamageError:
        return DamageError(
            f"{self.name}: {cause}. {command('gallery', 'check', self.name)} lists all damage, and "
            f"{command('gallery', 'copy', self.name, 'rescued.db')} rescues the rest"
        )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection that sees the gallery as it is now, whatever is written meanwhile."""
        with self.connected() as connection:
            try:
                self._begin(connection, self.BEGIN_READING)
                yield connection
            finally:
                connection.rollback()  # once it has met damage, SQLite would refuse a commit

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Yield a connection whose changes are all on disk afterwards, or none. One at a time."""
        if self.refusal:
            raise self.refusal
        with self.connected() as connection, ending(connection):
            with self._waiting():
                self._begin_writing(connection)
                connection.execute(
                    schema.state.update().values(revision=schema.state.c.revision + 1)
                )
            yield connection
        self._after_writing()

    def format(self) -> int | None:
        """Return None for a blank database. Refuse one that this aaver must not touch."""
        with self.reading() as connection:
            return self._format(connection)

    @contextmanager
    def creating(self) -> Iterator[Connection | None]:
        """Yield a connection to new, empty tables, or None if another process was faster."""
        with self.connected() as connection, ending(connection):
            self._begin_creating(connection)
            is_blank = self._format(connection) is None
            if is_blank:
                schema.metadata.create_all(connection, checkfirst=False)
            yield connection if is_blank else None

    def keeping_copies_close(self) -> AbstractContextManager[object]:
        """Within this, no part of the gallery goes to the system's temporary folder."""
        return nullcontext()

    @abstractmethod
    def drop_index(self, connection: Connection, whole: bool) -> None:
        """Call this while writing, when some stored vectors go or, `whole`, all of them change."""

    @abstractmethod
    def scrub(self) -> None:
        """Overwrite what deleted rows have left on the disk, as far as the store allows."""

    @abstractmethod
    def share_like_the_rest(self, connection: Connection, tables: list[sql.Table]) -> None:
        """Let whoever may use the gallery use these new tables."""

    @abstractmethod
    def faults(self, connection: Connection) -> list[str]:
        """Return what the store itself finds wrong."""

    @abstractmethod
    def _begin_creating(self, connection: Connection) -> None: ...

    def _begin(self, connection: Connection, statement: str) -> None:
        connection.exec_driver_sql(statement)

    def _begin_writing(self, connection: Connection) -> None:
        self._begin(connection, "BEGIN")

    def _after_writing(self) -> None:  # noqa: B027
        pass

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        text = f"Waiting for another program that uses {self.name}; Ctrl+C stops"
        timer = threading.Timer(SAID_AFTER_SECONDS, stderr.print, [text])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _format(self, connection: Connection) -> int | None:
        tables = sql.inspect(connection).get_table_names(self.schema_name)
        if tables and schema.state.name not in tables:
            raise AaverError(f"{self.name}: not a gallery, but some other program's database")
        found: int | None = connection.scalar(sql.select(schema.state.c.format)) if tables else None
        if found is not None and found > schema.FORMAT:
            raise AaverError(
                f"{self.name}: gallery format {found} is newer than this aaver reads "
                f"({schema.FORMAT}); upgrade aaver"
            )
        return found


class Damage(Exception):
    """Stored values are not as written. The transaction turns it into an error with advice."""


def is_damage(error: sql.exc.DBAPIError) -> bool:
    return any(sign in str(error.orig) for sign in ("malformed", "Could not decode to UTF-8"))


@contextmanager
def ending(connection: Connection) -> Iterator[None]:
    try:
        yield
        connection.commit()
    finally:
        connection.rollback()
