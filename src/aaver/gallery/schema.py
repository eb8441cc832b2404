"""A gallery's tables, the same in SQLite and PostgreSQL. Times and lengths are in milliseconds."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

FORMAT = 1

metadata = MetaData()
# SQLite stores rows in the order of a key only if it is declared as INTEGER.
Number = BigInteger().with_variant(Integer(), "sqlite")


def _key() -> Column[int]:
    return Column("id", Number, primary_key=True, autoincrement=False)


def _of(table: str, name: str, **options: Any) -> Column[int]:
    return Column(name, Number, ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


state = Table(  # one row
    "aaver_gallery",
    metadata,
    Column("format", Integer, nullable=False),
    Column("zone", Text, nullable=False),
    Column("model", Text, nullable=False),  # the digest of the model that made `descriptions`
    Column("revision", Number, nullable=False),  # counts the changes
    Column("generation", Text, nullable=False),  # drawn anew when stored vectors go or change
    Column("last_id", Number, nullable=False),  # so that no sighting's number is used twice
    Column("scrubbed", Boolean, nullable=False),  # of what was removed
    Column("link_settings", JSON),
)

models = Table(  # holds a second model while the gallery is being embedded again
    "models",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

cameras = Table(
    "cameras",
    metadata,
    _key(),
    Column("name", Text, nullable=False, unique=True),  # empty for sightings with no camera
    Column("offset", Number, nullable=False),  # already part of its stored times
    Column("sightings", Number, nullable=False),
    Column("mean", LargeBinary),
    Column("mean_vehicles", Double),
)

recordings = Table(  # one row a video file
    "recordings",
    metadata,
    _key(),
    _of("cameras", "camera", nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("path", Text, nullable=False),
    Column("time", Number),
    Column("length", Number, nullable=False),
    Column("added", Number, nullable=False),
    Column("stored_until", Number, nullable=False),  # tracks that end before this are stored
    Column("resume_at", Number, nullable=False),  # and none of the others begins before this
    UniqueConstraint("camera", "digest"),
)

sightings = Table(
    "sightings",
    metadata,
    _key(),
    _of("cameras", "camera", nullable=False),
    Column("digest", LargeBinary, nullable=False, index=True),
    Column("time", Number, index=True),
    Column("length", Number, nullable=False),
    Column("added", Number, nullable=False),
    Column("path", Text, nullable=False),
    Column("vehicle", Text),
    Column("track", Text),
    # The video file or whole frame that a detector found it in, and how far into it.
    Column("scene", LargeBinary),
    Column("position", Number, nullable=False),
    Column("side", Integer, nullable=False),  # the shorter side of the crop, before it was shrunk
    UniqueConstraint("camera", "digest"),
    Index("ix_sightings_camera_time", "camera", "time"),
)

crops = Table(
    "crops",
    metadata,
    _of("sightings", "sighting", primary_key=True),
    Column("rank", Integer, primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)


def _descriptions(name: str) -> Table:
    return Table(
        name,
        metadata,
        _of("sightings", "sighting", primary_key=True),
        Column("vector", LargeBinary, nullable=False),  # little-endian float32
        Column("keypoints", LargeBinary),  # 20 × 3 little-endian float16
        Column("orientation", Text),
        Column("selected", LargeBinary, nullable=False),  # a byte a key-point
    )


descriptions = _descriptions("descriptions")
next_descriptions = _descriptions("next_descriptions")  # by the second model


def _pairs(name: str, *columns: Column[Any]) -> Table:
    first = _of("sightings", "first", primary_key=True)  # the lower number
    second = _of("sightings", "second", primary_key=True, index=True)
    return Table(name, metadata, first, second, *columns)


reviews = _pairs(
    "reviews", Column("same", Boolean, nullable=False), Column("added", Number, nullable=False)
)
doubts = _pairs("doubts", Column("probability", Double, nullable=False))

links = Table(
    "links",
    metadata,
    _of("sightings", "sighting", primary_key=True),
    Column("vehicle", Number, nullable=False, index=True),
)
