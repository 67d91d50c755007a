"""A day's CSV files to cleaned rows and snapshots in Parquet, against a pandas script that does the same."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.days import Day, ingest
from lob_pipeline.market.clock import HOUR, MINUTE
from lob_pipeline.market.exchanges import schedule
from lob_pipeline.market.schema import CENT, EMPTY_PRICE, MESSAGE_COLUMNS, TRADING_RESUMES, Event, book_columns
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.catalog import refresh_catalog

REPEATS = 4
_OUTPUTS = ("ticks", "snapshots")


def _read(folder: Path) -> pd.DataFrame:
    (message_file,) = folder.glob("*_message_*.csv")
    (book_file,) = folder.glob("*_orderbook_*.csv")
    messages = pd.read_csv(message_file, names=MESSAGE_COLUMNS, usecols=range(6))
    messages["time_ns"] = (messages.time_ns * 1e9).round().astype("int64")
    book = pd.read_csv(book_file, names=book_columns(10), dtype="int64")
    return pd.concat([messages.drop(columns="order_id"), book], axis=1)


def _clean(rows: pd.DataFrame) -> pd.DataFrame:
    top = rows[book_columns(1)]
    rows = rows.assign(top_changed=top.ne(top.shift(fill_value=0)).any(axis=1))
    is_notice = rows.type == Event.HALT
    halted = is_notice | (rows.price.where(is_notice).ffill() < TRADING_RESUMES)
    in_hours = rows.time_ns.between(10 * HOUR, 15 * HOUR + 30 * MINUTE, inclusive="left")
    two_sided = (top.ask_price_1 < EMPTY_PRICE) & (top.bid_price_1 > 0) & (top.ask_size_1 > 0) & (top.bid_size_1 > 0)
    return rows[in_hours & ~halted & two_sided & (top.ask_price_1 > top.bid_price_1)]


def _snapshots(rows: pd.DataFrame) -> pd.DataFrame:
    trades = rows[rows.type == Event.EXECUTION].set_index("time_ns")
    size = trades["size"]
    sums = pd.DataFrame({"size": size, "value": size * trades.price, "signed": size * trades.direction})
    sums = sums.groupby("time_ns").sum()
    book = trades[~trades.index.duplicated(keep="last")]
    snapshots = {
        "trade_price": np.floor(sums.value / sums["size"] / CENT + 0.5).astype("int64") * CENT,
        "trade_size": sums["size"],
        "trade_direction": np.where(sums.signed >= 0, 1, -1),
    }
    for side in ("ask", "bid"):
        prices, sizes = (book.filter(like=f"{side}_{field}").to_numpy() for field in ("price", "size"))
        snapshots[f"{side}_price"] = prices[:, 0]
        for level in range(5):
            snapshots[f"{side}_size_{level + 1}"] = (sizes * (abs(prices - prices[:, :1]) == level * CENT)).sum(axis=1)
    return pd.DataFrame(snapshots).reset_index()


def pandas_script(day: Day) -> Callable:
    """It assumes a sound ten-level day with a one-cent tick, checks nothing, and keeps no uncleaned copy."""
    folders = [Path(tempfile.mkdtemp(dir=day.folder.root)) for _ in range(REPEATS)]

    def run() -> tuple[int, list[Path]]:
        folder = folders.pop()
        paths = [folder / f"{name}.parquet" for name in _OUTPUTS]
        rows = _read(day.folder.raw)
        cleaned = _clean(rows)
        cleaned.to_parquet(paths[0], index=False)
        _snapshots(cleaned).to_parquet(paths[1], index=False)
        return len(rows), paths

    return run


def ours(day: Day) -> Callable:
    """What is paid once for a process or a data folder, and not for each day, is set-up."""
    schedule("XNAS")
    folders = [DataFolder.open(tempfile.mkdtemp(dir=day.folder.root)) for _ in range(REPEATS)]
    for folder in folders:
        refresh_catalog(folder)
    rows = day.result("ticks").info["rows"]

    def run() -> tuple[int, Day]:
        folder = folders.pop()
        ingest(folder, day.folder.raw)
        return rows, Day(day.name, folder)

    return run


def check_same_rows(baseline: list[Path], ingested: Day) -> None:
    """Every column that the script wrote must equal ours."""
    for name, path in zip(_OUTPUTS, baseline, strict=True):
        expected = pd.read_parquet(path)
        found = pd.read_parquet(ingested.result(name).path / path.name, columns=list(expected))
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True, obj=name)
