"""A gallery in one SQLite file, or in memory."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sql

from aaver.errors import AaverError, StorageError
from aaver.gallery.database import Connection, Database, ending

WAIT_SECONDS = 600  # for another writer, which may be removing much
# SQLite cannot be interrupted while it waits, so it waits only so long at a time.
TURN_SECONDS = 0.5
LONGEST_LOG = 16 * 2**20
HEADER_BYTES = 512
SIDE_FILES = ("-wal", "-shm", ".index", ".index-partial")

_TEMPORARY_FOLDER = threading.Lock()  # that setting is the whole process's


class SqliteDatabase(Database):
    """Without a location, it lasts until it is closed."""

    def __init__(self, location: Path | None, create: bool) -> None:
        self.path, self.is_temporary = location and location.resolve(), location is None
        if location is not None:
            _prepare_file(location, create)
        is_writable = self.path is None or all(
            os.access(each, os.W_OK) for each in (self.path, self.path.parent)
        )
        pool: dict[str, object] = {"poolclass": sql.QueuePool, "max_overflow": -1}
        if self.path is None or not is_writable:
            pool = {"poolclass": sql.NullPool if self.path else sql.StaticPool}
        connect = partial(_connect, self.path, is_writable)
        engine = sql.create_engine("sqlite://", creator=connect, **pool)
        super().__init__("the gallery" if location is None else str(location), engine)
        if self.is_temporary:  # it has one connection, so threads take turns
            self._turn = threading.RLock()
        if not is_writable:
            self.refusal = StorageError(f"{self.name}: it or its folder is read-only")

    def side_file(self, ending: str) -> Path:
        return Path(f"{self.path}{ending}")

    def drop_index(self, connection: Connection, whole: bool) -> None:
        for end in (".index", ".index-partial") if self.path else ():
            self.side_file(end).unlink(missing_ok=True)

    @contextmanager
    def keeping_copies_close(self) -> Iterator[None]:
        if self.path is None:
            yield
            return
        with _TEMPORARY_FOLDER, closing(sqlite3.connect(":memory:")) as connection:
            before = connection.execute("PRAGMA temp_store_directory").fetchone()
            try:
                _set_temporary_folder(connection, str(self.path.parent))
                yield
            finally:
                _set_temporary_folder(connection, before[0] if before else "")

    def scrub(self) -> None:
        # Zeroing deleted rows is not enough: moving a row leaves its old copy behind.
        with self.connected() as connection:
            _patiently(connection, "VACUUM")
        # The first write after a whole checkpoint begins the log anew, and cuts it short.
        full, deadline = self._log_bytes(), time.monotonic() + WAIT_SECONDS
        self._checkpoint()  # however long this takes, it is no wait for another program
        with self._waiting():
            while full and self._log_bytes() >= full:
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"{self.name}: another program is still reading the old rows"
                    )
                if not self._checkpoint():
                    time.sleep(TURN_SECONDS / 5)
                    continue
                with self.writing():
                    pass

    def share_like_the_rest(self, connection: Connection, tables: list[sql.Table]) -> None:
        pass

    def faults(self, connection: Connection) -> list[str]:
        found = connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars()
        return [" ".join(text.split())[:200] for text in found if text != "ok"]

    def _begin(self, connection: Connection, statement: str) -> None:
        connection.exec_driver_sql(statement)
        _patiently(connection, "PRAGMA schema_version")  # the first read takes the lock

    def _begin_writing(self, connection: Connection) -> None:
        _patiently(connection, "BEGIN IMMEDIATE")

    def _begin_creating(self, connection: Connection) -> None:
        if self.path is not None:  # with the log, readers and a writer never wait for each other
            _patiently(connection, "PRAGMA journal_mode = WAL")
        self._begin_writing(connection)

    def _after_writing(self) -> None:
        if self._log_bytes() > LONGEST_LOG:
            with suppress(StorageError):  # the commit stands, and the next one tries again
                self._checkpoint()

    def _checkpoint(self) -> bool:
        """Move the log into the file. Return whether readers let all of it go.

        Before 3.51.3, SQLite can lose commits if one connection checkpoints just as another begins
        the log anew (its WAL-reset bug). So it never checkpoints by itself here, and this holds the
        write lock meanwhile.
        """
        with self.connected() as guard, ending(guard), self.connected() as connection:
            self._begin_writing(guard)
            is_busy, logged, moved = connection.exec_driver_sql(
                "PRAGMA wal_checkpoint(PASSIVE)"
            ).one()
        return bool(not is_busy and moved == logged)

    def _log_bytes(self) -> int:
        with suppress(FileNotFoundError):
            return self.side_file("-wal").stat().st_size if self.path else 0
        return 0


def _patiently(connection: Connection, statement: str) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql(statement).close()
            return
        except sql.exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)  # for some locks, SQLite does not wait by itself


def _set_temporary_folder(connection: sqlite3.Connection, folder: str) -> None:
    quoted = folder.replace("'", "''")
    connection.execute(f"PRAGMA temp_store_directory = '{quoted}'")


def _prepare_file(path: Path, create: bool) -> None:
    if not path.exists():
        if not create:
            raise AaverError(f"{path}: no such gallery, file or folder; 'aaver add' makes one")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it will record people's movements
    elif 0 < path.stat().st_size < HEADER_BYTES:  # SQLite takes one byte for a blank database
        raise AaverError(f"{path}: not a gallery")


def _connect(path: Path | None, is_writable: bool) -> sqlite3.Connection:
    # Without a name, SQLite keeps the database in memory, and spills a large one to disk.
    name = path.as_uri() if path else ""
    is_alone = False
    if path and not is_writable:
        # Reading needs the log's two files, and cannot make them. Without a log, nobody is writing.
        has_log, has_memory = (Path(f"{path}{end}").exists() for end in ("-wal", "-shm"))
        is_alone = has_log and not has_memory  # a backup may hold the log and not the other file
        name += f"?mode=ro{'&vfs=unix-none' * is_alone}" if has_log else "?immutable=1"
    # These settings read the file, which another program may hold while it opens or closes it.
    connection = sqlite3.connect(
        name, WAIT_SECONDS / 20, isolation_level=None, check_same_thread=False, uri=True
    )
    if is_alone:  # SQLite then keeps the log's index in its own memory
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.executescript(
        # A commit survives a power cut. macOS needs `fullfsync` for that.
        "PRAGMA page_size = 16384; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        "PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0;"
        f"PRAGMA busy_timeout = {round(1000 * TURN_SECONDS)}"
    )
    return connection
