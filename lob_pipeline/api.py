"""The results from Python: queries, recreated books, and the trading environment and policy. No call writes."""

import contextlib
import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lob_pipeline.configuration import Configuration, Flat, flatten
from lob_pipeline.formats.days.rules import LAYOUTS, ImportRules, read_layouts
from lob_pipeline.formats.lobster.recreated import in_currency
from lob_pipeline.market.symbols import checked_symbol
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.pipeline.environments import fold_environment, fold_policy
from lob_pipeline.pipeline.given_tables import day_of_tables
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.reading import reading_pipeline
from lob_pipeline.stages.recreation.recreating import recreate_day
from lob_pipeline.store.imports.importing import chosen_symbols
from lob_pipeline.store.views import querying
from lob_pipeline.upgrade.opening import open_folder

if TYPE_CHECKING:
    import pandas as pd

    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy
    from lob_pipeline.trading.simulation.environment import TradingEnv

Data = Path | str | None  # the data folder; by default $LOB_DATA_DIR, and then ./data


def query(sql: str, parameters: object = None, *, data: Data = None) -> "pd.DataFrame":
    """A read-only query of the views. `parameters` fill its `?` or `$name` marks."""
    with querying.query(open_folder(data, create=False), sql, parameters) as result:
        return result.df()


@contextlib.contextmanager
def _opened(symbol: str, preset: str | None, settings: Flat | None, data: Data) -> Iterator[tuple[Pipeline, str]]:
    folder = open_folder(data, create=False)
    with reading_pipeline(folder, Configuration.load(folder.settings_file, preset, settings)) as pipeline:
        yield pipeline, chosen_symbols([symbol], pipeline.plans.symbols())[0]


def trading_env(
    symbol: str,
    split: str = "train",
    state: int = 202,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "TradingEnv":
    """A Gymnasium environment on one part of the fold in force on the symbol's latest day.

    `settings` are overrides, by dotted name.
    """
    with _opened(symbol, preset, settings, data) as (pipeline, known):
        return fold_environment(pipeline, known, split, state)


def trading_policy(
    symbol: str,
    state: int = 202,
    seed: int = 0,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "SharedTrunkPolicy":
    """The PPO policy that `lob run` trained for `trading_env`'s fold, with Stable-Baselines3's `predict`."""
    with _opened(symbol, preset, settings, data) as (pipeline, known):
        return fold_policy(pipeline, known, state, seed)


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
