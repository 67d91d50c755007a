"""One day's trades and quotes from two tables that a Python program gives."""

import datetime as dt
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lob_pipeline.errors import LobError
from lob_pipeline.formats.days.pieces import OTHER_VENUE, counts_in_words
from lob_pipeline.formats.days.rules import ImportRules
from lob_pipeline.formats.tables.frames import as_file
from lob_pipeline.market.taq import Taq
from lob_pipeline.pipeline.given_days import GivenDays, given_days

_UNNAMED = "UNNAMED"  # the symbol of tables that give none


def day_of_tables(trades: Any, quotes: Any, rules: ImportRules, date: dt.date | None) -> tuple[dt.date, Taq]:
    """Tables are pandas, Arrow or paths. What was left out of them is told in a warning."""
    date = pd.Timestamp(date).date() if date else None
    rules = rules.asking_for(rules.only_symbols, [date] if date else [])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        tables = {folder / "trades.parquet": trades, folder / "quotes.parquet": quotes}

        def by_role(message: str) -> str:
            for path in tables:
                message = message.replace(str(path), path.stem)
            return message

        try:
            files = [as_file(table, path) for path, table in tables.items()]
            with given_days(files, replace(rules, trades_file=str(files[0].resolve())), _UNNAMED) as days:
                symbol, date = _only_day(days, rules, date)
                taq = days.read(symbol, date)
                notes = list(days.report.notes)
                if dropped := [each for each in days.source(symbol, date).dropped.items() if each[0] != OTHER_VENUE]:
                    notes.append(f"Rows that were left out: {counts_in_words(dropped)}.")
                if notes:
                    warnings.warn(by_role(" ".join(notes)), stacklevel=3)
                return date, taq
        except LobError as error:
            raise LobError(by_role(str(error))) from None


def _only_day(days: GivenDays, rules: ImportRules, date: dt.date | None) -> tuple[str, dt.date]:
    if days.report.errors:
        raise LobError("\n".join(days.report.errors))
    symbols = rules.only_symbols or [symbol for symbol in days.symbols() if symbol != _UNNAMED] or days.symbols()
    if len(symbols) != 1:
        found = f"mix the symbols {', '.join(symbols[:12])}. Name one" if symbols else "have no rows. Check them"
        raise LobError(f"The tables {found}.")
    dates = [date] if date else days.dates(symbols[0])
    if len(dates) > 1:
        listed = ", ".join(map(str, dates[:12]))
        raise LobError(f"The tables mix the dates {listed}. Give both for one day, or name it with `date`.")
    return symbols[0], dates[0]
