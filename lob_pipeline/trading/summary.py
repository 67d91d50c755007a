"""A strategy's days, summed up in a trader's terms."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lob_pipeline.intervals import FEWEST_BLOCKS, Interval, interval_of_total
from lob_pipeline.trading.outcomes import MARKOUTS_NS, weighted_mean

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_MINUTES = 10


class Summary(NamedTuple):
    """Cash is in the instrument's currency. What the days cannot tell is None."""

    days: int
    net_cash: float  # spread_cash + move_cash - fee_cash
    net_low: float | None  # the ends of its 95% interval
    net_high: float | None
    spread_cash: float | None
    move_cash: float | None
    fee_cash: float | None
    sharpe: float | None  # the mean daily profit over its deviation; not annualized
    sharpe_low: float | None
    sharpe_high: float | None
    drawdown_cash: float | None  # the largest fall from an earlier high, within or across days
    fills: float | None
    fill_rate: float | None  # the share of resting orders that traded
    queue_seconds: float | None  # their mean wait for the first fill
    markouts: dict[str, float | None]  # cash for each unit of size, before fees
    queue_model: str | None


def interval_of_minutes(profits: "pd.Series") -> Interval:
    """For the total of each minute's profit, indexed by day and time."""
    return interval_of_total(profits.to_numpy(), profits.index.get_level_values(0).to_numpy(), _BLOCK_MINUTES)


def daily_sharpe(profits: np.ndarray) -> tuple[float | None, Interval]:
    """The interval takes the days as independent, and allows for their skew and heavy tails."""
    from scipy.special import stdtrit

    count = len(profits)
    if count < 2 or np.ptp(profits) < 1e-12:
        return None, Interval(None, None)
    sharpe = float(profits.mean() / profits.std(ddof=1))
    if count < FEWEST_BLOCKS:
        return sharpe, Interval(None, None)
    scores = (profits - profits.mean()) / profits.std()
    variance = 1 - np.mean(scores**3) * sharpe + (np.mean(scores**4) - 1) / 4 * sharpe**2
    # Few days understate skew and tails, so the interval is never narrower than for normal profits.
    reach = stdtrit(count - 1, 0.975) * np.sqrt(max(variance, 1 + sharpe**2 / 2) / (count - 1))
    return sharpe, Interval(float(sharpe - reach), float(sharpe + reach))


def _drawdown(days: "pd.DataFrame") -> float:
    start = days.net_cash.cumsum() - days.net_cash
    earlier_high = (start + days.high_cash).cummax().shift(fill_value=0)
    return float(max(days.drawdown_cash.max(), (earlier_high - start - days.low_cash).max()))


def summarize(days: "pd.DataFrame", minutes: "pd.DataFrame") -> Summary:
    """From one seed's rows of `daily_pnl` and `intraday_pnl` under one fill model. Each must have a `date`."""
    days = days.sort_values("date")
    so_far = minutes.set_index(["date", "time_ns"]).net_cash.sort_index()
    sharpe, sharpe_interval = daily_sharpe(days.net_cash.to_numpy(float))
    has_fills = days.fills.notna().all()  # results that an earlier release stored have none
    totals = {name: float(days[name].sum()) if has_fills else None for name in ("spread_cash", "move_cash", "fee_cash")}
    net_interval = interval_of_minutes(so_far - so_far.groupby("date").shift(fill_value=0))
    return Summary(
        days=len(days),
        net_cash=float(days.net_cash.sum()),
        net_low=net_interval.low,
        net_high=net_interval.high,
        spread_cash=totals["spread_cash"],
        move_cash=totals["move_cash"],
        fee_cash=totals["fee_cash"],
        sharpe=sharpe,
        sharpe_low=sharpe_interval.low,
        sharpe_high=sharpe_interval.high,
        drawdown_cash=_drawdown(days) if has_fills else None,
        fills=float(days.fills.sum()) if has_fills else None,
        fill_rate=weighted_mean(days.fill_rate, days.resting_orders),
        queue_seconds=weighted_mean(days.queue_seconds, days.filled_orders),
        markouts={name: weighted_mean(days[name], days.volume) for name in MARKOUTS_NS},
        queue_model=", ".join(sorted(set(days.queue_model.dropna()))) or None,
    )
