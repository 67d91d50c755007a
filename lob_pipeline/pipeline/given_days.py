"""The trades and quotes of files that are given to be recreated, and are not to become part of a data folder."""

import contextlib
import datetime as dt
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lob_pipeline.errors import LobError, near_miss, suggestion
from lob_pipeline.formats.days.rules import ImportRules
from lob_pipeline.market.schema import DayFormat
from lob_pipeline.market.taq import Taq
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.recreation.recreating import read_taq
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import ImportReport, Imports
from lob_pipeline.store.imports.ledger import Ledger


class GivenDays:
    def __init__(self, pipeline: Pipeline, report: ImportReport, paths: Sequence[Path]) -> None:
        self.report = report
        self._pipeline = pipeline
        self._places = " and ".join(map(str, paths)) if len(paths) < 3 else f"{paths[0]} and the other files"

    def symbols(self) -> list[str]:
        return self._pipeline.plans.symbols()

    def dates(self, symbol: str) -> list[dt.date]:
        """Raises if there are none."""
        if dates := list(self._pipeline.plan(symbol).imported):
            return dates
        others = {*self.symbols(), *self.report.passed_over}
        hint = suggestion(symbol, others) if others else "Check the path."
        raise LobError(f"{self._places}: there are no rows of symbol {symbol}. {hint}")

    def read(self, symbol: str, date: dt.date) -> Taq:
        plan = self._pipeline.plan(symbol)
        if date not in self.dates(symbol):
            found = ", ".join(map(str, self.dates(symbol)[:12]))
            raise LobError(f"{self._places}: there are no rows of date {date} for {symbol}, only of {found}.")
        day, rows = (self._pipeline.engine.start(plan.task(stage, date)).result() for stage in (SNAPSHOTS, TICKS))
        if day.info["status"] != "ok":
            raise LobError(day.info["reason"])
        origin = plan.imported[date].origin
        if day.info["source"]["is_partial_book"]:
            raise LobError(f"{origin}: its book is partial, so its best quotes may be wrong. Give MBP-1 instead.")
        if Ledger(self._pipeline.folder).record((symbol, date)).lacks_trades and not self.report.empty:
            raise LobError(
                f"{origin}: it has the quotes of {symbol} on {date}, but no file has the trades. Give a table of "
                f"trades for the same symbol and day, with no book in it.{near_miss(symbol, self.report.passed_over)}"
            )
        return read_taq(rows)

    def source(self, symbol: str, date: dt.date) -> DayFormat:
        """What the reader said of a day that has been `read`."""
        day = self._pipeline.engine.start(self._pipeline.plan(symbol).task(SNAPSHOTS, date)).result()
        return DayFormat(**day.info["source"])


@contextlib.contextmanager
def given_days(paths: Sequence[Path], rules: ImportRules, unnamed: str = "") -> Iterator[GivenDays]:
    """They are imported into a temporary folder. `unnamed` is the symbol to use if no table has one."""
    local = rules.configuration.local  # a cluster could not see the folder
    with tempfile.TemporaryDirectory() as scratch, Pipeline(DataFolder.open(scratch), local) as pipeline:
        report = Imports(pipeline.folder, rules).run(paths)
        # A table that has no symbol or date takes that of the others, if they have only one.
        while report.errors and (completed := _completed(rules, report, unnamed)) != rules:
            rules = completed
            report = Imports(pipeline.folder, rules).run(paths, retry=True)
        yield GivenDays(pipeline, report, paths)


def _completed(rules: ImportRules, report: ImportReport, unnamed: str) -> ImportRules:
    symbols = {symbol for symbol, _ in report.days} or {unnamed}
    dates = {date for _, date in report.days}
    if not rules.symbol and not rules.only_symbols and len(symbols) == 1:
        rules = replace(rules, symbol=min(symbols))
    return replace(rules, date=str(min(dates))) if not rules.date and len(dates) == 1 else rules
