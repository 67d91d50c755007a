"""Compares a variant's walk-forward results with a baseline's, on the days that both have."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lob_pipeline.intervals import Interval, interval_of_total
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query_rows

_BY_DAY = {
    "recreation": "SELECT model AS member, date, avg(mae_shares) AS value FROM walk_forward_scores",
    "trading": """SELECT concat_ws(' ', strategy, state) AS member, date, avg(net_cash) AS value
        FROM (FROM walk_forward_pnl WHERE fill_model = 'realistic')""",
}


@dataclass(frozen=True)
class Difference:
    """Of one model's mean error, or of one strategy's total profit, with means over seeds."""

    member: str
    days: int
    baseline: float
    variant: float
    interval: Interval  # of variant less baseline
    is_error: bool

    @property
    def verdict(self) -> str:
        if self.interval == (0, 0):
            return "the same"
        return self.interval.verdict("worse", "better") if self.is_error else self.interval.verdict("better", "worse")


def differences(
    folder: DataFolder, symbol: str, branch: str, baseline: str, variant: str, dates: Sequence[dt.date] | None = None
) -> list[Difference]:
    """`baseline` and `variant` are each a `settings_id`."""

    def of(side: str) -> str:
        return f"({_BY_DAY[branch]} WHERE symbol = $symbol AND settings_id = ${side} GROUP BY ALL) AS {side}"

    rows = query_rows(
        folder,
        f"""SELECT member, list(baseline.value ORDER BY date) AS baseline, list(variant.value ORDER BY date) AS variant
        FROM {of("baseline")} JOIN {of("variant")} USING (member, date)
        WHERE coalesce(list_contains($dates::DATE[], date), true) GROUP BY member ORDER BY member""",
        {"symbol": symbol, "baseline": baseline, "variant": variant, "dates": dates},
    )
    return [paired(row["member"], row["baseline"], row["variant"], is_error=branch == "recreation") for row in rows]


def paired(member: str, baseline: Sequence[float], variant: Sequence[float], is_error: bool) -> Difference:
    """Each has one value for each day. Errors are averaged, and profits added up."""
    count = len(baseline)
    before, after = np.array([baseline, variant]) / (count if is_error else 1)
    interval = interval_of_total(after - before, np.arange(count), block=1)
    return Difference(member, count, float(before.sum()), float(after.sum()), interval, is_error)
