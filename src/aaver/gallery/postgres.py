"""A gallery in one schema of a PostgreSQL database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql

from aaver.errors import AaverError, UsageError, hide_passwords, needs_extra
from aaver.gallery.database import Connection, Database, ending

SCHEMA, INDEX = "aaver", "indexed"
LEAST_PGVECTOR = (0, 8)  # the first with iterative scans

_INDEX_LOCK = sql.func.hashtext("aaver index")
_PGVECTOR = "FROM pg_extension WHERE extname = 'vector'"
_GRANTS = sql.text(
    "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
    "FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) "
    "WHERE oid = 'sightings'::regclass"
)


class PostgresDatabase(Database):
    schema_name = SCHEMA
    BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ"

    def __init__(self, location: str) -> None:
        super().__init__(hide_passwords(location), _engine(location))

    @contextmanager
    def indexing(self) -> Iterator[Connection | None]:
        """Yield a connection to write the index with, or None if another does, or none may."""
        with self.connected() as connection, ending(connection):
            self._begin(connection, "BEGIN")
            may_write = sql.and_(
                sql.func.current_setting("transaction_read_only") == "off",
                sql.func.has_table_privilege("sightings", "INSERT"),
            )
            is_free = connection.scalar(sql.select(may_write)) and connection.scalar(
                sql.select(sql.func.pg_try_advisory_xact_lock(_INDEX_LOCK))
            )
            yield connection if is_free else None

    def drop_index(self, connection: Connection, whole: bool) -> None:
        """PostgreSQL drops a deleted row's entry by itself."""
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_INDEX_LOCK)))
        if whole:
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {INDEX}")

    def scrub(self) -> None:
        with self.connected() as connection:
            tables = sql.inspect(connection).get_table_names(SCHEMA)
            names = map(connection.dialect.identifier_preparer.quote, tables)
            connection.exec_driver_sql(f"VACUUM {', '.join(names)}")

    def share_like_the_rest(self, connection: Connection, tables: list[sql.Table]) -> None:
        names = ", ".join(map(connection.dialect.identifier_preparer.format_table, tables))
        for privilege, role in connection.execute(_GRANTS).all():
            connection.exec_driver_sql(f"GRANT {privilege} ON {names} TO {role}".replace("%", "%%"))

    def faults(self, connection: Connection) -> list[str]:
        return []  # the server checks each page as it reads it

    def _begin_creating(self, connection: Connection) -> None:
        self._begin(connection, "BEGIN")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('aaver'))")
        # Asked first, since even IF NOT EXISTS needs the right to create.
        if not connection.scalar(sql.text(f"SELECT true {_PGVECTOR}")):
            connection.exec_driver_sql("CREATE EXTENSION vector SCHEMA public")
        if not connection.scalar(sql.select(sql.func.to_regnamespace(SCHEMA))):
            connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
        query = f"SELECT extversion, has_schema_privilege(extnamespace, 'USAGE') {_PGVECTOR}"
        version, is_usable = connection.exec_driver_sql(query).one()
        if tuple(map(int, version.split(".")[:2])) < LEAST_PGVECTOR:
            raise AaverError(
                f"{self.name}: it has pgvector {version}, and a gallery needs 0.8 or newer; "
                "install that, and run ALTER EXTENSION vector UPDATE"
            )
        if not is_usable:
            raise AaverError(
                f"{self.name}: this role needs USAGE on the schema that holds pgvector"
            )


def _engine(location: str) -> sql.Engine:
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
        pgvector = f"coalesce((SELECT extnamespace::regnamespace::text {_PGVECTOR}), 'public')"
        connection.execute(f"SELECT set_config('search_path', '{SCHEMA}, ' || {pgvector}, false)")
        connection.commit()

    return engine
