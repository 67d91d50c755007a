"""Sessions and trading dates, against times worked out by hand and against the standard library's zones."""

import datetime as dt
import zoneinfo

import numpy as np
import pytest

from lob_pipeline.configuration import build_settings, flatten, keyed_values
from lob_pipeline.errors import LobError
from lob_pipeline.market.clock import HOUR, SECOND, clock, clock_hours
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.settings.market import MarketSettings

REBAR = {"timezone": "Asia/Shanghai", "sessions": ["21:00-23:00", "09:00-10:15", "10:30-11:30", "13:30-15:00"]}
GOLD = {"timezone": "Asia/Shanghai", "sessions": ["21:00-02:30", "09:00-15:00"]}
GLOBEX = {"timezone": "America/Chicago", "sessions": ["17:00-16:00"]}
ALWAYS = {"timezone": "America/New_York", "sessions": ["00:00-24:00"]}
REBAR_DAY = [(9, 10.25), (10.5, 11.5), (13.5, 15)]
day = dt.date.fromisoformat


def instrument(settings):
    return Instrument(MarketSettings(**settings))


def in_hours(sessions):
    return [(start / HOUR, end / HOUR) for start, end in sessions]


@pytest.mark.parametrize(
    ("settings", "date", "hours"),
    [
        ({}, "2024-03-04", [(9.5, 16)]),
        ({}, "2023-11-24", [(9.5, 13)]),
        ({}, "2024-07-04", []),
        ({"timezone": "UTC"}, "2024-07-05", [(13.5, 20)]),
        ({"calendar": "XNAS", "sessions": ["04:00-20:00"]}, "2023-11-22", [(4, 20)]),
        ({"calendar": "XNAS", "sessions": ["04:00-20:00"]}, "2023-11-24", [(4, 13)]),
        ({"calendar": "XSHG"}, "2025-03-24", [(9.5, 11.5), (13, 15)]),
        (REBAR, "2025-03-25", [(-3, -1), *REBAR_DAY]),
        (REBAR, "2025-03-24", [(-51, -49), *REBAR_DAY]),
        (GOLD, "2025-03-24", [(-51, -45.5), (9, 15)]),
        (GLOBEX, "2025-03-24", [(-7, 16)]),
        (ALWAYS, "2024-03-10", [(0, 23)]),
        (ALWAYS, "2024-11-03", [(0, 25)]),
        ({"sessions": ["09:00-12:00", "12:00-13:00"]}, "2024-03-03", [(9, 13)]),
    ],
)
def test_a_days_sessions(settings, date, hours):
    assert in_hours(instrument(settings).sessions_on(day(date))) == hours


@pytest.mark.parametrize(("first_row", "evening"), [(-74.5, [(-75, -73)]), (-2, [(-3, -1)]), (8.9, [])])
def test_a_days_rows_show_which_evening_it_has(first_row, evening):
    time_ns = (np.array([first_row, 10]) * HOUR).astype(np.int64)
    assert in_hours(instrument(REBAR).sessions_on(day("2025-03-25"), time_ns)) == evening + REBAR_DAY


@pytest.mark.parametrize(
    ("settings", "local", "date", "hours"),
    [
        (REBAR, "2025-03-21T21:00", "2025-03-24", -51),
        (REBAR, "2025-03-21T20:45", "2025-03-24", -51.25),
        (REBAR, "2025-03-21T15:15", "2025-03-21", 15.25),
        (REBAR, "2025-03-24T08:45", "2025-03-24", 8.75),
        (REBAR, "2025-03-22T10:00", "2025-03-22", 10),
        (REBAR | {"calendar": "XSHG"}, "2025-04-03T21:00", "2025-04-07", -75),
        (GOLD, "2025-03-22T01:00", "2025-03-24", -47),
        (GLOBEX, "2025-03-23T16:15", "2025-03-24", -7.75),
        ({"timezone": "UTC", "sessions": ["08:00-08:00"]}, "2025-03-21T09:00", "2025-03-22", -15),
        ({}, "2024-03-04T19:30", "2024-03-04", 19.5),
    ],
)
def test_an_instants_trading_date(settings, local, date, hours):
    located = instrument(settings).locate(np.array([local], "M8[ns]"), is_local=True)
    assert (str(located[0][0]), located[1][0] / HOUR) == (date, hours)


@pytest.mark.parametrize("first", ["2024-03-09", "2024-11-02"])
def test_time_never_jumps_when_the_clocks_change(first):
    zone = zoneinfo.ZoneInfo(ALWAYS["timezone"])
    seconds = np.datetime64(first, "s").astype(np.int64) + np.arange(0, 3 * 86_400, 1700)
    dates, time_ns = instrument(ALWAYS).locate(seconds * SECOND)
    for second, date, elapsed in zip(seconds.tolist(), dates.tolist(), time_ns, strict=True):
        local = dt.datetime.fromtimestamp(second, zone)
        midnight = dt.datetime.combine(local.date(), dt.time(), zone).timestamp()
        assert (date, elapsed) == (local.date(), (second - int(midnight)) * SECOND)
        assert clock_hours(date, np.array([elapsed]), zone.key) == [local.hour]


def test_the_days_on_which_data_is_expected():
    def days(settings):
        return [date.day for date in instrument(settings).trading_days(day("2024-07-03"), day("2024-07-08"))]

    assert days({}) == [3, 5, 8]
    assert days(REBAR) == [3, 4, 5, 8]
    assert days(ALWAYS) == [3, 4, 5, 6, 7, 8]


def test_an_evening_reads_as_a_time_on_the_clock():
    assert [clock(hours * HOUR) for hours in (9, -3, -51)] == ["9:00:00", "21:00:00 (-1 day)", "21:00:00 (-3 days)"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("sessions", ["9-10"], "Write '9-10' as a start and an end"),
        ("sessions", ["09:00-24:30"], "as a start and an end"),
        ("sessions", ["09:00-12:00", "11:00-13:00"], "'11:00-13:00' overlaps"),
        ("sessions", ["09:00-10:00", "21:00-23:00", "13:00-15:00"], "not in the order of a trading day"),
        ("timezone", "Asia/Shanghi", r"Did you mean 'Asia/Shanghai'\?$"),
        ("calendar", "xlonn", "Did you mean 'XLON'"),
        ("tick_size", 1 / 3, "at most nine decimal places"),
        ("multiplier", 0, "greater than 0"),
        ("currency", "$", "letters, such as USD"),
    ],
)
def test_a_wrong_setting_is_explained(name, value, message):
    with pytest.raises(LobError, match=f"market.{name} cannot be .*{message}"):
        build_settings({f"market.{name}": value})


def test_a_setting_newer_than_format_1_counts_in_a_key_only_when_it_differs():
    def keyed(**settings):
        return keyed_values(flatten(MarketSettings(**settings).model_dump(mode="json"), "market."))

    format_1 = {"market.open_margin_minutes": 30, "market.close_margin_minutes": 30, "market.tick_size": None}
    assert keyed() == keyed(multiplier=1, sessions=[]) == format_1
    assert keyed(multiplier=10) == format_1 | {"market.multiplier": 10}
