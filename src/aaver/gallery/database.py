"""Connecting to a gallery's database, and its transactions."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from aaver import images
from aaver.datasets import SPREADSHEETS, labels
from aaver.errors import AaverError, StorageError, UsageError, hide_passwords, needs_extra, one_line
from aaver.files import PathLike
from aaver.gallery import schema

WAIT_SECONDS = 600  # for another writer, which may be removing much
POSTGRES_SCHEMA, POSTGRES_INDEX = "aaver", "indexed"
SOURCE_SUFFIXES = images.SUFFIXES | labels.SUFFIXES | SPREADSHEETS

_INDEX_LOCK = sql.func.hashtext("aaver index")
_STATE = sql.select(schema.state)


def is_url(location: PathLike) -> bool:
    """Also a URL that has lost a slash, or its password would become a folder's name."""
    return bool(re.match(r"[\w+]{2,}:/", os.fspath(location)))


def names_gallery(location: PathLike) -> bool:
    """Tell a stored gallery from a folder, a label file or an image, by its name."""
    path = Path(location)
    return is_url(location) or not (path.is_dir() or path.suffix.lower() in SOURCE_SUFFIXES)


def read_state(connection: Connection) -> sql.Row[*tuple[Any, ...]]:
    return connection.execute(_STATE).one()


class Database:
    """An SQLite file, a PostgreSQL URL or, for None, a database that lasts until it is closed."""

    def __init__(self, location: PathLike | None, create: bool) -> None:
        self.name = "the gallery" if location is None else hide_passwords(os.fspath(location))
        self.is_temporary = location is None
        self.is_postgres = location is not None and is_url(location)
        self.path = None if location is None or self.is_postgres else Path(location).resolve()
        # A temporary database has one connection, so threads take turns.
        self._turn: AbstractContextManager[object] = (
            threading.RLock() if self.is_temporary else nullcontext()
        )
        if location is not None and self.path is not None:
            _prepare_file(Path(location), create)
        self._engine = _postgres(str(location)) if self.is_postgres else _sqlite(self.path)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Yield a connection outside any transaction."""
        try:
            with self._turn, self._engine.connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            cause = one_line(error.orig)
            if "not a database" in cause:
                raise AaverError(f"{self.name}: not a gallery") from None
            raise StorageError(f"{self.name}: {cause}") from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Yield a connection that sees the gallery as it is now, whatever is written meanwhile."""
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" if self.is_postgres else "BEGIN"
        with self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Yield a connection whose changes are all on disk afterwards, or none. One at a time."""
        with self._transaction("BEGIN") as connection:
            connection.execute(schema.state.update().values(revision=schema.state.c.revision + 1))
            yield connection

    @contextmanager
    def indexing(self) -> Iterator[Connection | None]:
        """In PostgreSQL, yield a connection to write the index with, or None if another does."""
        with self._transaction("BEGIN") as connection:
            is_free = connection.scalar(sql.select(sql.func.pg_try_advisory_xact_lock(_INDEX_LOCK)))
            yield connection if is_free else None

    def drop_index(self, connection: Connection, whole: bool) -> None:
        """Call this while writing. PostgreSQL drops a deleted row's entry by itself."""
        for path in index_files(self):
            path.unlink(missing_ok=True)
        if self.is_postgres:
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_INDEX_LOCK)))
            if whole:
                connection.exec_driver_sql(f"DROP TABLE IF EXISTS {POSTGRES_INDEX}")

    def exists(self) -> bool:
        """Return False for a blank database. Refuse one that this aaver must not touch."""
        with self.reading() as connection:
            return self._check(connection)

    @contextmanager
    def creating(self) -> Iterator[Connection | None]:
        """Yield a connection to new, empty tables, or None if another process was faster."""
        if self.path is not None:
            self._use_write_ahead_log()
        with self._transaction("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE") as connection:
            if self.is_postgres:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('aaver'))")
                connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
                connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {POSTGRES_SCHEMA}")
            is_blank = not self._check(connection)
            if is_blank:
                schema.metadata.create_all(connection, checkfirst=False)
            yield connection if is_blank else None

    def scrub(self) -> None:
        """Overwrite what deleted rows have left on the disk, as far as the database allows."""
        with self.connected() as connection:
            tables = sql.inspect(connection).get_table_names() if self.is_postgres else []
            # Zeroing deleted rows is not enough in SQLite: moving a row leaves its old copy behind.
            names = map(connection.dialect.identifier_preparer.quote, tables)
            connection.exec_driver_sql(f"VACUUM {', '.join(names)}")
            if self.path and connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StorageError(f"{self.name}: another program is still reading the old rows")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.connected() as connection:
            connection.exec_driver_sql(begin)
            try:
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    def _check(self, connection: Connection) -> bool:
        where = POSTGRES_SCHEMA if self.is_postgres else None
        tables = sql.inspect(connection).get_table_names(where)
        if tables and schema.state.name not in tables:
            raise AaverError(f"{self.name}: not a gallery, but some other program's database")
        found = connection.scalar(sql.select(schema.state.c.format)) if tables else None
        if found is not None and found > schema.FORMAT:
            raise AaverError(
                f"{self.name}: gallery format {found} is newer than this aaver reads "
                f"({schema.FORMAT}); upgrade aaver"
            )
        return bool(tables)

    def _use_write_ahead_log(self) -> None:
        """With the log, readers and a writer never wait for each other."""
        for tries_left in reversed(range(100)):
            try:
                with self.connected() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except StorageError as error:  # SQLite does not wait for a lock here by itself
                if "locked" not in str(error) or not tries_left:
                    raise
                time.sleep(0.05)


