"""The model file that a gallery holds."""

import sqlalchemy as sql

from aaver.errors import StorageError
from aaver.gallery.database import Connection, State, read_state
from aaver.gallery.schema import models
from aaver.inference.model_file import ModelFile, digest_of


def insert_model(connection: Connection, model: ModelFile) -> None:
    row = {"digest": model.digest, "name": model.card.name, "content": model.content}
    connection.execute(models.insert(), row)


def read_model(connection: Connection, digest: str) -> bytes | None:
    """Return None if it is not as it was stored."""
    content = connection.scalar(sql.select(models.c.content).where(models.c.digest == digest))
    return content if isinstance(content, bytes) and digest_of(content) == digest else None


def require_model(connection: Connection, digest: str) -> State:
    """Return the gallery's state, if its vectors still come from that model."""
    state = read_state(connection)
    if state.model != digest:
        raise StorageError("the gallery got another model meanwhile; try again")
    return state
