"""Galleries as the first release wrote them."""

import shutil
import sqlite3
from contextlib import closing

import sqlalchemy as sql

from aaver.gallery import schema
from aaver.gallery.opening import connect, is_url
from tiny import FORMAT_1

# Six crops, a clock offset, a review and links; all of north.mp4, and the first half of south.mp4.
OLD = FORMAT_1 / "videos.db"


def old_gallery(location):
    """That release had the same tables in both stores, so its rows are copied as they are."""
    if not is_url(location):
        return shutil.copy(OLD, location)
    source = sql.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(f"{OLD.as_uri()}?immutable=1", uri=True)
    )
    with (
        closing(connect(location, True)) as target,
        target.creating() as writer,
        source.connect() as reader,
    ):
        schema.metadata.drop_all(writer, schema.SINCE_2)
        for table in schema.metadata.sorted_tables:
            if table not in schema.SINCE_2 and (
                rows := reader.execute(table.select()).mappings().all()
            ):
                writer.execute(table.insert(), list(map(dict, rows)))
    source.dispose()
    return location
