"""An exchange's trading days and hours, from the `exchange_calendars` package."""

import collections
import datetime as dt
import functools
from dataclasses import dataclass

import numpy as np

Sessions = tuple[tuple[int, int], ...]  # each start and end, in nanoseconds from the midnight of the trading date

_RECENT = dt.date(2007, 1, 1)  # earlier years are slow to work out, and are loaded only when asked for
_EARLIEST = dt.date(1980, 1, 1)


@dataclass(frozen=True)
class Schedule:
    timezone: str
    days: dict[dt.date, Sessions]
    usual: Sessions  # the commonest hours of the latest year
    usual_by_year: dict[int, Sessions]


def schedule(calendar: str, timezone: str = "", since: dt.date = _RECENT) -> Schedule:
    """The days from `since` or earlier to the end of next year, in `timezone` or else the exchange's own."""
    return _schedule(calendar, timezone, _RECENT if since >= _RECENT else _EARLIEST, dt.date.today().year + 1)


@functools.cache
def _schedule(calendar: str, timezone: str, first: dt.date, last_year: int) -> Schedule:
    import exchange_calendars

    last = dt.date(last_year, 12, 31)
    try:
        exchange = exchange_calendars.get_calendar(calendar, start=str(first), end=str(last))
    except ValueError:  # the holidays of some exchanges are recorded only for certain years
        kind = type(exchange_calendars.get_calendar(calendar))
        start = max(first, kind.bound_min().date()) if kind.bound_min() else first
        end = min(last, kind.bound_max().date()) if kind.bound_max() else last
        exchange = exchange_calendars.get_calendar(calendar, start=str(start), end=str(end))
    timezone = timezone or str(exchange.tz)
    table = exchange.schedule[["open", "break_start", "break_end", "close"]]
    midnights = table.index.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    times = np.column_stack([(table[name] - midnights).to_numpy("m8[ns]") for name in table]).tolist()
    days: dict[dt.date, Sessions] = {
        date: ((opens, closes),) if pauses is None or resumes >= closes else ((opens, pauses), (resumes, closes))
        for date, (opens, pauses, resumes, closes) in zip(table.index.date, times, strict=True)
    }
    hours_by_year: dict[int, collections.Counter[Sessions]] = collections.defaultdict(collections.Counter)
    for date, sessions in days.items():
        hours_by_year[date.year][sessions] += 1
    usual_by_year = {year: hours.most_common(1)[0][0] for year, hours in hours_by_year.items()}
    usual = usual_by_year[max(usual_by_year)]
    # Past the last recorded year, any weekday may be a trading day.
    unrecorded = np.arange(
        np.datetime64(f"{max(usual_by_year) + 1}-01-01"), np.datetime64(last) + np.timedelta64(1, "D")
    )
    days |= dict.fromkeys(unrecorded[np.is_busday(unrecorded)].tolist(), usual)
    return Schedule(timezone, days, usual, usual_by_year)
