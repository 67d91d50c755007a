"""A few unreadable rows are left out and counted. More mean that the file is not what it seems, so it is refused."""

from lob_pipeline.market.faults import DataError

_MOST_SHARE = 0.01
_ALWAYS_TOLERATED = 1


def is_tolerable(bad: int, rows: int) -> bool:
    return not bad or (bad < rows and bad <= max(_ALWAYS_TOLERATED, _MOST_SHARE * rows))


class BadRows:
    def __init__(self) -> None:
        self.count = 0
        self._first_cause = ""

    def add(self, count: int, cause: str) -> None:
        self.count += count
        self._first_cause = self._first_cause or cause

    def check(self, rows: int) -> None:
        """`rows` are all of the file's, the bad ones among them."""
        if not is_tolerable(self.count, rows):
            extent = f"{self.count:,} of {rows:,} rows cannot be read, and at most {_MOST_SHARE:.0%} may be left out"
            raise DataError(f"{self._first_cause}. {extent}. Correct them.")
