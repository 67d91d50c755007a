"""Reading the settings that say when an instrument trades. A `ValueError` here becomes the setting's message."""

import re
import zoneinfo
from collections.abc import Sequence

from lob_pipeline.errors import near_miss

DAY_SECONDS = 86_400
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00(?::00)?(?![:\d]))):([0-5]\d)(?::([0-5]\d))?"
_SESSION = re.compile(rf"\s*{_CLOCK}\s*-\s*{_CLOCK}\s*")


def session_seconds(sessions: Sequence[str]) -> list[tuple[int, int]]:
    """Each session's start and end on the clock, in seconds from the midnight that starts the trading date.

    The trading date is the one on which the last session ends, so an evening session is negative.
    """
    spans: list[tuple[int, int]] = []
    for session in sessions:
        if not (match := _SESSION.fullmatch(session)):
            raise ValueError(f'Write {session!r} as a start and an end, such as "09:30-16:00" or "00:00-24:00"')
        start, end = (_seconds(*match.groups("0")[at : at + 3]) for at in (0, 3))
        length = (end - start) % DAY_SECONDS or DAY_SECONDS
        if spans:
            start = spans[-1][1] + (start - spans[-1][1]) % DAY_SECONDS
        spans.append((start, start + length))
        if spans[-1][1] - spans[0][0] > DAY_SECONDS:
            raise ValueError(f"{session!r} overlaps another session, or they are not in the order of a trading day")
    midnight = (spans[-1][1] - 1) // DAY_SECONDS * DAY_SECONDS if spans else 0
    return [(start - midnight, end - midnight) for start, end in spans]


def _seconds(hours: str, minutes: str, seconds: str) -> int:
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds)


def checked_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        hint = near_miss(name, zoneinfo.available_timezones())
        raise ValueError(f"Give a time zone's name, such as Asia/Shanghai or UTC.{hint}") from None
    return name


def checked_calendar(name: str) -> str:
    import exchange_calendars  # slow to load, and most commands set no calendar

    known = exchange_calendars.get_calendar_names()
    name = name if name in known else name.upper()
    if name not in known:
        raise ValueError(f"Give a name from exchange_calendars, such as XLON or CMES.{near_miss(name, known)}")
    return name
