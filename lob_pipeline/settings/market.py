"""The `market.*` settings: what an instrument is, and which of its hours are kept."""

from pydantic import field_validator

from lob_pipeline.hours import checked_calendar, checked_zone, session_seconds
from lob_pipeline.settings.section import Section, added, setting


class MarketSettings(Section):
    timezone: str = added("", "The exchange's time zone, such as Asia/Shanghai. Unset, the calendar's, or New York.")
    sessions: tuple[str, ...] = added(
        (), 'Local hours in the order of a trading day, such as ["21:00-23:00", "09:00-15:00"]. Unset, the calendar\'s.'
    )
    calendar: str = added(
        "", "An exchange_calendars name. Unset, XNAS; but with sessions, any date with data is a trading day."
    )
    venue: str = added("", "The venue to import from files that hold several, as they name it. Venues are never mixed.")
    open_margin_minutes: float = setting(30.0, "Minutes dropped after a day's first open.", ge=0, le=390)
    close_margin_minutes: float = setting(30.0, "Minutes dropped before a day's last close.", ge=0, le=390)
    tick_size: float | None = setting(None, "The price step. Unset, each day's quotes show it.", ge=1e-9)
    size_unit: float | None = added(
        None, "The step between sizes, such as 0.001. Unset, the last decimal place of each day's best sizes.", ge=1e-9
    )
    multiplier: float = added(1.0, "Cash gained on a size of 1 when the price rises by 1.", gt=0)
    currency: str = added("USD", "The currency of prices, fees and profit.")

    @field_validator("tick_size", "size_unit")
    @classmethod
    def _exact_in_decimals(cls, step: float | None) -> float | None:
        if step and round(step, 9) != step:
            raise ValueError("It must have at most nine decimal places")
        return step

    @field_validator("currency")
    @classmethod
    def _currency_code(cls, code: str) -> str:
        if not (code.isalnum() and 2 <= len(code) <= 10):
            raise ValueError("Give its letters, such as USD or CNY")
        return code.upper()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return name and checked_zone(name)

    @field_validator("sessions")
    @classmethod
    def _sessions_in_order(cls, sessions: tuple[str, ...]) -> tuple[str, ...]:
        session_seconds(sessions)
        return sessions

    @field_validator("calendar")
    @classmethod
    def _known_calendar(cls, name: str) -> str:
        return name and checked_calendar(name)
