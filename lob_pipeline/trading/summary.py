"""A strategy's days, summed up in a trader's terms."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lob_pipeline.intervals import FEWEST_BLOCKS, Interval, interval_of_total
from lob_pipeline.trading.outcomes import MARKOUTS_NS, weighted_mean

if TYPE_CHECKING:
    import pandas as pd

BEATS_NOT_TRADING = "beats not trading"
LOSES_MONEY = "loses money"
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

    def as_row(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "markouts"} | self.markouts


def _by_seed(rows: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in rows.groupby("seed")] if "seed" in rows else [rows]


def minute_profits(minutes: pd.DataFrame) -> pd.Series:
    """From rows of `intraday_pnl`: each minute's own profit, by date and time, as a mean over seeds."""
    so_far = minutes.groupby(["date", "time_ns"]).net_cash.mean()
    return so_far - so_far.groupby("date").shift(fill_value=0)


def interval_of_minutes(profits: pd.Series, block: int = _BLOCK_MINUTES) -> Interval:
    """For the total of each minute's profit, indexed by day and time."""
    return interval_of_total(profits.to_numpy(), profits.index.get_level_values(0).to_numpy(), block)


def profit_verdict(trades: float, interval: Interval) -> str:
    return interval.verdict(BEATS_NOT_TRADING, LOSES_MONEY) if trades else "never trades"


def minute_profits_by_seed(minutes: pd.DataFrame, unit: str) -> pd.DataFrame:
    """As `minute_profits`, from stored rows, with a column for each seed. `unit` is net_cash or net_ticks."""
    so_far = minutes.pivot(index=["day", "time_ns"], columns="seed", values=unit)
    return so_far - so_far.groupby("day").shift(fill_value=0)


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


def _drawdown(days: pd.DataFrame) -> float:
    start = days.net_cash.cumsum() - days.net_cash
    earlier_high = (start + days.high_cash).cummax().shift(fill_value=0)
    return float(max(days.drawdown_cash.max(), (earlier_high - start - days.low_cash).max()))


def summarize(days: pd.DataFrame, minutes: pd.DataFrame | None = None) -> Summary:
    """From a strategy's rows of `daily_pnl` under one fill model, as means over its seeds.

    With under ten days, the profit has an interval only if `minutes` gives the rows of `intraday_pnl`.
    """
    seeds = _by_seed(days.sort_values("date"))
    profits = days.groupby("date").net_cash.mean()
    sharpe, sharpe_interval = daily_sharpe(profits.to_numpy(float))
    net_interval = interval_of_minutes(profits if minutes is None else minute_profits(minutes))
    has_fills = days.fills.notna().all()  # results of data format 1 have none

    def total(name: str) -> float | None:
        return float(days.groupby("date")[name].mean().sum()) if has_fills else None

    return Summary(
        days=len(profits),
        net_cash=float(profits.sum()),
        net_low=net_interval.low,
        net_high=net_interval.high,
        spread_cash=total("spread_cash"),
        move_cash=total("move_cash"),
        fee_cash=total("fee_cash"),
        sharpe=sharpe,
        sharpe_low=sharpe_interval.low,
        sharpe_high=sharpe_interval.high,
        drawdown_cash=float(np.mean(list(map(_drawdown, seeds)))) if has_fills else None,
        fills=total("fills"),
        fill_rate=weighted_mean(days.fill_rate, days.resting_orders),
        queue_seconds=weighted_mean(days.queue_seconds, days.filled_orders),
        markouts={name: weighted_mean(days[name], days.volume) for name in MARKOUTS_NS},
        queue_model=", ".join(sorted(set(days.queue_model.dropna()))) or None,
    )
