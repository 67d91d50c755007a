"""Recreated books from trades and quotes."""

import datetime as dt
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lob_pipeline.api.folder import Data
from lob_pipeline.configuration import Configuration, Flat, flatten
from lob_pipeline.formats.days.rules import LAYOUTS, ImportRules, read_layouts
from lob_pipeline.formats.lobster.recreated import in_currency
from lob_pipeline.market.symbols import checked_symbol
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.pipeline.given_tables import day_of_tables
from lob_pipeline.stages.recreation.recreating import recreate_day
from lob_pipeline.upgrade.opening import open_folder

if TYPE_CHECKING:
    pass


def _like(table: pa.Table, given: Any) -> Any:
    return table if isinstance(given, pa.Table) else table.to_pandas()


def _market_overrides(market: Flat, venue: str | None) -> Flat:
    return flatten(market | ({"venue": str(venue)} if venue else {}), "market.")


def recreate(
    trades: Any,
    quotes: Any,
    symbol: str,
    *,
    date: dt.date | None = None,
    venue: str | None = None,
    model: str | None = None,
    data: Data = None,
    **market: Any,
) -> Any:
    """One day's five-level book, by the champions of `symbol`. `market` holds `market.*` settings.

    Tables are pandas, Arrow or paths. The book is Arrow if `quotes` is, and otherwise pandas.
    """
    folder = open_folder(data, create=False)
    symbol = checked_symbol(symbol)
    configuration = Configuration.load(folder.settings_file, None, _market_overrides(market, venue))
    rules = ImportRules(configuration, read_layouts(folder.root / LAYOUTS), only_symbols=(symbol,))
    date, taq = day_of_tables(trades, quotes, rules, date)
    return _like(in_currency(recreate_day(taq, date, choose_models(folder, symbol, model)), taq.units), quotes)


def trades_and_quotes(
    trades: Any,
    quotes: Any,
    symbol: str | None = None,
    *,
    date: dt.date | None = None,
    venue: str | None = None,
    **market: Any,
) -> Any:
    """The merged, cleaned table that the registry's pyfunc models take. The arguments are those of `recreate`."""
    configuration = Configuration(overrides=_market_overrides(market, venue))
    rules = ImportRules(configuration, only_symbols=(checked_symbol(symbol),) if symbol else ())
    return _like(day_of_tables(trades, quotes, rules, date)[1].to_table(), quotes)
