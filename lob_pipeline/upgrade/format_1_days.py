"""What format 2 changes in the stored results of days, backtests and studies."""

import datetime as dt
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.engine.tasks import Info
from lob_pipeline.market.cleaning import DaySummary
from lob_pipeline.market.faults import Fault
from lob_pipeline.market.grid import sub_dollar_tick
from lob_pipeline.market.quotes import TICK_EVIDENCE, QuoteJudge
from lob_pipeline.market.schema import CENT
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.units import US_STOCK
from lob_pipeline.stages.market.days import source_columns
from lob_pipeline.store.folder import flush_to_disk
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.store.views.writing import ARROW_TYPES
from lob_pipeline.trading.one_share.tape import FILL_MODELS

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
    if tick_size == sub_dollar_tick(US_STOCK) or any(
        info["dropped"][why] for why in ("one_sided", "crossed", "locked")
    ):
        return True
    stored = pq.ParquetFile(ticks_folder / "ticks.parquet").read(list(TICK_EVIDENCE[: 2 * info["levels"]]))
    prices = [column.to_numpy() for column in stored.columns]
    ask, bid = prices[:2]
    quotes = QuoteJudge()
    if quotes.is_stub(ask, bid).any() or bid.min() - DEEP_LEVELS * tick_size < US_STOCK.price_scale:
        return True
    if tick_size != CENT:  # format 1 inferred no such tick, so it was set, and the setting still holds
        return False
    quotes.add(prices, np.arange(len(ask)), stood_ns=np.zeros_like(ask))
    return quotes.tick_size() != tick_size


def complete_result(stage: str, folder: Path, info: Info, tick_size_on: Callable[[dt.date], int]) -> Info:
    """Add the columns that format 1 lacks to the tables in `folder`, and return `info` with the keys that it lacks.

    It may be called again after an interruption. `tick_size_on` gives the symbol's stored tick on a date.
    """

    def net_cash(rows: pa.Table) -> np.ndarray:
        # A study's rows have no day, but all the days of its fold have one tick.
        dates = rows["day" if "day" in rows.column_names else "fold_date"].to_numpy()
        distinct, places = np.unique(dates, return_inverse=True)
        tick_sizes = np.array([tick_size_on(date) for date in distinct.tolist()], np.int64)
        return US_STOCK.cash(rows["net_ticks"].to_numpy() * tick_sizes[places])

    if not info:  # the work was skipped, so nothing was stored
        return info
    alike = {"dropped_stub": 0, **source_columns(asdict(DaySummary()))}  # format 1 knew only US stocks
    _add_columns(stage, folder, {"net_cash": net_cash, **alike})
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
    blank = asdict(DaySummary())
    return blank | {"fault": fault_in(error)} | info | {"dropped": blank["dropped"] | info["dropped"]}


def _add_columns(stage: str, folder: Path, values: Mapping[str, Any]) -> None:
    """To each of the stage's tables that was stored without them. A value may be a function of the table's rows."""
    for table in TABLES.values():
        path = folder / f"{table.name}.parquet"
        declared = [(place, column) for place, column in enumerate(table.columns) if column.name in values]
        if table.stage != stage or not declared or not path.exists():
            continue
        rows = pq.ParquetFile(path).read()
        missing = [(place, column) for place, column in declared if column.name not in rows.column_names]
        for place, column in missing:
            value = values[column.name]
            added = value(rows) if callable(value) else [value] * len(rows)
            rows = rows.add_column(place, column.name, pa.array(added, ARROW_TYPES[column.type]))
        if missing:
            unfinished = path.with_name(f".{table.name}.part")
            pq.write_table(rows, unfinished)
            flush_to_disk(unfinished)
            unfinished.replace(path)
