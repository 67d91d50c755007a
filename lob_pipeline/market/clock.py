"""Lengths of time in nanoseconds, and the local clock."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def clock(time_ns: int) -> str:
    """Such as 9:30:00. A time before the trading date's midnight says so."""
    days, within_day = divmod(int(time_ns), DAY)
    text = str(dt.timedelta(seconds=within_day // SECOND))
    return text if not days else f"{text} ({days:+} day{'s' * (abs(days) > 1)})"


def to_local(utc: np.ndarray, timezone: str) -> np.ndarray:
    """Both are in nanoseconds since 1970."""
    return pc.local_timestamp(pa.array(utc, pa.timestamp("ns", timezone))).to_numpy().view(np.int64)


def to_utc(local: np.ndarray, timezone: str) -> np.ndarray:
    """An hour that the clock shows twice is taken as the first, and one that it skips as the moment of the skip."""
    times = pa.array(local, pa.timestamp("ns"))
    return pc.assume_timezone(times, timezone, ambiguous="earliest", nonexistent="latest").to_numpy().view(np.int64)


def midnight_ns(date: dt.date, timezone: str) -> int:
    """The instant at which a trading date's `time_ns` is 0, in nanoseconds since 1970 in UTC."""
    return int(to_utc(np.array([date], "M8[ns]").view(np.int64), timezone)[0])


def clock_hours(date: dt.date, time_ns: np.ndarray, timezone: str) -> np.ndarray:
    """The hour that the local clock shows, from 0 to 23."""
    return to_local(midnight_ns(date, timezone) + time_ns, timezone) % DAY // HOUR
