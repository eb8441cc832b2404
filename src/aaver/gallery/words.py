"""The sightings whose vectors for words are nearest to a text's. All of them are compared."""

import numpy as np
import sqlalchemy as sql

from aaver.gallery.database import Connection
from aaver.gallery.schema import sightings, words
from aaver.gallery.sightings import Condition, Rows, stream_rows, unindexed
from aaver.retrieval.distances import Vectors

_WORDS = sql.select(sightings.c.id, sightings.c.camera, words.c.vector).join(words)


def has_words(connection: Connection) -> bool:
    return connection.scalar(sql.select(words.c.sighting).limit(1)) is not None


def nearest_to_text(
    connection: Connection, text: Vectors, where: list[Condition], count: int
) -> Rows:
    best = Rows.none(len(text))
    for rows in stream_rows(connection, *unindexed(where), query=_WORDS, kind=np.dtype("<f2")):
        best = Rows.joined([best, rows.nearest(text, count)]).nearest(text, count)
    return best
