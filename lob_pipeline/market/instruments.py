"""When a symbol trades: its time zone, trading days and sessions, and the trading date of any instant.

`time_ns` is the time elapsed since the local midnight that starts the trading date. It is negative in an evening
session, and does not jump when the clocks change.
"""

import datetime as dt
import functools
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lob_pipeline.hours import session_seconds
from lob_pipeline.market.clock import DAY, HOUR, SECOND, midnight_ns, to_local, to_utc
from lob_pipeline.market.exchanges import Schedule, Sessions, schedule
from lob_pipeline.market.schema import DayFormat
from lob_pipeline.market.units import US_STOCK, Units, decimals_of
from lob_pipeline.settings.market import MarketSettings

_DEFAULT_CALENDAR = "XNAS"
_US_STOCK_CALENDARS = ("XNAS", "XNYS", "NASDAQ", "NYSE", "XASE", "ARCX", "BATS", "XCHI")
_DAWN = 7 * HOUR  # a session that starts before midnight and ends by this hour is an evening session
LONGEST_CLOSURE_DAYS = 11  # from an evening to the day that it belongs to


@dataclass(frozen=True)
class Instrument:
    settings: MarketSettings

    @property
    def calendar(self) -> str | None:
        """None if any date with data is a trading day."""
        return self.settings.calendar or (None if self.settings.sessions else _DEFAULT_CALENDAR)

    @property
    def timezone(self) -> str:
        if self.settings.timezone or not self.settings.calendar:
            return self.settings.timezone or US_STOCK.timezone
        return self._schedule().timezone

    def units(self, day: DayFormat) -> Units:
        """Those of an imported day once it is cleaned, with enough decimals for the steps that the settings give."""
        settings = self.settings
        return Units(
            price_decimals=max(day.price_decimals, decimals_of(settings.tick_size)),
            size_decimals=max(day.size_decimals, decimals_of(settings.size_unit)),
            size_unit=settings.size_unit or 1.0,
            multiplier=settings.multiplier,
            currency=settings.currency,
            timezone=self.timezone,
            is_us_stock=self.calendar in _US_STOCK_CALENDARS and (settings.currency, settings.multiplier) == ("USD", 1),
        )

    def is_trading_day(self, date: dt.date) -> bool:
        return not self.calendar or date in self._schedule(date).days

    def has_traded(self, date: dt.date) -> bool:
        """Whether it is a trading day that has begun, or could have."""
        today = dt.datetime.now(zoneinfo.ZoneInfo(self.timezone)).date()
        days_ahead = LONGEST_CLOSURE_DAYS if self._usual[0][0] < 0 else 0
        return self.is_trading_day(date) and (date - today).days <= days_ahead

    def trading_days(self, first: dt.date, last: dt.date) -> list[dt.date]:
        """The days on which to expect data. With no calendar: weekdays, or all if trading never stops."""
        dates = np.arange(np.datetime64(first), np.datetime64(last) + np.timedelta64(1, "D"))
        if self.calendar:
            known = self._schedule(first).days
            return [date for date in dates.tolist() if date in known]
        return (dates if self._is_round_the_clock else dates[np.is_busday(dates)]).tolist()

    def sessions_on(self, date: dt.date, time_ns: np.ndarray | None = None) -> Sessions:
        """The start and end of each session of a trading day, as `time_ns`.

        An evening session is on the trading day before. Given the day's sorted `time_ns`, it is on the latest
        evening that has rows, and is left out if none has, as after a holiday.
        """
        if not self.settings.sessions:
            return self._schedule(date).days.get(date, ())
        evening = [span for span in self._usual if _is_evening(span, self._usual)]
        sessions = self._evening_before(date, evening, time_ns) + self._on_clock(date, self._usual[len(evening) :])
        if self.calendar:
            sessions = self._shortened(date, sessions)
        joined: list[tuple[int, int]] = []
        for start, end in sessions:
            joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
        return tuple(joined)

    def locate(self, instants: np.ndarray, *, is_local: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The trading date (datetime64[D]) and `time_ns` of each instant, in or outside the sessions.

        `instants` are nanoseconds since 1970 in UTC, or on the local clock if `is_local`. An hour that the local
        clock shows twice is taken as the first. An evening belongs to the next of `trading_days`.
        """
        instants = np.asarray(instants).view(np.int64)
        if not len(instants):
            return instants.view("M8[D]"), instants
        local = instants if is_local else to_local(instants, self.timezone)
        days = (local - self._day_starts_at) // DAY
        first = int(days.min())
        dates = np.arange(first, int(days.max()) + 1).view("M8[D]")
        if self._usual[0][0] < 0:
            following = self._next_trading_days(dates).view(np.int64)
            days = np.where(self._is_daytime(local - days * DAY), days, following[days - first])
        midnights = to_utc(np.arange(first, int(days.max()) + 1) * DAY, self.timezone)
        utc = to_utc(local, self.timezone) if is_local else instants
        return days.view("M8[D]"), utc - midnights[days - first]

    def shows_a_holiday(self, last_ns: int, next_first_ns: int) -> bool:
        """Whether a date whose rows end at `last_ns` had no trading, so that its evening belongs to the next date.

        With no calendar only the rows can tell: this date has just an evening, and the next one has none.
        """
        return not self.calendar and _is_evening(self._usual[0], self._usual) and last_ns < _DAWN <= next_first_ns

    def _schedule(self, since: dt.date = dt.date.max) -> Schedule:
        assert self.calendar
        return schedule(self.calendar, self.settings.timezone, since)

    @functools.cached_property
    def _usual(self) -> Sessions:
        """The sessions on the clock, as if the evening were that of the day before."""
        given = tuple((start * SECOND, end * SECOND) for start, end in session_seconds(self.settings.sessions))
        return given or self._schedule().usual

    @property
    def _is_round_the_clock(self) -> bool:
        return self._usual[-1][1] - self._usual[0][0] == DAY

    @property
    def _day_starts_at(self) -> int:
        """Midnight, or if trading runs across it, halfway from one day's close to the next one's open."""
        opens = self._usual[0][0]
        closes = self._usual[-1][1]
        return 0 if opens >= 0 and closes <= DAY else (opens + closes - DAY) // 2

    def _is_daytime(self, clock: np.ndarray) -> np.ndarray:
        daytime = (span for span in self._usual if not _is_evening(span, self._usual))
        return np.logical_or.reduce([(clock >= max(start, 0)) & (clock < end) for start, end in daytime])

    def _next_trading_days(self, dates: np.ndarray) -> np.ndarray:
        """For each of the consecutive `dates`, the first trading day from then on, or itself if there is none."""
        expected = np.array(self.trading_days(dates[0].item(), dates[-1].item() + dt.timedelta(days=31)), "M8[D]")
        places = np.searchsorted(expected, dates)
        return np.where(places < len(expected), np.append(expected, dates[:1])[places], dates)

    def _evening_before(
        self, date: dt.date, evening: Sequence[tuple[int, int]], time_ns: np.ndarray | None
    ) -> list[tuple[int, int]]:
        if not evening:
            return []
        if time_ns is None:
            before = self.trading_days(date - dt.timedelta(31), date - dt.timedelta(1))
            return self._on_clock(date, evening, (date - before[-1]).days - 1)
        for days_earlier in range(LONGEST_CLOSURE_DAYS):
            sessions = self._on_clock(date, evening, days_earlier)
            if np.diff(np.searchsorted(time_ns, sessions)).any():
                return sessions
        return []

    def _on_clock(
        self, date: dt.date, sessions: Sequence[tuple[int, int]], days_earlier: int = 0
    ) -> list[tuple[int, int]]:
        """From times on the clock to `time_ns`, which differ when daylight saving begins or ends."""
        local = np.datetime64(date, "ns").astype(np.int64) - days_earlier * DAY + np.ravel(sessions)
        elapsed = (to_utc(local, self.timezone) - midnight_ns(date, self.timezone)).tolist()
        return list(zip(elapsed[::2], elapsed[1::2], strict=True))

    def _shortened(self, date: dt.date, sessions: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Cut to the calendar's hours on a day that opens late or closes early."""
        days = self._schedule(date)
        if date not in days.days:
            return []
        hours = days.days[date]
        usual = days.usual_by_year.get(date.year, days.usual)
        # Lengths are compared too, since in another zone than the exchange's the hours move with daylight saving.
        if hours[-1][1] - hours[0][0] >= usual[-1][1] - usual[0][0]:
            return sessions
        opens = hours[0][0] if hours[0][0] > usual[0][0] else sessions[0][0]
        closes = hours[-1][1] if hours[-1][1] < usual[-1][1] else sessions[-1][1]
        return [(max(start, opens), min(end, closes)) for start, end in sessions if start < closes and end > opens]


def _is_evening(session: tuple[int, int], day: Sessions) -> bool:
    """Whether trading stops for the night after it, so that a weekend or holiday can come before its trading date."""
    is_night = session[0] < 0 or (day[0][0] < 0 and session[0] < _DAWN)
    return is_night and session[1] <= _DAWN and session != day[-1]
