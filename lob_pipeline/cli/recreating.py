"""`lob recreate`."""

import datetime as dt
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from lob_pipeline.cli.display import console
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.formats.lobster.names import RECREATED, parse_name
from lob_pipeline.formats.lobster.recreated import in_dollars, write_recreated_pair
from lob_pipeline.formats.tables.sheets import TABLE_SUFFIXES, Sheet
from lob_pipeline.formats.tables.trades_quotes import QUOTE_COLUMNS, taq_from_tables
from lob_pipeline.market import calendar
from lob_pipeline.market.taq import Taq
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.staleness import stale
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.stages.recreation.recreating import read_taq, recreate_day
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result

Days = Iterator[tuple[dt.date, Taq]]


def _lobster_days(paths: Sequence[Path], symbol: str, configuration: Configuration, only: dt.date | None) -> Days:
    """Read through a data folder of their own, so that recreating changes none of the user's results."""
    here = configuration.overridden({"runtime.scheduler": ""})
    with tempfile.TemporaryDirectory() as scratch, Pipeline(DataFolder.open(scratch), here) as pipeline:
        problems, plan = pipeline.import_files(paths).errors, pipeline.plan(symbol)
        dates = [date for date in plan.imported if only in (None, date)]
        if not dates and not problems:
            found = ", ".join([*map(str, plan.imported)] or plan.symbols) or "no LOBSTER files"
            places = ", ".join(map(str, paths))
            raise LobError(f"There is no day {f'{only} ' if only else ''}of {symbol} in {places}, which hold {found}.")
        for date in dates:
            day, ticks = (pipeline.engine.start(plan.task(stage, date)).result() for stage in (SNAPSHOTS, TICKS))
            if day.info["status"] == "ok":
                yield date, read_taq(ticks)
            else:
                problems.append(day.info["reason"])
    if problems:
        raise LobError("\n".join(problems))


def _table_day(
    paths: Sequence[Path], symbol: str, configuration: Configuration, date: dt.date | None, venue: str | None
) -> Days:
    if len(paths) != 2:
        given = ", ".join(path.name for path in paths[:12])
        raise LobError(f"Give LOBSTER files, or two tables: one of trades and one of quotes. These are {given}.")
    trades, quotes = sorted(map(Sheet.of, paths), key=lambda sheet: len({*QUOTE_COLUMNS} & {*sheet.rows}))
    yield taq_from_tables(trades, quotes, configuration.settings(symbol).market, symbol, date, venue)


def _describe(folder: DataFolder, configuration: Configuration, symbol: str, packages: Mapping[str, Result]) -> None:
    plans = Plans(folder)
    for side, result in packages.items():
        console.print(f"{side}: {result.arguments['model']}, fold {result.slot.date}, preset {result.slot.settings_id}")
    if (pool := packages["ask"]).slot.symbol == POOLED:
        hint = "" if symbol in plans.symbols() else near_miss(symbol, plans.symbols())
        console.print(
            f"This is not a model of {symbol}, but the pooled one, trained on {', '.join(pool.info['symbols'])}.{hint}"
        )
    elif any(stale(plans.of(symbol, configuration), packages.values())):
        console.print("Files or settings have changed since these models were trained. `lob run` retrains them.")


def recreate_files(
    folder: DataFolder,
    configuration: Configuration,
    paths: Sequence[Path],
    symbol: str,
    out: Path,
    model: str | None,
    date: dt.date | None,
    venue: str | None,
) -> None:
    if others := [name for name in configuration.overrides if not name.startswith("market.")]:
        raise LobError(f"Only market.* can be set here. {others[0]} belongs to `lob run`.")
    packages = choose_models(folder, symbol, model)
    files = [file for path in paths for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    if files and all(file.suffix.lower() in TABLE_SUFFIXES and not parse_name(file.name) for file in files):
        days = _table_day(files, symbol, configuration, date, venue)
    else:
        days = _lobster_days(paths, symbol, configuration, date)
    _describe(folder, configuration, symbol, packages)
    for day, taq in days:
        book = recreate_day(taq, day, packages)
        if not len(book):
            raise LobError(f"{day} has no trade, and this model works at trade times only. Use --model ladder.")
        written = write_recreated_pair(out, symbol, day, taq, book)
        unfinished = out / f"{symbol}_{day}_{RECREATED}.part"
        pq.write_table(in_dollars(book), unfinished)
        span = f"{calendar.clock(taq.time_ns[0])} to {calendar.clock(taq.time_ns[-1])}"
        console.print(f"\n{day}: {len(book):,} rows from {span} in New York, {len(taq.trades.row):,} at trades")
        console.print("\n".join(map(str, [unfinished.replace(unfinished.with_suffix(".parquet")), *written])))
        if book["look_ahead"][0].as_py():
            console.print(f"The model has seen {day} or a later day, so these rows are marked look_ahead.")
