"""Removes a symbol, some of its days, or a variant from a data folder, with all that was made from it."""

import datetime as dt
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError
from lob_pipeline.market.symbols import chosen_symbols
from lob_pipeline.pipeline import staleness
from lob_pipeline.pipeline.aliases import align_aliases
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.failures import Failures
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.forgetting import forget_days, sources_of
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.store.variants import drop_variant, settings_ids_named
from lob_pipeline.store.views.summaries import refresh_summaries
from lob_pipeline.store.walked import forget_walked
from lob_pipeline.tracking.clearing import delete_runs, runs_in_use
from lob_pipeline.tracking.tracker import Tracker, tracking_uri


@dataclass(frozen=True)
class Selection:
    symbols: Sequence[str] = ()  # all, if only a variant is given
    first: dt.date | None = None
    last: dt.date | None = None
    variant: str | None = None  # a `settings_id` or a name. With it, no import goes

    def covers(self, date: dt.date) -> bool:
        return (self.first or date) <= date <= (self.last or date)


@dataclass(frozen=True)
class Loss:
    """All that forgetting a selection removes."""

    selection: Selection
    settings_ids: list[str]
    days: dict[str, list[dt.date]]  # the imports, by symbol
    whole_symbols: list[str]  # those that lose every day
    slots: dict[str, list[Slot]]  # by symbol, with the results of other days and symbols that were made from these
    run_ids: set[str]  # in MLflow
    sources: list[str]  # the users' files behind the days, which stay


class _PlansWithout(Plans):
    """As they will be once these days are gone."""

    def __init__(self, folder: DataFolder, days: Mapping[str, Sequence[dt.date]]) -> None:
        super().__init__(folder)
        imported = self.imported
        symbols = self.symbols
        self.imported = functools.cache(
            lambda symbol: {date: day for date, day in imported(symbol).items() if date not in days.get(symbol, ())}
        )
        self.symbols = functools.cache(lambda: [each for each in symbols() if each not in days or self.imported(each)])


def find_loss(folder: DataFolder, configuration: Configuration, selection: Selection) -> Loss:
    """It changes nothing."""
    plans = Plans(folder)
    results = Results(folder)
    symbols = chosen_symbols(selection.symbols, sorted({*plans.symbols(), *results.symbols()}))
    days: dict[str, list[dt.date]] = {}
    settings_ids = []
    if selection.variant:
        settings_ids = _settings_ids(folder, configuration, selection.variant)
        slots = {
            symbol: [
                slot
                for slot in results.slots_of_symbol(symbol)
                if slot.settings_id in settings_ids and selection.covers(slot.date)
            ]
            for symbol in symbols or sorted(results.symbols())
        }
    else:
        days = {symbol: list(filter(selection.covers, plans.imported(symbol))) for symbol in symbols}
        slots = _made_from(plans, configuration, selection, days)
    whole = [symbol for symbol, dates in days.items() if len(dates) == len(plans.imported(symbol))]
    slots = {symbol: own for symbol, own in slots.items() if own}
    doomed = {slot for own in slots.values() for slot in own}
    # A variant may share a run with the folder's own results. What is superseded of a day's symbol goes with the day.
    before = runs_in_use(folder, {*slots, *days}, superseded_of={*slots, *days})
    after = runs_in_use(folder, {*slots, *days}, superseded_of=() if days else slots, without=doomed)
    return Loss(selection, settings_ids, days, whole, slots, before - after, sources_of(folder, days))


def _settings_ids(folder: DataFolder, configuration: Configuration, variant: str) -> list[str]:
    if variant in (configuration.own_preset, "default"):
        raise LobError(f"{variant} holds the folder's own results, and is no variant. Use --symbol to remove data.")
    return settings_ids_named(folder, variant)


def _made_from(
    plans: Plans, configuration: Configuration, selection: Selection, days: Mapping[str, Sequence[dt.date]]
) -> dict[str, list[Slot]]:
    """The results of those days, and those that would be stale without them."""
    results = Results(plans.folder)
    without = _PlansWithout(plans.folder, days)
    slots = {}
    for symbol in sorted(results.symbols()):
        plan = plans.of(symbol, configuration)
        if symbol in days and not without.imported(symbol):
            slots[symbol] = list(results.slots_of_symbol(symbol))
        elif symbol in days or staleness.draws_on_others(plan):
            own = [slot for slot in results.slots_of_symbol(symbol) if symbol in days and selection.covers(slot.date)]
            others = (each for each in results.of_symbol(symbol) if not (own and selection.covers(each.slot.date)))
            then_stale = list(staleness.stale(without.of(symbol, configuration), others))
            already_stale = {result.slot for result in staleness.stale(plan, then_stale)}
            slots[symbol] = own + [result.slot for result in then_stale if result.slot not in already_stale]
        plans.release()
        without.release()
    return slots


def forget(folder: DataFolder, configuration: Configuration, loss: Loss) -> None:
    """What can be made again goes first, so that after an interruption the same command finds the rest."""
    results = Results(folder)
    failures = Failures(folder)
    selection = loss.selection
    if loss.run_ids or loss.whole_symbols:
        delete_runs(Tracker(folder, tracking_uri(folder)), loss.run_ids, loss.whole_symbols)
    for symbol in {*loss.slots, *loss.days}:
        results.delete(symbol, loss.slots.get(symbol, ()), with_superseded=bool(loss.days))
        for failure in failures.of_symbol(symbol):
            is_chosen = symbol in loss.days or failure.slot.settings_id in loss.settings_ids
            if is_chosen and selection.covers(failure.slot.date):
                failures.clear(failure.slot)
        if symbol in loss.whole_symbols or loss.settings_ids:
            with results.lock(symbol):
                forget_walked(folder, symbol, loss.settings_ids or None, selection.covers)
    forget_days(folder, loss.days)
    for settings_id in loss.settings_ids:
        if not any(folder.results.glob(f"*/*/*/settings_id={settings_id}")):
            drop_variant(folder, settings_id)
    refresh_summaries(folder)
    with Pipeline(folder, configuration.local) as pipeline:
        for symbol in loss.slots:
            align_aliases(pipeline, symbol)
