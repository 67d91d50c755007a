"""Playing a given list of orders, which depend on nothing that happens."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lob_pipeline.errors import LobError
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.feed import Feed
from lob_pipeline.trading.exchange.loops import play_orders
from lob_pipeline.trading.exchange.market import CLOSE, KINDS, LARGEST_NUMBER, LIMIT, MARKET
from lob_pipeline.trading.exchange.playing import Log, open_exchange, play_to_the_end
from lob_pipeline.trading.exchange.records import NEVER, ORDER
from lob_pipeline.trading.exchange.reporting import fills_of, mids_of

_REQUIRED = ("time_ns", "side", "price", "size")
_KIND_CODES = {name: code for code, name in enumerate(KINDS)} | {KINDS[CLOSE]: MARKET}


def _require(is_sound: Any, table: pd.DataFrame, column: str, rule: str) -> None:
    if not np.all(is_sound):
        row = int(np.argmin(is_sound))
        raise LobError(f"Order {row} has the {column} {table[column].iloc[row]}. It must be {rule}.")


def _numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A day's nanoseconds are exact as floats, which can also be missing."""
    if table[column].dtype.kind in "mM":
        raise LobError(f"The orders' {column} must be nanoseconds from the trading date's midnight, not timestamps.")
    numbers = pd.to_numeric(table[column], errors="coerce")
    _require(numbers.notna() | table[column].isna(), table, column, "a number")
    return numbers.to_numpy(float, na_value=np.nan)


def _is_whole(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (values > 0.5) & (values < LARGEST_NUMBER) & (np.abs(values - np.rint(values)) < 1e-3)


def checked_orders(table: pd.DataFrame, feed: Feed) -> np.ndarray:
    """As the exchange's records, in the table's order."""
    if missing := [name for name in _REQUIRED if name not in table]:
        raise LobError(f"The orders lack {', '.join(missing)}. They need {', '.join(_REQUIRED)}.")
    time_ns, side, price, size = (_numbers(table, name) for name in _REQUIRED)
    cancel_ns = _numbers(table, "cancel_time_ns") if "cancel_time_ns" in table else np.full(len(table), np.nan)
    orders = np.zeros(len(table), ORDER)
    if "kind" in table:
        _require(table["kind"].isin(KINDS), table, "kind", f"one of {', '.join(KINDS[:CLOSE])}")
        orders["kind"] = table["kind"].map(_KIND_CODES)
    else:
        orders["kind"] = np.where(np.isnan(price), MARKET, LIMIT)
    is_market = orders["kind"] == MARKET
    _require(np.abs(time_ns) < 1e15, table, "time_ns", "nanoseconds from the trading date's midnight")
    _require(np.abs(side) == 1, table, "side", "+1 to buy or -1 to sell")
    _require(_is_whole(size * feed.size_scale), table, "size", f"a multiple of {1 / feed.size_scale:g}, above 0")
    _require(~(cancel_ns < time_ns), table, "cancel_time_ns", "missing, or no earlier than its time_ns")
    stored = np.where(is_market, 0, price * feed.units.price_scale)
    step = feed.grid.step_at(stored)
    is_quoted = np.isin(np.rint(stored), feed.book[0, :, :, 0])  # a few real quotes are off the grid
    on_grid = f"above 0, in the currency, and a multiple of the tick, {feed.units.price_text(feed.tick_size)}"
    _require(is_market | is_quoted | _is_whole(stored / step), table, "price", on_grid)
    orders["sent_ns"] = time_ns
    orders["side"] = side
    orders["price"] = np.rint(stored)
    orders["size"] = np.rint(size * feed.size_scale)
    is_cancelled = cancel_ns < LARGEST_NUMBER
    orders["cancel_sent_ns"] = NEVER
    orders["cancel_sent_ns"][is_cancelled] = cancel_ns[is_cancelled]
    return orders


def replay_log(orders: np.ndarray, feed: Feed, settings: TradingSettings) -> Log:
    """`orders` are records in order of time. Whatever position they leave stays open."""
    exchange = open_exchange(feed, settings, most_open=len(orders))
    exchange.state["seeing_ns"] = 0  # their times are those of sending
    return play_to_the_end(feed, exchange, lambda: play_orders(exchange, orders))


def replay(orders: pd.DataFrame | Mapping[str, Any], feed: Feed, settings: TradingSettings) -> pd.DataFrame:
    """A row for each fill, whose `order` is a row number of `orders`."""
    records = checked_orders(pd.DataFrame(orders), feed)
    by_time = np.argsort(records["sent_ns"], kind="stable")
    log = replay_log(records.take(by_time), feed, settings)
    mids = mids_of(log)
    fills = fills_of(log, mids).columns(mids)
    first = {"order": by_time[log.fills["order"]]} | {name: fills[name] for name in ("time_ns", "price", "size")}
    return pd.DataFrame(first | {"is_maker": fills["is_maker"]} | fills).assign(queue_model=log.queue_model)
