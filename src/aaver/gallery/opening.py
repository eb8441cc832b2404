"""From what a user types to an open gallery, which is made or upgraded if need be."""

import os
import re
import uuid
from pathlib import Path

from aaver import images
from aaver.datasets import SPREADSHEETS, labels
from aaver.errors import AaverError
from aaver.files import PathLike
from aaver.gallery import schema
from aaver.gallery.database import Database
from aaver.gallery.models import insert_model
from aaver.gallery.postgres import PostgresDatabase
from aaver.gallery.sqlite import SIDE_FILES, SqliteDatabase
from aaver.inference.model_file import ModelFile

SOURCE_SUFFIXES = images.SUFFIXES | labels.SUFFIXES | SPREADSHEETS


def is_url(location: PathLike) -> bool:
    """Also a URL that has lost a slash, or its password would become a folder's name."""
    return bool(re.match(r"[\w+]{2,}:/", os.fspath(location)))


def names_gallery(location: PathLike) -> bool:
    """Tell a stored gallery from a folder, a label file or an image, by its name."""
    path = Path(location)
    return is_url(location) or not (path.is_dir() or path.suffix.lower() in SOURCE_SUFFIXES)


def connect(location: PathLike | None, create: bool) -> Database:
    """Take an SQLite file, a PostgreSQL URL or, for None, a database in memory."""
    if location is None:
        return SqliteDatabase(None, create)
    if is_url(location):
        return PostgresDatabase(str(location))
    if not names_gallery(location):
        raise AaverError(f"{location}: not a gallery; give a file name such as street.db")
    return SqliteDatabase(Path(location), create)


def own_files(database: Database) -> set[Path]:
    return {Path(f"{database.path}{end}") for end in ("", *SIDE_FILES) if database.path}


def create_gallery(database: Database, model: ModelFile, zone: str) -> None:
    with database.creating() as connection:
        if connection is not None:
            insert_model(connection, model)
            row = {"format": schema.FORMAT, "zone": zone, "model": model.digest}
            counters = {"revision": 0, "last_id": 0, "generation": uuid.uuid4().hex}
            connection.execute(schema.state.insert().values(**row, **counters, scrubbed=True))
