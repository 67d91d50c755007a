"""The quoting agent on the simulator's planted signal, against the best rule that knows it.

`python -m benchmarks.known_quotes` runs the five seeds of docs/results.md. No default was chosen on this market.
"""

import datetime as dt
import itertools
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa

from lob_pipeline.cli.display import print_table
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.schema import MESSAGE_COLUMNS, TICK_LEVELS, book_columns
from lob_pipeline.market.simulator import SIGNAL_LEVEL, SimulatedDay, simulate
from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.settings.trading import OrderSettings, TradingSettings
from lob_pipeline.trading.exchange.feed import make_feed
from lob_pipeline.trading.exchange.market import BUY, SELL, Market
from lob_pipeline.trading.one_share.book_rows import BookRows
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.strategies.quoting import Quoting
from lob_pipeline.trading.strategies.tuning import fit_and_tune
from lob_pipeline.trading.times import pause_starts

SETTINGS = TradingSettings(orders=OrderSettings(maker_fee=-0.002))
FEES = {"fee": TradingSettings(), "rebate": SETTINGS}  # for a resting order
SEEDS = range(5)


class Knowing(Strategy):
    """Reads the planted signal from the deep levels. It quotes a side by thresholds on it, and may cross the spread."""

    enter = 0.2  # to open a position
    close = 0.0  # to close one
    chase = 0.0  # above this, a quote that is one tick behind moves to the best price
    cross_to_enter = 1.0  # 1 is never reached
    cross_to_close = 1.0
    grid: ClassVar = {
        "enter": (-1.0, -0.15, 0.0, 0.1, 0.2),
        "close": (-1.0, -0.15, -0.05, 0.1),
        "chase": (-1.0, 0.0, 1.0),
        "cross_to_enter": (0.2, 1.0),
        "cross_to_close": (0.1, 0.2, 1.0),
    }
    compiled = True

    def on_book(self, market: Market) -> None:
        bids = asks = 0.0
        for level in range(SIGNAL_LEVEL - 1, TICK_LEVELS):
            bids += market.bid_sizes[level]
            asks += market.ask_sizes[level]
        for side in (BUY, SELL):
            signal = side * (bids - asks) / (bids + asks)
            closes = side * market.position < 0
            threshold = self.close if closes else self.enter
            if signal > (self.cross_to_close if closes else self.cross_to_enter):
                market.take(side, 1.0, 1.0)
            else:
                market.quote(side, 1.0, 1.0, signal > threshold, signal > threshold, 1 if signal > self.chase else 2)


def _no_rows() -> BookRows:
    raise NotImplementedError("These days are only for the exchange.")


def exchange_day(messages: pa.Table, book: pa.Table, date: dt.date, **market: Any) -> Day:
    cleaner = Cleaner(messages, date, MarketSettings(**market))
    rows = pa.Table.from_batches(cleaner.ticks(book.to_batches()))
    summary = cleaner.summary
    pauses_ns = pause_starts(summary.halts_ns, summary.breaks_ns)
    feed = make_feed(messages, rows, summary.tick_size, pauses_ns, summary.units)
    return Day(date, SETTINGS, lambda: feed, _no_rows)


def as_day(simulated: SimulatedDay) -> Day:
    messages = pa.table(list(simulated.messages.T), names=MESSAGE_COLUMNS)
    return exchange_day(messages, pa.table(list(simulated.book.T), names=book_columns(TICK_LEVELS)), simulated.date)


def market_days(name: str, days: Sequence[int], signal: bool = True, rows: int = 350_000) -> list[list[Day]]:
    """The training, validation and test days."""
    simulated = map(as_day, simulate(name, sum(days), rows=rows, signal=signal))
    return [list(itertools.islice(simulated, count)) for count in days]


def net_ticks(strategy: Strategy, days: Sequence[Day]) -> float:
    return sum(strategy.net_cash(day) for day in days) / 0.01


def compare(fees: str, parts: Sequence[Sequence[Day]]) -> None:
    train, validation, test = ([replace(day, settings=FEES[fees]) for day in part] for part in parts)
    knowing = fit_and_tune(Knowing(), train, validation).strategy
    best = net_ticks(knowing, test)
    blind = net_ticks(Knowing(enter=-1, close=-1, chase=-1, cross_to_enter=1, cross_to_close=1), test)
    print(f"The best rule that knows the signal earns {best:,.0f} ticks, and one that ignores it {blind:,.0f}.")
    print({name: getattr(knowing, name) for name in knowing.grid})
    rows = []
    for seed in SEEDS:
        started = time.perf_counter()
        agent = fit_and_tune(Quoting(seed=seed), train, validation).strategy
        seconds = time.perf_counter() - started
        earned = net_ticks(agent, test)
        rows.append({"seed": seed, "seconds": seconds, "net ticks": earned, "% of the rule": 100 * earned / best})
    print_table(f"The quoting agent on 20 simulated test days, with a {fees} for resting orders", rows, digits=1)


if __name__ == "__main__":
    days = market_days("QUOTES", (15, 6, 20))
    for name in sys.argv[1:] or FEES:
        compare(name, days)
