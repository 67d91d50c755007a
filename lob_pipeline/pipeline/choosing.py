"""Which stored models recreate a symbol's book."""

import datetime as dt

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.pipeline.reading import reading_pipeline
from lob_pipeline.recreation import models
from lob_pipeline.stages import chain
from lob_pipeline.stages.recreation.champions import best_by_side, champions, models_named
from lob_pipeline.stages.recreation.pooling import POOLED, POOLED_MODEL
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result


def choose_models(folder: DataFolder, symbol: str, name: str | None = None) -> dict[str, Result]:
    """The symbol's champions, or its models of that name. A symbol with none gets the pooled model."""
    configuration = Configuration.load(folder.settings_file)
    plan = Plans(folder).of(symbol, configuration)
    if name and name != POOLED_MODEL:
        models.entry(name)
        return models_named(plan, name)
    if not name and (own := champions(plan)):
        return own
    known = plan.symbols
    if known and all(map(is_simulated, known)) and not is_simulated(symbol):
        raise LobError(
            f"{folder.root} holds only simulated stocks, whose models say nothing about {symbol}."
            f"{near_miss(symbol, known)} Use `lob run` on real days with depth, and name that folder with --data."
        )
    with reading_pipeline(folder, configuration) as pipeline:
        pooled = pipeline.finish(chain.POOLED_MODEL, POOLED, dt.date.max)
    if pooled.failures:
        raise next(iter(pooled.failures))
    if pooled.note:
        raise LobError(
            f"{folder.root} has no model for {symbol}: {pooled.note}. Use `lob run` on days with depth first."
        )
    return best_by_side(pooled.results)
