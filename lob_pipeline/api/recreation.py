"""Recreated books from trades and quotes."""

import dataclasses
import datetime as dt
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from lob_pipeline.api.folder import Data
from lob_pipeline.api.given_tables import day_of_tables
from lob_pipeline.configuration import Configuration, Flat, flatten
from lob_pipeline.engine.plan import Plan, Plans
from lob_pipeline.errors import LobError
from lob_pipeline.formats.days.rules import LAYOUTS, ImportRules, read_layouts
from lob_pipeline.formats.lobster.recreated import in_currency
from lob_pipeline.market.grid import PriceGrid, us_ticks
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.quotes import QuoteJudge
from lob_pipeline.market.schema import DayFormat
from lob_pipeline.market.symbols import checked_symbol
from lob_pipeline.market.units import Units
from lob_pipeline.pipeline.cautions import FILTER_ACCURACY, OUT_OF_DATE, cautions
from lob_pipeline.pipeline.choosing import are_out_of_date, choose_models
from lob_pipeline.recreation.live import Recreator
from lob_pipeline.recreation.models.base import FollowingModel
from lob_pipeline.stages.market.days import cleaned_days, units_of
from lob_pipeline.stages.recreation.recreating import load_sides, recreate_day
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result
from lob_pipeline.upgrade.opening import open_folder


def _like(table: pa.Table, given: Any) -> Any:
    return table if isinstance(given, pa.Table) else table.to_pandas()


def _market_overrides(market: Flat, venue: str | None) -> Flat:
    return flatten(market | ({"venue": str(venue)} if venue else {}), "market.")


def _folder(data: Data) -> DataFolder:
    """One without results is left as it is: there is still the filter."""
    folder = DataFolder.at(data)
    return open_folder(data, create=False) if folder.format_version else folder


def _chosen(folder: DataFolder, symbol: str, model: str | None, configuration: Configuration) -> dict[str, Result]:
    packages = choose_models(folder, symbol, model, configuration.overrides)
    if are_out_of_date(folder, packages):
        warnings.warn(OUT_OF_DATE, stacklevel=3)
    if not packages and not model:
        notice = f"{folder.root} has no model for {symbol}, so the filter is used, which needs no training."
        warnings.warn(f"{notice} {FILTER_ACCURACY}", stacklevel=3)
    return packages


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
    folder = _folder(data)
    symbol = checked_symbol(symbol)
    configuration = Configuration.load(folder.settings_file, None, _market_overrides(market, venue))
    rules = ImportRules(configuration, read_layouts(folder.root / LAYOUTS), only_symbols=(symbol,))
    date, taq = day_of_tables(trades, quotes, rules, date)
    packages = _chosen(folder, symbol, model, configuration)
    book = recreate_day(taq, date, packages)
    for caution in cautions(taq, book, packages):
        warnings.warn(caution, stacklevel=2)
    return _like(in_currency(book, taq.units), quotes)


def recreator(symbol: str, *, model: str | None = None, data: Data = None, **market: Any) -> Recreator:
    """Takes quotes and trades one at a time, and gives the sizes that `recreate` gives for the same ones.

    The models are chosen as in `recreate`. `market` holds `market.*` settings. Unless set, the tick and the step
    between sizes are those of the symbol's latest day in the folder; or a US stock's, a cent and a share.
    """
    folder = _folder(data)
    symbol = checked_symbol(symbol)
    configuration = Configuration.load(folder.settings_file, None, _market_overrides(market, None))
    sides = load_sides(_chosen(folder, symbol, model, configuration))
    following = {side: each for side, each in sides.items() if isinstance(each, FollowingModel)}
    for side in sides.keys() - following.keys():
        raise LobError(
            f"{sides[side].setup.name} needs a whole table, and cannot take one quote at a time. "
            "Give model='ladder', or model='filter', which needs no training."
        )
    plan = Plans(folder).of(symbol, configuration)
    tick_size, units = _tick_and_units(plan)
    no_quotes = np.empty(0, np.int64)
    grid = PriceGrid.of(tick_size, no_quotes, no_quotes, units)
    return Recreator(following, grid, units, QuoteJudge(units, plan.settings.market.tick_size))


def _tick_and_units(plan: Plan) -> tuple[int, Units]:
    """A table shows its own, but a feed cannot be read ahead."""
    market = plan.settings.market
    days = (
        [day for day in cleaned_days(plan.own).values() if day["status"] == "ok"] if plan.folder.format_version else []
    )
    latest = units_of(days[-1]) if days else Units()
    units = Instrument(market).units(
        DayFormat(price_decimals=latest.price_decimals, size_decimals=latest.size_decimals)
    )
    units = dataclasses.replace(units, size_unit=market.size_unit or latest.size_unit)
    if tick := market.tick_size or (days and latest.price(days[-1]["tick_size"])):
        return round(tick * units.price_scale), units
    if not units.is_us_stock:
        raise LobError(
            f"The tick of {plan.symbol} is not known. Give `tick_size`, or set market.tick_size in lob.toml."
        )
    return us_ticks(units)[1], units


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
