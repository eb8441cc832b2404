"""Travel times that a wrong match cannot drag, and what they say about the cameras' clocks."""

import math
import statistics
from collections.abc import Iterator, Mapping

PERCENTILES = {"median_seconds": 50, "p15_seconds": 15, "p85_seconds": 85, "p95_seconds": 95}
FEW = 5  # fewer times tell no outlier
# On a logarithmic scale, a time this many median deviations from the median is left out.
FENCE, LEAST_DEVIATION = 6, 0.15
ENOUGH_FOR_CLOCKS = 10
UNEVEN, LEAST_OFFSET = 2.5, 15  # one direction takes so many times as long; the seconds that matter
BUNCHED = 300  # most matches within so many seconds of one length are no coincidence

Durations = Mapping[tuple[str, str], list[float]]  # in seconds, by origin and destination


def percentiles(seconds: list[float]) -> dict[str, float | None]:
    ordered = sorted(seconds)
    if len(ordered) >= FEW:
        places = [math.asinh(each / 6) for each in ordered]
        middle = statistics.median(places)
        reach = FENCE * max(statistics.median(abs(p - middle) for p in places), LEAST_DEVIATION)
        ordered = [s for s, p in zip(ordered, places, strict=True) if abs(p - middle) <= reach]
    return {name: _percentile(ordered, p) if ordered else None for name, p in PERCENTILES.items()}


def _percentile(ordered: list[float], percent: float) -> float:
    """As NumPy's, which takes 50 times as long on the few values of most cells."""
    below, share = divmod((len(ordered) - 1) * percent / 100, 1)
    low, high = ordered[int(below)], ordered[int(below) + (share > 0)]
    return round(low + share * (high - low), 1)


def clock_warnings(legs: Durations, pauses: Durations) -> Iterator[str]:
    """`pauses` lie between a vehicle's trips. An offset longer than the gap shows there."""
    for (origin, destination), seconds in sorted(legs.items()):
        back = legs.get((destination, origin), [])
        if min(len(seconds), len(back)) >= ENOUGH_FOR_CLOCKS:
            long, short = statistics.median(seconds), statistics.median(back)
            if long > UNEVEN * short and (offset := (long - short) / 2) >= LEAST_OFFSET:
                yield (
                    f"{origin} to {destination} takes {long:.0f} s, the way back {short:.0f} s; "
                    f"the clock of {destination} may be {offset:.0f} s ahead of {origin}'s"
                )
    for (origin, destination), seconds in sorted(pauses.items()):
        usual = statistics.median(seconds)
        bunched = sum(abs(each - usual) <= BUNCHED for each in seconds)
        trips = len(legs.get((origin, destination), []))
        if origin != destination and bunched >= max(ENOUGH_FOR_CLOCKS, len(seconds) / 2, trips):
            yield (
                f"{bunched} vehicles reach {destination} about {usual / 60:.0f} minutes after "
                f"{origin}, which is too late for one trip; a clock may be off, or --gap too short"
            )
