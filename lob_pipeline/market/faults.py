"""The kinds of fault that a delivered day can have. Checks go by the kind, never by the text of the message."""

import enum

from lob_pipeline.errors import LobError


class Fault(enum.StrEnum):
    UNREADABLE = "unreadable"
    ROWS_DISAGREE = "rows_disagree"  # the book's rows are not those of the messages: unequal in number, or shifted
    TIME_BACKWARDS = "time_backwards"
    NOT_A_TRADING_DAY = "not_a_trading_day"
    CONFLICT = "conflict"  # two deliveries give different data for the day


class DataError(LobError):
    """Something wrong with a day's files, which only the user can mend."""

    def __init__(self, message: str, fault: Fault = Fault.UNREADABLE) -> None:
        super().__init__(message)
        self.fault = fault


def fault_of(error: LobError) -> Fault:
    return error.fault if isinstance(error, DataError) else Fault.UNREADABLE
