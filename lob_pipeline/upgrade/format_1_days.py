"""What format 2 changes in the stored results of days, backtests and studies."""

import datetime as dt
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.engine.tasks import Info
from lob_pipeline.market.cleaning import DaySummary
from lob_pipeline.market.faults import Fault
from lob_pipeline.market.grid import DOLLAR, SUB_DOLLAR_TICK
from lob_pipeline.market.quotes import TICK_EVIDENCE, QuoteTally, is_stub
from lob_pipeline.market.schema import CENT, in_cash
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.store.folder import flush_to_disk
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.trading.simulation.tape import FILL_MODELS

# Format 1 stored only an error's message. These are its words, whatever today's messages say.
_FAULTS_BY_PHRASE = {
    "rows are shifted, or the files are not a pair": Fault.ROWS_DISAGREE,
    "one is cut short or they are not a pair": Fault.ROWS_DISAGREE,
    "time runs backwards": Fault.TIME_BACKWARDS,
    "Nasdaq did not trade on": Fault.NOT_A_TRADING_DAY,
    "is not a Nasdaq trading day": Fault.NOT_A_TRADING_DAY,
    "give different data for one day": Fault.CONFLICT,
}
_REFUSED_FOR_ITS_TICK = "Set market.tick_size"


def is_treated_differently(ticks_folder: Path) -> bool:
    """Whether today's code would clean, snapshot or trade this day differently. In doubt, it says yes."""
    info = json.loads((ticks_folder / "result.json").read_text("utf-8"))["info"]
    if info["error"] or not info["ticks"]:
        return _REFUSED_FOR_ITS_TICK in (info["error"] or "")
    tick_size = info["tick_size"]
    if tick_size == SUB_DOLLAR_TICK or any(info["dropped"][why] for why in ("one_sided", "crossed", "locked")):
        return True
    quotes = pq.ParquetFile(ticks_folder / "ticks.parquet").read(list(TICK_EVIDENCE[: 2 * info["levels"]]))
    prices = [column.to_numpy() for column in quotes.columns]
    ask, bid = prices[:2]
    if is_stub(ask, bid).any() or bid.min() - DEEP_LEVELS * tick_size < DOLLAR:
        return True
    if tick_size != CENT:  # format 1 inferred no such tick, so it was set, and the setting still holds
        return False
    tally = QuoteTally()
    tally.add(prices, np.arange(len(ask)), stood_ns=np.zeros_like(ask))
    return tally.tick_size() != tick_size


def complete_result(stage: str, folder: Path, info: Info, tick_size_on: Callable[[dt.date], int]) -> Info:
    """Add the columns that format 1 lacks to the tables in `folder`, and return `info` with the keys that it lacks.

    It may be called again after an interruption. `tick_size_on` gives the symbol's stored tick on a date.
    """

    def net_cash(rows: pa.Table) -> np.ndarray:
        # A study's rows have no day, but all the days of its fold have one tick.
        dates = rows["day" if "day" in rows.column_names else "fold_date"].to_numpy()
        distinct, places = np.unique(dates, return_inverse=True)
        tick_sizes = np.array([tick_size_on(date) for date in distinct.tolist()], np.int64)
        return in_cash(rows["net_ticks"].to_numpy(), tick_sizes[places])

    if not info:  # the work was skipped, so nothing was stored
        return info
    _add_column(stage, folder, "net_cash", net_cash)
    _add_column(stage, folder, "dropped_stub", lambda rows: np.zeros(len(rows), np.int64))
    if stage in ("ticks", "snapshots"):
        return _complete_day(info)
    if stage == "backtests":
        days = pq.ParquetFile(folder / "daily_pnl.parquet").read().to_pylist()
        return info | {
            f"{fill_model}_net_cash": sum(day["net_cash"] for day in days if day["fill_model"] == fill_model)
            for fill_model in FILL_MODELS
        }
    return info


def fault_in(error: str | None) -> Fault | None:
    known = (fault for phrase, fault in _FAULTS_BY_PHRASE.items() if phrase in (error or ""))
    return next(known, Fault.UNREADABLE) if error else None


def _complete_day(info: Info) -> Info:
    """Format 1 did not measure lost time, so it stays 0, and the summary says nothing of it."""
    error = info["reason"] if info.get("status") == "error" else info.get("error")
    blank = DaySummary()
    missing: Info = {"kept_ns": blank.kept_ns, "lost_ns": blank.lost_ns, "outages": blank.outages}
    missing["fault"] = fault_in(error)
    return missing | info | {"dropped": blank.dropped | info["dropped"]}


def _add_column(stage: str, folder: Path, name: str, values: Callable[[pa.Table], np.ndarray]) -> None:
    """To each of the stage's tables that declares the column, and was stored without it."""
    for table in TABLES.values():
        declared = [column.name for column in table.columns]
        path = folder / f"{table.name}.parquet"
        if table.stage != stage or name not in declared or not path.exists():
            continue
        rows = pq.ParquetFile(path).read()
        if name not in rows.column_names:
            unfinished = path.with_name(f".{table.name}.part")
            pq.write_table(rows.add_column(declared.index(name), name, pa.array(values(rows))), unfinished)
            flush_to_disk(unfinished)
            unfinished.replace(path)
