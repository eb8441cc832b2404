"""Times and lengths of time as people write them. Stored times are milliseconds since 1970, UTC."""

import re
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import tzlocal
from dateutil import parser

from aaver.console import note
from aaver.errors import AaverError, UsageError

Moment = datetime | str
Length = timedelta | str | float  # a number counts seconds

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
YEARS = range(1900, 2200)
LONGEST = timedelta(days=100 * 366)
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER_AND_UNIT = re.compile(
    r"(\d+(?:\.\d+)?) ?"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)


def now() -> int:
    return time.time_ns() // 10**6


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f"{name!r} is not a time zone; give one such as Europe/Paris") from None


def system_zone() -> str:
    """Return the name of a zone that keeps this computer's time, which may itself have none."""
    days = [datetime.now(UTC) + timedelta(days=day) for day in range(-366, 366)]
    offsets = [day.astimezone().utcoffset() for day in days]

    def fits(name: str) -> bool:
        zone = ZoneInfo(name)
        return all(
            day.astimezone(zone).utcoffset() == own for day, own in zip(days, offsets, strict=True)
        )

    with suppress(LookupError, ValueError, OSError), warnings.catch_warnings(action="ignore"):
        if (name := tzlocal.get_localzone_name()) and fits(name):
            return name
    names = [
        "UTC",
        *sorted(available_timezones(), key=lambda name: (not name.startswith("Etc/"), name)),
    ]
    if not (name := next(filter(fits, names), "")):
        raise UsageError("this computer's time zone has no name; give one with --zone, or set TZ")
    note(f"this computer's time zone has no name; {name} keeps the same time, and was taken")
    return name


def to_stored(moment: Moment, zone: ZoneInfo, day_first: bool | None = None) -> int:
    """Return a time in milliseconds. One that names no zone is in `zone`."""
    when = _parse(moment, day_first) if isinstance(moment, str) else moment
    if when.year not in YEARS:
        raise AaverError(f"the time '{moment}' is not in the years {YEARS[0]} to {YEARS[-1]}")
    if when.tzinfo is None:
        when = when.replace(tzinfo=zone)
        if when.replace(fold=0).utcoffset() != when.replace(fold=1).utcoffset():
            raise AaverError(
                f"the time '{moment}' is skipped or repeated when the clocks change in {zone}; "
                f"add its offset from UTC, as in {when.isoformat()}"
            )
    return (when - EPOCH) // MILLISECOND


def readings(when: datetime, zone: ZoneInfo) -> list[int]:
    """Return the times that a wall clock's could be: two in a repeated hour, none in a skipped."""
    folds = [when.replace(tzinfo=when.tzinfo or zone, fold=fold) for fold in (0, 1)]
    first, second = (to_stored(each, zone) for each in folds)
    return [] if first > second else sorted({first, second})


def as_clock(milliseconds: int) -> str:
    return str(timedelta(seconds=round(milliseconds / 1000)))


def from_stored(milliseconds: int, zone: ZoneInfo) -> datetime:
    return (EPOCH + milliseconds * MILLISECOND).astimezone(zone)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Tell the order of a column's dates from those that allow only one, such as 25/04/2026."""
    orders = set()
    for text in texts:
        if found := re.search(r"(?<![\d:])(\d\d?)[-/.](\d\d?)[-/.]\d{4}", text):
            first, second = (int(number) > 12 for number in found.groups())
            orders |= {first} if first != second else set()
    return orders.pop() if len(orders) == 1 else None


def to_milliseconds(length: Length) -> int:
    """Read a length of time such as 30d, -1h30m, 90 s or 0:02:30."""
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if isinstance(seconds, str):
        seconds = _parse_length(seconds)
    if not abs(seconds) <= LONGEST.total_seconds():
        raise UsageError(f"'{length}' is longer than the limit of 100 years")
    return round(1000 * seconds)


def _parse_length(text: str) -> float:
    if re.search(r"\d ?M\b", text) and "h" not in text.lower():
        raise UsageError(f"{text!r} could be months or minutes; write days, as in 180d, or min")
    plain = text.strip().lower()
    sign, plain = -1 if plain.startswith("-") else 1, re.sub(r"^[-+]", "", plain)
    if plain == "0":
        return 0
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", plain):
        parts = list(zip(clock.groups(), "hms", strict=True))
    elif plain and not _NUMBER_AND_UNIT.sub("", plain):
        parts = _NUMBER_AND_UNIT.findall(plain)
    else:
        raise UsageError(
            f"{text!r} is not a length of time; give its unit, as in 90s, 15m, 2h, 30d or 0:01:30"
        )
    return sign * sum(float(number) * UNIT_SECONDS[unit[0]] for number, unit in parts)


def _parse(text: str, day_first: bool | None) -> datetime:
    plain = text.strip()
    if unix := re.fullmatch(r"(1\d{9})(\d{3}|\.\d+)?", plain):
        return EPOCH + timedelta(seconds=float(f"{unix[1]}.{(unix[2] or '0').lstrip('.')}"))
    plain = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", plain)  # as EXIF has it
    plain = re.sub(r" ?(?:UTC|GMT) ?(?=[-+])", "", plain)  # dateutil reads UTC+2 as two hours west
    # As in file names. Parsers would take the minutes for an offset from UTC.
    plain = re.sub(r"(?<=\d)[ _T](\d\d)([-.])(\d\d)\2(\d\d)$", r" \1:\3:\4", plain)
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:.*)?|\d{8}[T_]\d{6}.*", plain):
            return datetime.fromisoformat(plain)
    if re.match(r"\d{4}", plain):
        orders = [(False, True)]
    elif re.search(r"\d{4}|[A-Za-z]{3}", plain):
        orders = [(first, False) for first in (True, False) if day_first in (None, first)]
    else:
        orders = [(True, False), (False, False), (False, True)]
    try:
        # dateutil only warns of an unknown zone, and fills what is missing from its default.
        with warnings.catch_warnings(action="error"):
            readings = [
                {parser.parse(plain, info, default=datetime(2000 + n, n, n)) for n in (1, 3)}
                for info in (parser.parserinfo(*order) for order in orders)
            ]
    except (ValueError, OverflowError, Warning):
        readings = []
    if not readings or any(len(filled) > 1 for filled in readings) or _has_odd_offset(plain):
        raise AaverError(f"cannot read {text!r} as a date and time; write it as 2026-04-03 14:30")
    first, *others = sorted(set.union(*readings))
    if others:
        raise AaverError(
            f"the date in {text!r} could be {first:%d %B %Y} or {others[0]:%d %B %Y}; "
            f"write it year first, as in {first:%Y-%m-%d %H:%M}"
        )
    return first


def _has_odd_offset(text: str) -> bool:
    """dateutil reads '3 April 2026 14-30' as 14:00 at an offset, and 14.30 as 14:00."""
    return ":" not in text and bool(re.search(r"[ T]\d\d?[-.]\d\d$", text))
