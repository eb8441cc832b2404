"""A gallery's tables, the same in SQLite and PostgreSQL. Times and lengths are in milliseconds."""

from typing import Any, NamedTuple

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

FORMAT = 2  # `migrations.py` leads here from each earlier one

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


class Described(NamedTuple):
    """What a model says of the sightings. Not every model gives the last two."""

    descriptions: Table
    attributes: Table
    words: Table


def _part(name: str, *columns: Column[Any]) -> Table:
    return Table(name, metadata, _of("sightings", "sighting", primary_key=True), *columns)


def _described(prefix: str) -> Described:
    return Described(
        _part(
            f"{prefix}descriptions",
            Column("vector", LargeBinary, nullable=False),  # little-endian float32
            Column("keypoints", LargeBinary),  # 20 × 3 little-endian float16
            Column("orientation", Text),
            Column("selected", LargeBinary, nullable=False),  # a byte a key-point
        ),
        _part(f"{prefix}attributes", Column("type", Text), Column("colour", Text)),
        _part(f"{prefix}words", Column("vector", LargeBinary, nullable=False)),  # float16
    )


descriptions, attributes, words = described = _described("")
next_described = _described("next_")  # by the second model

trajectories = _part(
    "trajectories",
    Column("width", Integer, nullable=False),  # of the frame, as it is shown
    Column("height", Integer, nullable=False),
    # Rows of five little-endian int64: the time since the first, then left, top, right, bottom.
    Column("points", LargeBinary, nullable=False),
    Column("last_recording", Number, ForeignKey("recordings.id", ondelete="SET NULL"), index=True),
)

crop_places = _part(  # where in which video each crop was cut out
    "crop_places",
    Column("rank", Integer, primary_key=True),
    _of("recordings", "recording", nullable=False, index=True),
    Column("position", Number, nullable=False),
    Column("box", JSON, nullable=False),
)

PARTS = (crops, crop_places, trajectories, *described, *next_described)


def _pairs(name: str, *columns: Column[Any]) -> Table:
    first = _of("sightings", "first", primary_key=True)
    second = _of("sightings", "second", primary_key=True, index=True)
    return Table(name, metadata, first, second, *columns)


# In these two, the first has the lower number.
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
# To each linked sighting from the one before it, in its pass or its vehicle.
joins = _pairs("joins", Column("probability", Double, nullable=False))
# From a pass to each that may be the next of its trip, whether they were joined or not.
steps = _pairs("steps", Column("probability", Double, nullable=False))
spot_checks = _pairs("spot_checks")
rejections = _part("rejections")  # a person says that these show no vehicle

recording_details = Table(
    "recording_details",
    metadata,
    _of("recordings", "recording", primary_key=True),
    Column("packets", Number, nullable=False),  # so many of its first packets
    Column("beginning", LargeBinary, nullable=False),  # have this hash
    Column("settings", JSON, nullable=False),  # with which it is watched
)

checkpoints = Table(  # where watching stopped, or its input ended
    "checkpoints",
    metadata,
    _of("recordings", "recording", primary_key=True),
    Column("origin", Number, nullable=False),
    Column("tracker", JSON, nullable=False),
    Column("detection", JSON(none_as_null=True)),
)

open_tracks = Table(
    "open_tracks",
    metadata,
    Column(
        "recording",
        Number,
        ForeignKey("checkpoints.recording", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("digest", LargeBinary, primary_key=True),  # of its sighting, which may be stored already
    _of("recordings", "began_in", nullable=False, index=True),
    Column("track", JSON, nullable=False),
)


def _named(name: str, *columns: Column[Any]) -> Table:
    own = _of("cameras", "camera", nullable=False), Column("name", Text, nullable=False)
    return Table(name, metadata, _key(), *own, *columns, UniqueConstraint("camera", "name"))


lines = _named(
    "lines", Column("points", JSON, nullable=False)
)  # to count at, in the frame's pixels
sources = _named("sources", Column("position", JSON, nullable=False))  # to go on from, in a stream

SINCE_2 = [
    *(*described[1:], *next_described[1:], trajectories, crop_places),
    *(joins, steps, spot_checks, rejections),
    *(recording_details, checkpoints, open_tracks, lines, sources),
]