def index_files(database: Database) -> list[Path]:
    """Return the index beside a gallery's file, and its name while it is being written."""
    path = database.path
    return [path.with_name(path.name + end) for end in (".index", ".index-partial")] if path else []


def _prepare_file(path: Path, create: bool) -> None:
    if not names_gallery(path):
        raise AaverError(f"{path}: not a gallery; give a file name such as street.db")
    if not path.exists():
        if not create:
            raise AaverError(f"{path}: no such gallery, file or folder; 'aaver add' makes one")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it will record people's movements
    elif 0 < path.stat().st_size < 512:  # SQLite takes a file of one byte for a blank database
        raise AaverError(f"{path}: not a gallery")


def _sqlite(path: Path | None) -> sql.Engine:
    def connect() -> sqlite3.Connection:
        # Without a name, SQLite keeps the database in memory, and spills a large one to disk.
        connection = sqlite3.connect(
            path or "", WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for setting in ("page_size = 16384", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
        # A commit survives a power cut. macOS needs `fullfsync` for that.
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        return connection

    pool = (
        {"poolclass": sql.QueuePool, "max_overflow": -1} if path else {"poolclass": sql.StaticPool}
    )
    return sql.create_engine("sqlite://", creator=connect, **pool)


def _postgres(location: str) -> sql.Engine:
    try:
        url = sql.make_url(location)
    except (sql.exc.ArgumentError, ValueError):
        url = None
    # After a second @, part of the password would be taken for the host, and shown.
    if (
        url is None
        or url.get_backend_name() not in ("postgres", "postgresql")
        or location.count("@") > 1
    ):
        raise UsageError(
            "a gallery's URL is postgresql://user:password@host/database, "
            "with %40 for an @ and %2F for a / in the password"
        )
    with needs_extra("postgres"):
        engine = sql.create_engine(
            url.set(drivername="postgresql+psycopg"),
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            max_overflow=-1,
        )

    @sql.event.listens_for(engine, "connect", insert=True)
    def use_own_schema(connection: Any, _: object) -> None:
        connection.execute(f"SET search_path = {POSTGRES_SCHEMA}, public")
        connection.commit()

    return engine
