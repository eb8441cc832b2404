"""`aaver link`: the gallery's arrays go to `journeys`, and what comes of them is stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from aaver import times
from aaver.errors import UsageError
from aaver.files import PathLike
from aaver.gallery.cameras import camera_ids
from aaver.gallery.database import Database, read_state
from aaver.gallery.links import read_looks, read_passings, replace_links
from aaver.gallery.reviews import decided
from aaver.gallery.site import read_site
from aaver.inference.card import Card
from aaver.journeys.joining import Linker
from aaver.journeys.travel import TravelTimes, read_travel_times, to_limits
from aaver.journeys.trips import Intervals
from aaver.retrieval.judging import Judge


def link_settings(
    database: Database,
    travel_times: PathLike | TravelTimes | None,
    gap: times.Length,
    interval: times.Length,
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
    return {**lengths, "limits": to_limits(travel_times or {}, numbers)}


def link(database: Database, card: Card, settings: dict[str, Any]) -> None:
    """Replace the stored links and unsure pairs."""
    with database.reading() as connection:
        generation, passings = (
            read_state(connection).generation,
            read_passings(connection, settings["limits"]),
        )
        linker = Linker(passings, decided(connection), settings["gap"])
        site = read_site(connection) if len(passings.ids) else None
        looks = site and read_looks(connection, site)
    if looks and len(looks.usable) > 1:
        linker.link(*looks, Judge.of(card, site))
    with database.writing() as connection:
        replace_links(connection, generation, linker.result(), settings)
