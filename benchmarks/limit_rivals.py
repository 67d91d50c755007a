"""hftbacktest's level-3 backtest of our `join` rule, and of a list of orders.

Like databento_rivals.py, this is a script for another Python environment, and imports nothing of ours. It reads the
arrays that limit_orders.py wrote, and prints JSON: null if hftbacktest is not installed.
"""

import importlib.util
import json
import sys
import time
from typing import Any

LATENCY_NS = 1_000_000
TICK = 0.01
ENTER = 0.3
LEAVE = 0.0
_REPEATS = 5


def _events(records: Any) -> Any:
    """From Databento's order-by-order records."""
    import hftbacktest as hft
    import numpy as np

    kinds = {"A": hft.ADD_ORDER_EVENT, "C": hft.CANCEL_ORDER_EVENT, "M": hft.MODIFY_ORDER_EVENT, "F": hft.FILL_EVENT}
    records = records[np.isin(records["action"], list(map(ord, kinds)))]
    events = np.zeros(len(records), hft.event_dtype)
    for action, kind in kinds.items():
        events["ev"][records["action"] == ord(action)] = kind | hft.EXCH_EVENT | hft.LOCAL_EVENT
    events["ev"] |= np.where(records["side"] == ord("B"), hft.BUY_EVENT, hft.SELL_EVENT).astype(np.uint64)
    events["exch_ts"] = events["local_ts"] = records["ts_event"]
    events["px"] = records["price"] / 1e9
    events["qty"] = records["size"]
    events["order_id"] = records["order_id"]
    return events


def _backtest(events: Any) -> Any:
    """With its array-backed depth, which is the faster of its two."""
    import hftbacktest as hft

    asset = hft.BacktestAsset().data([events]).linear_asset(1.0).constant_order_latency(LATENCY_NS, 0)
    asset = asset.l3_fifo_queue_model().no_partial_fill_exchange().tick_size(TICK).lot_size(1.0)
    return hft.ROIVectorMarketDepthBacktest([asset.roi_lb(events["px"].min() - 1).roi_ub(events["px"].max() + 1)])


def join(events: Any, _: Any) -> dict[str, float]:
    import hftbacktest as hft
    import numba
    import numpy as np

    @numba.njit
    def play(backtest: Any) -> int:
        depth = backtest.depth(0)
        orders = backtest.orders(0)
        quotes = np.zeros(2, np.int64)  # the id of each side's order, or 0
        sent = 0
        while backtest.wait_next_feed(False, 10**14) == 2:
            bid_size = depth.bid_qty_at_tick(depth.best_bid_tick)
            ask_size = depth.ask_qty_at_tick(depth.best_ask_tick)
            if not (bid_size > 0 and ask_size > 0):
                continue
            for slot in range(2):
                side = 1 - 2 * slot
                lean = side * (bid_size - ask_size) / (bid_size + ask_size)
                best = depth.best_bid_tick if side > 0 else depth.best_ask_tick
                if quotes[slot]:
                    order = orders.get(quotes[slot])
                    if order.status == hft.NEW or order.status == hft.NONE:
                        behind = side * (best - order.price_tick)
                        if order.cancellable and (behind >= 2 or (behind <= 0 and lean < LEAVE)):
                            backtest.cancel(0, quotes[slot], False)
                        continue
                    quotes[slot] = 0
                if lean > ENTER and side * backtest.position(0) < 1:
                    sent += 1
                    quotes[slot] = sent
                    if side > 0:
                        backtest.submit_buy_order(0, sent, best * TICK, 1.0, hft.GTX, hft.LIMIT, False)
                    else:
                        backtest.submit_sell_order(0, sent, best * TICK, 1.0, hft.GTX, hft.LIMIT, False)
        return sent

    seconds = []
    for _ in range(1 + _REPEATS):  # the first compiles
        backtest = _backtest(events)
        started = time.perf_counter()
        sent = play(backtest)
        seconds.append(time.perf_counter() - started)
        fills = backtest.state_values(0).num_trades
        backtest.close()
    return {"seconds": min(seconds), "orders": sent, "fills": fills}


def fill_times(events: Any, orders: Any) -> list[int]:
    """For each of `orders` (time, side, price in ticks, cancel time), when it filled, or 0."""
    import hftbacktest as hft

    backtest = _backtest(events)
    backtest.wait_next_feed(False, 10**14)
    actions = [(order[when], number) for number, order in enumerate(orders.tolist()) for when in (0, 3)]
    for time_ns, number in sorted(actions):
        backtest.elapse(time_ns - backtest.current_timestamp)
        sent_ns, side, price, _ = orders[number].tolist()
        if time_ns == sent_ns:
            submit = backtest.submit_buy_order if side > 0 else backtest.submit_sell_order
            submit(0, number + 1, price * TICK, 1.0, hft.GTC, hft.LIMIT, False)
        elif backtest.orders(0).get(number + 1).cancellable:
            backtest.cancel(0, number + 1, False)
    backtest.elapse(2 * LATENCY_NS)
    ended = (backtest.orders(0).get(number + 1) for number in range(len(orders)))
    return [order.exch_timestamp if order.status == hft.FILLED else 0 for order in ended]


def main(work: str, path: str) -> None:
    import numpy as np

    if not importlib.util.find_spec("hftbacktest"):
        print("null")
        return
    arrays = np.load(path)
    print(json.dumps({"join": join, "fill_times": fill_times}[work](_events(arrays["records"]), arrays["orders"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
