"""Nasdaq's trading days and hours."""

import datetime as dt
import functools
import math
import zoneinfo
from collections.abc import Iterable

from lob_pipeline.market.clock import DAY, HOUR, MINUTE, SECOND, clock  # noqa: F401

FIRST_DATE = dt.date(2007, 6, 27)  # LOBSTER's history starts here.
TIMEZONE = "America/New_York"
OPEN_NS = 9 * HOUR + 30 * MINUTE


@functools.cache
def _closes(this_year: int) -> dict[dt.date, int]:
    import exchange_calendars

    exchange = exchange_calendars.get_calendar("XNAS", start=str(FIRST_DATE), end=f"{this_year + 1}-12-31")
    closes = exchange.closes.dt.tz_convert(TIMEZONE).dt
    times = closes.hour.astype("int64") * HOUR + closes.minute.astype("int64") * MINUTE
    return dict(zip(closes.date, times.tolist(), strict=True))


def closes() -> dict[dt.date, int]:
    """Each trading day to the end of next year, with its close in nanoseconds after local midnight."""
    return _closes(dt.date.today().year)


def trading_days(first: dt.date, last: dt.date = dt.date.max) -> list[dt.date]:
    return [date for date in closes() if first <= date <= last]


def spans(dates: Iterable[dt.date], bridged: int = 0, longest: float = math.inf) -> list[tuple[dt.date, dt.date]]:
    """The first and last of each run of consecutive trading days among `dates`, across gaps of up to `bridged`."""
    number = {date: index for index, date in enumerate(closes())}
    runs: list[tuple[dt.date, dt.date]] = []
    for date in sorted(filter(has_traded, dates)):
        if runs and number[date] - number[runs[-1][1]] <= bridged + 1 and number[date] - number[runs[-1][0]] < longest:
            runs[-1] = runs[-1][0], date
        else:
            runs.append((date, date))
    return runs


def has_traded(date: dt.date) -> bool:
    return date in closes() and date <= dt.datetime.now(zoneinfo.ZoneInfo(TIMEZONE)).date()


def holidays() -> list[dt.date]:
    """Weekdays on which the exchange was, or will be, closed."""
    days = closes()
    dates = (FIRST_DATE + dt.timedelta(days=n) for n in range((max(days) - FIRST_DATE).days))
    return [date for date in dates if date.weekday() < 5 and date not in days]
