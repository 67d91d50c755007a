"""`lob recreate`."""

import contextlib
import datetime as dt
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from lob_pipeline.cli.display import console
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.lobster.recreated import RecreatedFiles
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

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """The command's arguments."""

    paths: Sequence[Path]
    symbols: Sequence[str]
    dates: Sequence[dt.date]  # empty for every day of the input
    venue: str | None
    model: str | None
    out: Path
    replace: bool


class _LobsterInput:
    """Days of LOBSTER files, imported by `pipeline`."""

    def __init__(self, request: Request, pipeline: Pipeline) -> None:
        if request.venue:
            raise LobError("--venue chooses among the rows of tables, and LOBSTER files have one venue. Leave it out.")
        self._request = request
        self._pipeline = pipeline
        self.errors = pipeline.import_files(request.paths).errors

    def dates(self, symbol: str) -> Sequence[dt.date | None]:
        return self._request.dates or list(self._pipeline.plan(symbol).imported) or [None]

    def read(self, symbol: str, date: dt.date | None) -> tuple[dt.date, Taq]:
        plan = self._pipeline.plan(symbol)
        if date is None or date not in plan.imported:
            found = ", ".join([*map(str, plan.imported)] or plan.symbols) or "no readable LOBSTER files"
            places = ", ".join(map(str, self._request.paths))
            raise LobError(f"There is no day {f'{date} ' if date else ''}of {symbol} in {places}, which hold {found}.")
        day, rows = (self._pipeline.engine.start(plan.task(stage, date)).result() for stage in (SNAPSHOTS, TICKS))
        if day.info["status"] != "ok":
            raise LobError(day.info["reason"])
        return date, read_taq(rows)


class _TableInput:
    """Days of a table of trades and one of quotes."""

    def __init__(self, request: Request, files: Sequence[Path], configuration: Configuration) -> None:
        if len(files) != 2:
            given = ", ".join(path.name for path in files[:12])
            raise LobError(f"Give LOBSTER files, or two tables: one of trades and one of quotes. These are {given}.")
        self._request = request
        self._configuration = configuration
        self._sheets = sorted(map(Sheet.of, files), key=lambda sheet: len({*QUOTE_COLUMNS} & {*sheet.rows}))
        self.errors: list[str] = []
        # Without the column, the same rows would be taken for each symbol or date.
        for sheet in self._sheets:
            if len(request.symbols) > 1 and "symbol" not in sheet.rows:
                raise LobError(f"{sheet.source}: it has no symbol column, so it is of one stock. Give one --symbol.")
            if len(request.dates) > 1 and "date" not in sheet.timed().rows:
                raise LobError(f"{sheet.source}: it has no dates, so it is of one day. Give one --date.")

    def dates(self, symbol: str) -> Sequence[dt.date | None]:
        return self._request.dates or [None]

    def read(self, symbol: str, date: dt.date | None) -> tuple[dt.date, Taq]:
        trades, quotes = self._sheets
        settings = self._configuration.settings(symbol).market
        return taq_from_tables(trades, quotes, settings, symbol, date, self._request.venue)


@contextlib.contextmanager
def _open_input(request: Request, configuration: Configuration) -> Iterator[_LobsterInput | _TableInput]:
    files = [file for path in request.paths for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    if files and all(file.suffix.lower() in TABLE_SUFFIXES and not parse_name(file.name) for file in files):
        yield _TableInput(request, files, configuration)
        return
    # A data folder of its own, so that recreating changes none of the user's results. A cluster could not see it.
    local = configuration.overridden({"runtime.scheduler": ""})
    with tempfile.TemporaryDirectory() as scratch, Pipeline(DataFolder.open(scratch), local) as pipeline:
        yield _LobsterInput(request, pipeline)


@contextlib.contextmanager
def _collecting(errors: list[str]) -> Iterator[None]:
    """Note a failure instead of raising it, so that the other symbols and days are still recreated."""
    try:
        yield
    except LobError as error:
        errors.append(str(error))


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


def _recreate(request: Request, symbol: str, date: dt.date, taq: Taq, packages: Mapping[str, Result]) -> None:
    book = recreate_day(taq, date, packages)
    if not len(book):
        raise LobError(
            f"{symbol} has no trade on {date}, and this model works at trade times only. Use --model ladder."
        )
    files = RecreatedFiles(request.out, symbol, date)
    if not request.replace:
        files.check_same_models(book)
    replaced = files.existing()
    written = files.write(taq, book)
    span = f"{calendar.clock(taq.time_ns[0])} to {calendar.clock(taq.time_ns[-1])}"
    console.print(f"\n{symbol} {date}: {len(book):,} rows from {span} in New York, {len(taq.trades.row):,} at trades")
    console.print("\n".join(map(str, written)))
    if replaced:
        console.print("These replace the earlier files of this day.")
    if book["look_ahead"][0].as_py():
        console.print(f"The model has seen {date} or a later day, so these rows are marked look_ahead.")


def recreate_files(folder: DataFolder, configuration: Configuration, request: Request) -> None:
    """Recreate every symbol and day that can be, then raise for those that could not."""
    if others := [name for name in configuration.overrides if not name.startswith("market.")]:
        raise LobError(f"Only market.* can be set here. {others[0]} belongs to `lob run`.")
    with _open_input(request, configuration) as source:
        errors = list(source.errors)
        for symbol in request.symbols:
            with _collecting(errors):
                packages = choose_models(folder, symbol, request.model)
                _describe(folder, configuration, symbol, packages)
                for date in source.dates(symbol):
                    with _collecting(errors):
                        _recreate(request, symbol, *source.read(symbol, date), packages)
    if errors:
        raise LobError("\n".join(dict.fromkeys(errors)))


def only_one(option: str, values: Sequence[T]) -> T:
    """The value of an option that must not be repeated. Typer would keep the last one without a word."""
    if len(set(values)) > 1:
        raise LobError(f"{option} is given more than once. Run the command once for each, with an --out of its own.")
    return values[0]
