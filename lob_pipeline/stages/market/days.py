"""The tasks of one day: its cleaned rows (the stage `ticks`), and its snapshots."""

import contextlib
import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Work
from lob_pipeline.errors import LobError, NotEnoughData
from lob_pipeline.market.cleaning import KEPT_MESSAGE_COLUMNS, Cleaner, DaySummary, cleaned_schema
from lob_pipeline.market.faults import Fault, fault_of
from lob_pipeline.market.parquet import BatchWriter, row_groups
from lob_pipeline.market.schema import Event
from lob_pipeline.market.snapshots import DEPTH_TICK_COLUMNS, snapshots
from lob_pipeline.market.units import Units
from lob_pipeline.store.results import Result
from lob_pipeline.store.views.size_type import note_fractional_sizes

_BATCH_ROWS = 32_768
_OUTAGES = "outages.parquet"  # only on a day that has any
_CHECK_HOURS = " If it trades at other hours, set market.timezone and market.sessions for this symbol in lob.toml."


def _plan_ticks(plan: Plan, date: dt.date) -> Recipe:
    if date not in plan.imported:
        raise NotEnoughData("no file for this day")
    day = plan.imported[date]
    facts = {"message": day.message, "orderbook": day.orderbook, "error": day.error}
    if day.revision:
        facts["revision"] = str(day.revision)
    return Recipe("market", settings=["market"], facts=facts, hints={"origin": day.origin, "fault": day.fault})


def _clean(work: Work) -> Info:
    """A fault in the files is stored as this day's result instead of being raised, so that other days go on."""
    if cause := work.set_aside or work.facts["error"]:
        return asdict(DaySummary()) | {"error": cause, "fault": work.facts["fault"] or Fault.UNREADABLE}
    try:
        messages, book = (
            pq.ParquetFile(work.folder.imported_file(work.slot.symbol, work.facts[kind]))
            for kind in ("message", "orderbook")
        )
    except FileNotFoundError, pa.ArrowInvalid:
        raise LobError(
            f"The import of {work.facts['origin']} is missing or damaged. Copy its files in again."
        ) from None
    levels = len(book.schema_arrow) // 4
    path = work.out / "ticks.parquet"
    try:
        cleaner = Cleaner(messages.read(KEPT_MESSAGE_COLUMNS), work.slot.date, work.settings.market)
        groups, start = row_groups(book, cleaner.rows_needed)
        with contextlib.closing(BatchWriter(path, cleaned_schema(levels, cleaner.summary.units))) as writer:
            for batch in cleaner.ticks(book.iter_batches(_BATCH_ROWS, groups), start):
                writer.write(batch)
    except LobError as error:
        path.unlink(missing_ok=True)
        return asdict(DaySummary()) | {"error": f"{work.facts['origin']}: {error}", "fault": fault_of(error)}
    if cleaner.summary.units.size_decimals:
        note_fractional_sizes(work.folder)
    if cleaner.summary.outages:
        pq.write_table(pa.table(list(cleaner.outages_ns().T), names=["start_ns", "end_ns"]), work.out / _OUTAGES)
    return asdict(cleaner.summary) | {"error": None, "fault": None}


TICKS = Stage("ticks", _plan_ticks, _clean, light=True, reports_faults=True)


def units_of(day: Info) -> Units:
    """From the `info` of a day's cleaned rows or snapshots."""
    return Units(**day["units"])


def source_columns(day: Info) -> Info:
    """What the view `days` shows of the instrument, and of what the file's reader found."""
    source = day["source"]
    reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in source["dropped"].items() if count)
    return {
        "size_unit": day["units"]["size_unit"],
        "currency": day["units"]["currency"],
        "breaks": len(day["breaks_ns"]),
        "venue": source["venue"],
        "is_partial_book": source["is_partial_book"],
        "dropped_by_reader": sum(source["dropped"].values()),
        "reader_reasons": reasons or None,
    }


def tick_batches(ticks: Result, columns: list[str]) -> Iterator[pa.Table]:
    file = pq.ParquetFile(ticks.path / "ticks.parquet")
    for group in range(file.num_row_groups):
        yield file.read_row_group(group, columns)


def read_outages(ticks: Result) -> np.ndarray:
    """The day's `Cleaner.outages_ns`."""
    if not ticks.info["outages"]:
        return np.empty((0, 2), np.int64)
    return np.column_stack(pq.ParquetFile(ticks.path / _OUTAGES).read().columns)


def read_depth(ticks: Result, wanted: Callable[[pa.Table], np.ndarray]) -> pa.Table:
    """The five-level columns of the rows that `wanted` picks, without holding the rest of the day."""
    return pa.concat_tables(batch.filter(wanted(batch)) for batch in tick_batches(ticks, DEPTH_TICK_COLUMNS))


def _plan_snapshots(plan: Plan, date: dt.date) -> Recipe:
    task = plan.task(TICKS, date)
    return Recipe("market", {"ticks": [task]}, hints={"origin": task.facts["origin"]})


def _take_snapshots(work: Work) -> Info:
    ticks = work.input("ticks")
    day: Info = dict(ticks.info, snapshots=0, longest_run=0, status="ok", reason=None)
    units = units_of(day)
    if error := day.pop("error") or work.set_aside:
        day |= {"status": "error", "reason": error}
    elif not day["ticks"]:
        dropped = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in day["dropped"].items() if count)
        advice = _CHECK_HOURS if day["rows"] and day["dropped"]["outside_hours"] == day["rows"] else ""
        day |= {"status": "empty", "reason": f"{work.facts['origin']}: no row survives cleaning ({dropped}).{advice}"}
    else:
        executions = read_depth(ticks, lambda batch: batch["type"].to_numpy() == Event.EXECUTION)
        table = snapshots(executions, day["tick_size"], day["levels"], units)
        work.write(
            "snapshots", [dict(zip(table.column_names, table.columns, strict=True), price_scale=units.price_scale)]
        )
        day["snapshots"] = len(table)
        day["longest_run"] = int(
            np.bincount(table["run"].to_numpy()).max(initial=0)
        )  # snapshots between halts or breaks
    dropped_rows = {f"dropped_{why}": count for why, count in day["dropped"].items()}
    work.write(
        "days",
        [day | dropped_rows | source_columns(day) | {"halts": len(day["halts_ns"]), "price_scale": units.price_scale}],
    )
    return day


SNAPSHOTS = Stage("snapshots", _plan_snapshots, _take_snapshots, [TICKS], light=True, reports_faults=True)


@once_per_plan
def cleaned_days(plan: Plan) -> dict[dt.date, Info]:
    """What is known of each day whose snapshots are current."""
    tasks = (plan.task(SNAPSHOTS, date) for date in plan.imported)
    results = (plan.results.current(task.slot, task.key) for task in tasks)
    return {result.slot.date: result.info for result in results if result}
