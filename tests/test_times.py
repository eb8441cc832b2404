import os
import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from aaver import AaverError, times
from aaver.journeys.trips import Intervals

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    "text",
    [
        "2026-04-23 14:30",
        "2026-04-23T12:30:00Z",
        "2026-04-23 14:30:00.000+02:00",
        "2026/4/23 2:30 PM",
        "23.04.2026 14:30",
        "04/23/2026 14:30",
        "23 April 2026, 14:30",
        "Apr 23, 2026 2:30 pm",
        "2026:04:23 14:30:00",
        "20260423_143000",
        "2026-04-23_14-30-00",
        "2026-04-23 15:30 UTC+3",
        "1776947400",
        "1776947400000",
    ],
)
def test_a_time_is_read_as_people_write_it(text):
    assert (
        times.from_stored(times.to_stored(text, PARIS), PARIS).isoformat()
        == "2026-04-23T14:30:00+02:00"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("03/04/2026", "could be"),
        ("03/04/26 08:00", "could be"),
        ("14:30", "cannot read"),
        ("April 2026", "cannot read"),
        ("46135.6", "cannot read"),
        ("2026-04-23 14:30 XYZ", "cannot read"),
        ("2026-10-25 02:30", "skipped or repeated"),
        ("2026-03-29 02:30", "skipped or repeated"),
        ("0026-04-23", "not in the years"),
    ],
)
def test_an_unclear_time_is_not_guessed(text, message):
    with pytest.raises(AaverError, match=message):
        times.to_stored(text, PARIS)


@pytest.mark.parametrize("text", ["90s", "1m30s", "1.5 min", "0:01:30", "+90 Seconds"])
def test_a_length_is_read_as_people_write_it(text):
    assert times.to_milliseconds(text) == 90_000


def test_intervals_follow_the_wall_clock_when_it_changes():
    def start(length, text):
        time = times.to_stored(datetime.fromisoformat(text), PARIS)
        begun = Intervals(times.to_milliseconds(length), PARIS).start(time)
        return times.from_stored(begun, PARIS).isoformat(timespec="minutes")

    assert start("1h", "2026-10-25T02:40+02:00") == "2026-10-25T02:00+02:00"
    assert start("1h", "2026-10-25T02:40+01:00") == "2026-10-25T02:00+01:00"
    assert start("1d", "2026-10-25T23:40+01:00") == "2026-10-25T00:00+02:00"


@pytest.mark.parametrize("text", ["6M", "6 M", "6mo", "6 months", "1y"])
def test_what_could_be_months_is_refused(text):
    with pytest.raises(AaverError, match=r"could be months|not a length"):
        times.to_milliseconds(text)


@pytest.mark.parametrize(
    ("setting", "hours"),
    [("CET-1", (1, 1)), ("CET-1CEST,M3.5.0,M10.5.0/3", (1, 2)), ("EST5", (-5, -5))],
)
def test_a_system_zone_without_a_name_is_not_taken_for_utc(setting, hours):
    script = "import aaver.times; print(aaver.times.system_zone())"
    environment = os.environ | {"TZ": setting}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    zone = ZoneInfo(run.stdout.strip())
    assert (
        tuple(zone.utcoffset(datetime(2026, month, 1)) / timedelta(hours=1) for month in (1, 7))
        == hours
    )
    assert "has no name" in run.stderr
