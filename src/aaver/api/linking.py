"""`aaver link`: the gallery's arrays go to `journeys`, and what comes of them is stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from aaver import times
from aaver.errors import UsageError
from aaver.files import PathLike
from aaver.gallery.cameras import camera_ids
from aaver.gallery.database import Database, read_state
from aaver.gallery.links import read_passings, read_pictures, read_reviews, replace_links
from aaver.inference.card import Card
from aaver.journeys.joining import Linked, Linker
from aaver.journeys.travel import TravelTimes, read_travel_times, to_limits
from aaver.journeys.trips import Intervals
from aaver.retrieval.distances import Indices


def link_settings(
    database: Database,
    travel_times: PathLike | TravelTimes | None = None,
    gap: times.Length = "30m",
    interval: times.Length = "1h",
    ends: Sequence[str] = (),
) -> dict[str, Any]:
    """Check what the user gave, and return it as a gallery stores it."""
    lengths = {"gap": times.to_milliseconds(gap), "interval": times.to_milliseconds(interval)}
    if lengths["gap"] <= 0:
        raise UsageError(f"the gap between trips must be positive, not '{gap}'")
    Intervals(lengths["interval"], ZoneInfo("UTC"))
    if travel_times is not None and not isinstance(travel_times, Mapping):
        travel_times = read_travel_times(Path(travel_times))
    names = [name for pair in travel_times or {} for name in pair]
    with database.reading() as connection:
        numbers = dict(zip(names, camera_ids(connection, names), strict=True))
        ending = sorted(set(camera_ids(connection, ends)))
    if len(ending) == 1:
        raise UsageError("trips need two cameras to begin and end at; give --end for each")
    return {**lengths, "limits": to_limits(travel_times or {}, numbers), "ends": ending}


def last_settings(database: Database) -> dict[str, Any]:
    with database.reading() as connection:
        last = read_state(connection).link_settings
    return link_settings(database) | (last or {})


def link(database: Database, card: Card, settings: dict[str, Any]) -> None:
    """Replace the stored links and unsure pairs."""
    found = linked(database, card, settings)
    with database.writing() as connection:
        replace_links(connection, *found, settings)


def linked(database: Database, card: Card, settings: dict[str, Any]) -> tuple[str, Indices, Linked]:
    """Return the gallery's generation, the sightings' numbers, and the links between their rows."""
    with database.reading() as connection:
        generation = read_state(connection).generation
        passings = read_passings(connection, settings["limits"])
        linker = Linker(passings, read_reviews(connection, passings.ids), settings["gap"])
        pictures = read_pictures(connection, len(passings.ids))
    if len(pictures.usable) > 1:
        linker.link(*pictures, card)
    del pictures  # most of the memory
    return generation, passings.ids, linker.result()
