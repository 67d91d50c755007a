"""Other ways from a DBN file to a ten-level book in Parquet, with a row for each event.

These libraries need older versions of NumPy and pandas than the project does. So this is a script for another
Python environment, and imports nothing of ours. Its arguments are those of `main`.
"""

import contextlib
import importlib.util
import json
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

LEVELS = 10
BATCH_ROWS = 32_768
COLUMNS = ["time_ns"] + [
    f"{side}_{field}_{level}"
    for level in range(1, LEVELS + 1)
    for side in ("ask", "bid")
    for field in ("price", "size")
]
PRICE_UNITS = 10_000
Way = Callable[[str], Iterator[Any]]  # from a file's path to int64 arrays shaped [COLUMNS, rows]


def _write(batches: Iterator[Any], target: str) -> None:
    """With the options that we write with, and on a second thread."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([pa.field(name, pa.int64(), nullable=False) for name in COLUMNS])
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False, "write_batch_size": 16384}
    with pq.ParquetWriter(target, schema, **options) as writer, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(int)
        for batch in batches:
            writing.result()
            writing = thread.submit(writer.write, pa.record_batch(list(batch), schema=schema))
        writing.result()


def _hftbacktest(events_of: Callable[[str], Any], tick: float) -> Way:
    """Its array-backed depth, read in a compiled loop."""
    import hftbacktest as hft
    import numba
    import numpy as np

    @numba.njit(nogil=True)
    def read_depth(backtest: Any, batch: Any, lowest: int, units: int) -> int:
        depth = backtest.depth(0)
        asks = depth.ask_depth
        bids = depth.bid_depth
        for row in range(BATCH_ROWS):
            if backtest.wait_next_feed(False, 10**12) != 2:
                return row
            batch[0, row] = backtest.current_timestamp
            for column, sizes, best, step in ((1, asks, depth.best_ask_tick, 1), (3, bids, depth.best_bid_tick, -1)):
                at = best - lowest
                for level in range(LEVELS):
                    while 0 <= at < len(sizes) and sizes[at] == 0:
                        at += step
                    is_found = 0 <= at < len(sizes)
                    batch[column + 4 * level, row] = (at + lowest) * units if is_found else 0
                    batch[column + 4 * level + 1, row] = sizes[at] if is_found else 0
                    at += step * is_found
        return BATCH_ROWS

    def batches(source: str) -> Iterator[Any]:
        events = events_of(source)
        prices = events["px"][events["ev"] & 0xFF == hft.ADD_ORDER_EVENT]
        asset = hft.BacktestAsset().data([events]).linear_asset(1.0).constant_order_latency(0, 0)
        asset = asset.l3_fifo_queue_model().no_partial_fill_exchange().tick_size(tick).lot_size(1.0)
        backtest = hft.ROIVectorMarketDepthBacktest([asset.roi_lb(prices.min()).roi_ub(prices.max())])
        rows = BATCH_ROWS
        while rows == BATCH_ROWS:
            batch = np.empty((len(COLUMNS), BATCH_ROWS + 8), np.int64)  # padded, which suits the cache better
            rows = read_depth(backtest, batch, round(prices.min() / tick), round(tick * PRICE_UNITS))
            yield batch[:, :rows]
        backtest.close()

    return batches


def hftbacktest_converter(tick: float) -> Way:
    from hftbacktest.data.utils.databento import convert

    return _hftbacktest(lambda source: convert(source, None), tick)


def hftbacktest_numpy(tick: float) -> Way:
    """Its converter loops in Python, so this one is written in NumPy, and spares it the exchange's side of the work."""
    import databento
    import hftbacktest as hft
    import numpy as np

    actions = np.zeros(256, np.uint64)
    actions[list(b"ACMR")] = hft.ADD_ORDER_EVENT, hft.CANCEL_ORDER_EVENT, hft.MODIFY_ORDER_EVENT, hft.DEPTH_CLEAR_EVENT
    actions[list(b"TF")] = hft.TRADE_EVENT, hft.FILL_EVENT
    sides = np.full(256, hft.LOCAL_EVENT, np.uint64)
    sides[list(b"BA")] |= np.array([hft.BUY_EVENT, hft.SELL_EVENT], np.uint64)

    def events_of(source: str) -> Any:
        records = databento.DBNStore.from_file(source).to_ndarray()
        events = np.zeros(len(records), hft.event_dtype)
        events["ev"] = actions[records["action"].view(np.uint8)] | sides[records["side"].view(np.uint8)]
        events["local_ts"] = records["ts_recv"]
        events["exch_ts"] = records["ts_event"]
        events["px"] = records["price"] / 1e9
        events["qty"] = records["size"]
        events["order_id"] = records["order_id"]
        return events

    return _hftbacktest(events_of, tick)


def nautilus_trader(tick: float) -> Way:
    """Its Rust loader and book. It has no call that returns ten levels as numbers, so they are read one by one."""
    import numpy as np
    from nautilus_trader.adapters.databento.loaders import DatabentoDataLoader
    from nautilus_trader.core import nautilus_pyo3 as rust

    def batches(source: str) -> Iterator[Any]:
        deltas = DatabentoDataLoader().from_dbn_file(source, price_precision=2, as_legacy_cython=False)
        book = rust.OrderBook(deltas[0].instrument_id, rust.BookType.L3_MBO)
        rows = []
        for delta in deltas:
            book.apply_delta(delta)
            if delta.flags & 128:
                row = [delta.ts_init] + [0] * 4 * LEVELS
                for column, levels in ((1, book.asks(LEVELS)), (3, book.bids(LEVELS))):
                    for depth, level in enumerate(levels):
                        row[column + 4 * depth] = round(level.price.as_double() * PRICE_UNITS)
                        row[column + 4 * depth + 1] = int(level.size())
                rows.append(row)
            if len(rows) == BATCH_ROWS or delta is deltas[-1]:
                yield np.array(rows, np.int64).reshape(-1, len(COLUMNS)).T.copy()
                rows = []

    return batches


WAYS = {
    "hftbacktest_numpy": ("hftbacktest", "databento"),
    "hftbacktest_converter": ("hftbacktest", "databento"),
    "nautilus_trader": ("nautilus_trader",),
}


def main(way: str, small: str, source: str, target: str, tick: str, repeats: str) -> dict[str, float] | None:
    """The quickest repeat, after a small file has paid for imports and compilation. None if it is not installed."""
    if not all(importlib.util.find_spec(package) for package in WAYS[way]):
        return None
    batches = globals()[way](float(tick))
    _write(batches(small), target)
    timings = []
    for _ in range(int(repeats)):
        started = time.perf_counter()
        cpu_started = time.process_time()
        _write(batches(source), target)
        timings.append({"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started})
    return min(timings, key=lambda timing: timing["seconds"])


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        timing = main(*sys.argv[1:])
    print(json.dumps(timing))
