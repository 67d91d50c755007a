"""`lob recreate`."""

import datetime as dt
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from lob_pipeline.api import choose_models
from lob_pipeline.cli.display import console
from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import LobError
from lob_pipeline.market.names import RECREATED, parse_name
from lob_pipeline.market.taq import Taq
from lob_pipeline.market.trades_quotes import read_table_file, taq_from_tables
from lob_pipeline.recreation.export import in_dollars, write_recreated_pair
from lob_pipeline.stages.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.pipeline import Pipeline
from lob_pipeline.stages.recreating import read_taq, recreate_day
from lob_pipeline.store.folder import DataFolder

Days = Iterator[tuple[dt.date, Taq]]


def _lobster_days(paths: Sequence[Path], symbol: str, configuration: Configuration) -> Days:
    """Read through a data folder of their own, so that recreating changes none of the user's results."""
    here = configuration.overridden({"runtime.scheduler": ""})
    with tempfile.TemporaryDirectory() as scratch, Pipeline(DataFolder.open(scratch), here) as pipeline:
        problems, plan = pipeline.import_files(paths).errors, pipeline.plan(symbol)
        if not plan.imported and not problems:
            found = ", ".join(plan.symbols) or "no LOBSTER files"
            raise LobError(f"There is no day of {symbol} in {', '.join(map(str, paths))}, which hold {found}.")
        for date in plan.imported:
            day, ticks = (pipeline.engine.start(plan.step(stage, date)).result() for stage in (SNAPSHOTS, TICKS))
            if day.info["status"] == "ok":
                yield date, read_taq(ticks)
            else:
                problems.append(day.info["reason"])
    if problems:
        raise LobError("\n".join(problems))


def _table_day(
    paths: Sequence[Path], symbol: str, configuration: Configuration, date: dt.date | None, venue: str | None
) -> Days:
    tables = sorted(((read_table_file(path), str(path)) for path in paths), key=lambda each: "bid_price" in each[0])
    if len(tables) != 2:
        raise LobError("Give LOBSTER files, or two tables: one of trades and one of quotes.")
    (trades, quotes), names = zip(*tables, strict=True)
    yield taq_from_tables(trades, quotes, configuration.settings(symbol).market, date, venue, names)


def recreate_files(
    folder: DataFolder,
    paths: Sequence[Path],
    symbol: str,
    out: Path,
    model: str | None,
    date: dt.date | None,
    venue: str | None,
) -> None:
    configuration, packages = Configuration.load(folder.settings_file), choose_models(folder, symbol, model)
    tables = all(path.suffix.lower() in (".csv", ".gz", ".parquet") and not parse_name(path.name) for path in paths)
    days = (
        _table_day(paths, symbol, configuration, date, venue) if tables else _lobster_days(paths, symbol, configuration)
    )
    console.print(
        ", ".join(f"{side}: {result.arguments['model']} of {result.slot.date}" for side, result in packages.items())
    )
    for day, taq in days:
        book = recreate_day(taq, day, packages)
        if not len(book):
            raise LobError(f"{day} has no trade, and this model works at trade times only. Use --model ladder.")
        written = write_recreated_pair(out, symbol, day, taq, book)
        unfinished = out / f"{symbol}_{day}_{RECREATED}.part"
        pq.write_table(in_dollars(book), unfinished)
        console.print("\n".join(map(str, [unfinished.replace(unfinished.with_suffix(".parquet")), *written])))
        if book["look_ahead"][0].as_py():
            console.print(f"The model has seen {day} or a later day, so these rows are marked look_ahead.")
