"""From the exchange's log to the rows of the views."""

from typing import Any

import numpy as np

from lob_pipeline.market.clock import SECOND
from lob_pipeline.trading.exchange.market import CLOSE, KINDS, MARKET
from lob_pipeline.trading.exchange.playing import Log
from lob_pipeline.trading.exchange.records import NEVER, STATUSES
from lob_pipeline.trading.outcomes import Columns, Fills, Mids, Outcome


def mids_of(log: Log) -> Mids:
    return Mids(np.ascontiguousarray(log.feed.time_ns), log.feed.units.price(log.feed.mid))


def fills_of(log: Log, mids: Mids) -> Fills:
    units = log.feed.units
    fills = log.fills
    size = fills["size"] / log.feed.size_scale
    return Fills(
        time_ns=fills["time_ns"],
        side=fills["side"],
        price=units.price(fills["price"]),
        size=size,
        is_maker=fills["is_maker"],
        mid=mids.price[fills["moment"]],
        fee_cash=units.cash(fills["fee"]) * size,
        multiplier=units.multiplier,
    )


def order_columns(log: Log) -> Columns:
    orders = log.orders
    scale = log.feed.size_scale
    makers = log.fills[log.fills["is_maker"]]
    filled, first = np.unique(makers["order"], return_index=True)
    queue_seconds = np.full(len(orders), np.nan)
    queue_seconds[filled] = (makers["time_ns"][first] - orders["sent_ns"][filled] - log.acting_ns) / SECOND
    return {
        "order": orders["id"],
        "time_ns": orders["sent_ns"],
        "kind": np.array(KINDS)[orders["kind"]],
        "side": orders["side"],
        "price": np.where(np.isin(orders["kind"], (MARKET, CLOSE)), np.nan, log.feed.units.price(orders["price"])),
        "size": orders["size"] / scale,
        "cancel_time_ns": np.ma.masked_equal(orders["cancel_sent_ns"], NEVER),
        "end_time_ns": orders["ended_ns"],
        "status": np.array(STATUSES)[orders["status"]],
        "filled": orders["filled"] / scale,
        "ahead": np.where(np.isinf(orders["first_ahead"]), np.nan, orders["first_ahead"] / scale),
        "queue_seconds": queue_seconds,
    }


def _profits(log: Log, move: Any, gross: Any, net: Any) -> dict[str, Any]:
    """From stored prices times whole sizes."""
    feed = log.feed
    tick = feed.tick_size * feed.size_scale
    net_cash = feed.units.cash(net) / feed.size_scale
    return {"mid_ticks": move / tick, "gross_ticks": gross / tick, "net_ticks": net / tick, "net_cash": net_cash}


def trade_columns(log: Log) -> Columns:
    """A round trip lasts from flat to flat. A fill that turns the position around ends one and starts the next."""
    fills = log.fills
    before = np.cumsum(fills["side"] * fills["size"]) - fills["side"] * fills["size"]
    closing = np.clip(-fills["side"] * before, 0, fills["size"])
    sizes = np.column_stack([closing, fills["size"] - closing]).ravel()
    parts = np.repeat(fills, 2)[sizes > 0]
    size = sizes[sizes > 0]
    bought = parts["side"] * size
    is_last = np.cumsum(bought) == 0
    trip = np.cumsum(is_last) - is_last
    first = parts[np.flatnonzero(np.diff(trip, prepend=-1))]
    last = parts[is_last]
    opens = parts["side"] == first["side"][trip]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(trip, values, len(last))

    def mean_price(chosen: np.ndarray) -> np.ndarray:
        return log.feed.units.price(total(chosen * size * parts["price"].astype(float)) / total(chosen * size))

    gross = -total(bought * parts["price"].astype(float))
    move = -total(bought * log.feed.mid[parts["moment"]])
    return {
        "side": np.where(first["side"] > 0, "long", "short"),
        "entry_time_ns": first["time_ns"],
        "exit_time_ns": last["time_ns"],
        "entry_price": mean_price(opens),
        "exit_price": mean_price(~opens),
        **_profits(log, move, gross, gross - total(size * parts["fee"])),
        "closed_by": np.where(log.orders["kind"][last["order"]] == CLOSE, "end", "order"),
    }


def outcome_of(log: Log, minutes_ns: np.ndarray) -> Outcome:
    """The net profit is the exchange's own running total, which those of the trades and fills must add up to."""
    units = log.feed.units
    mids = mids_of(log)
    fills = fills_of(log, mids)
    trades = trade_columns(log)
    orders = order_columns(log)
    rested = int(np.count_nonzero(~np.isnan(log.orders["first_ahead"])))
    waits = orders["queue_seconds"][~np.isnan(orders["queue_seconds"])]
    daily = {
        "trades": len(trades["side"]),
        "wins": int((trades["net_ticks"] > 0).sum()),
        **_profits(log, 0, 0, log.profit),
        **{name: float(trades[name].sum()) for name in ("mid_ticks", "gross_ticks")},
        **fills.totals(mids),
        "queue_model": log.queue_model,
        "resting_orders": rested,
        "filled_orders": len(waits),
        "fill_rate": len(waits) / rested if rested else None,
        "queue_seconds": float(waits.mean()) if len(waits) else None,
    }
    so_far = fills.profit_so_far(minutes_ns - 1, mids.price[log.feed.moment_at(minutes_ns - 1)])
    so_far[-1] = log.net_cash  # the close may come a latency after the last minute
    minutes = {"time_ns": minutes_ns, "net_cash": so_far, "net_ticks": so_far / units.cash(log.feed.tick_size)}
    fill_rows = {"order": log.fills["order"], **fills.columns(mids)}
    return Outcome(daily, minutes, trades, orders, fill_rows)
