"""Which stored models recreate a symbol's book."""

import datetime as dt
from collections.abc import Mapping

from lob_pipeline.configuration import Configuration, Flat
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.pipeline.reading import reading_pipeline
from lob_pipeline.pipeline.staleness import stale
from lob_pipeline.recreation import models
from lob_pipeline.stages import chain
from lob_pipeline.stages.recreation.champions import best_by_side, champions, models_named
from lob_pipeline.stages.recreation.pooling import POOLED, POOLED_MODEL, suits_pooling
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result


def choose_models(folder: DataFolder, symbol: str, name: str | None, overrides: Flat) -> dict[str, Result]:
    """The symbol's champions, or its models of that name. A US stock with none gets the model pooled from others.

    Empty stands for the filter, which needs no training, and serves any other symbol. `overrides` are the `market.*`
    settings that the caller was given for this symbol, which may say that it is no US stock.
    """
    if name:
        models.entry(name)
    if name == models.FILTER or (not name and folder.format_version is None):
        return {}
    if folder.format_version is None:
        raise LobError(f"{folder.root} holds no model {name!r}. Use `lob run` on days with depth, or leave it out.")
    configuration = Configuration.load(folder.settings_file)
    plan = Plans(folder).of(symbol, configuration)
    if name and name != POOLED_MODEL:
        return models_named(plan, name)
    if not name and (own := champions(plan)):
        return own
    if not name and not suits_pooling(plan.variant(overrides), [symbol]):
        return {}
    if all(map(is_simulated, plan.symbols)) and not is_simulated(symbol):
        lack = f"simulated stocks say nothing about it, and it has no others.{near_miss(symbol, plan.symbols)}"
    else:
        with reading_pipeline(folder, configuration) as pipeline:
            pooled = pipeline.finish(chain.POOLED_MODEL, POOLED, dt.date.max)
        if pooled.failures:
            raise next(iter(pooled.failures))
        if not pooled.note:
            packages = best_by_side(pooled.results)
            return packages if name or suits_pooling(plan, packages["ask"].info["symbols"]) else {}
        lack = f"{pooled.note}."
    if name or plan.settings.recreation.pooled_symbols:
        raise LobError(f"{folder.root} has no pooled model for {symbol}: {lack} Use `lob run` on days with depth.")
    return {}


def are_out_of_date(folder: DataFolder, packages: Mapping[str, Result]) -> bool:
    """Of a symbol's own models. The pooled model is brought up to date as it is chosen."""
    if not packages or (symbol := packages["ask"].slot.symbol) == POOLED:
        return False
    return any(stale(Plans(folder).of(symbol, Configuration.load(folder.settings_file)), packages.values()))
