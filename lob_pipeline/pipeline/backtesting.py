"""For a notebook: playing a strategy or a list of orders on a folder's days, without storing anything."""

import datetime as dt
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lob_pipeline.configuration import flatten
from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.folds import PARTS, Span
from lob_pipeline.pipeline.environments import latest_fold
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import PARTIAL_BOOK, timeline
from lob_pipeline.stages.trading.days import day_of, event_files, past_opens
from lob_pipeline.stages.trading.strategies import own_settings, strategy_class
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Days

if TYPE_CHECKING:
    from lob_pipeline.trading.ppo.quoting_env import QuotingEnv

Date = dt.date | str


def _as_date(date: Date) -> dt.date:
    try:
        return dt.date.fromisoformat(str(date)[:10])
    except ValueError:
        raise LobError(f"{date!r} is not a date. Write it as 2024-03-11.") from None


def _days(pipeline: Pipeline, symbol: str, spans: Sequence[Span]) -> Days:
    plan = pipeline.plan(symbol)
    facts = event_files(plan, spans) | past_opens(plan, spans)
    cleaned = [pipeline.engine.start(plan.task(TICKS, span.date)) for span in spans]
    settings = plan.settings.trading
    return Days([day_of(ticks.result(), span, settings, facts) for ticks, span in zip(cleaned, spans, strict=True)])


def whole_days(pipeline: Pipeline, symbol: str, dates: Iterable[Date]) -> Days:
    """A day with a single level will do, since nothing trains on these."""
    plan = pipeline.plan(symbol)
    spans = []
    for date in sorted(set(map(_as_date, dates))):
        if date not in plan.imported:
            known = f"{min(plan.imported)} to {max(plan.imported)}"
            raise LobError(f"{symbol} has no day {date}. Its days are from {known}.")
        day = pipeline.engine.start(plan.task(SNAPSHOTS, date)).result().info
        rows = day["ticks"] - 2 * plan.settings.trading.edge_ticks
        reason = day["reason"] or (day["source"]["is_partial_book"] and PARTIAL_BOOK)
        if reason or rows < 1:
            raise NotEnoughData(f"{symbol} {date} cannot be traded: {reason or 'trading.edge_ticks leaves no row'}.")
        spans.append(Span(date, 0, rows))
    if not spans:
        raise LobError("There is no date to play. Give one or more, or leave `dates` out for the test part.")
    if plan.settings.trading.ppo.price_features:
        pipeline.settle([symbol])
    return _days(pipeline, symbol, spans)


def part_of_fold(pipeline: Pipeline, symbol: str, part: str) -> Days:
    """Of the fold in force on the symbol's latest day."""
    if part not in PARTS:
        raise LobError(f"There is no split {part!r}. {suggestion(part, PARTS)}")
    return _days(pipeline, symbol, latest_fold(pipeline, symbol).parts()[part])


def new_strategy(pipeline: Pipeline, symbol: str, strategy: Strategy | type[Strategy] | str) -> Strategy:
    """One that is named takes its settings from `trading.parameters`."""
    if isinstance(strategy, str):
        values = flatten(pipeline.plan(symbol).settings.model_dump(mode="json"))
        return strategy_class(pipeline.folder, strategy)(**own_settings(values, strategy))
    if isinstance(strategy, type) and issubclass(strategy, Strategy):
        return strategy()
    if not isinstance(strategy, Strategy):
        raise LobError(f"{strategy!r} is no strategy. Give a name such as 'join', or a subclass of api.Strategy.")
    return strategy


def fitted_before(pipeline: Pipeline, symbol: str, strategy: Strategy, first_date: dt.date | None) -> Strategy:
    """Fitted and tuned on the fold in force on that date, or on the latest day. The given one is left as it is."""
    from lob_pipeline.trading.strategies.tuning import fit_and_tune, needs_fitting

    if not needs_fitting(strategy):
        return strategy
    fold = latest_fold(pipeline, symbol)
    if first_date:
        line = timeline(pipeline.plan(symbol), "trading")
        fold = line.fold(line.scheduled[first_date]) if first_date in line.scheduled else fold
        if fold.validation[-1].date >= first_date:
            raise NotEnoughData(
                f"{symbol} has no fold that fits and tunes before {first_date}. Leave `dates` out to play the test "
                "part, or pass fit=False to play the strategy as it is."
            )
    train, validation = (_days(pipeline, symbol, spans) for spans in (fold.train, fold.validation))
    return fit_and_tune(strategy, train, validation).strategy


def quoting_environment(pipeline: Pipeline, symbol: str, part: str) -> "QuotingEnv":
    from lob_pipeline.trading.ppo.quoting_env import QuotingEnv
    from lob_pipeline.trading.strategies.quoting import Quoting

    agent = new_strategy(pipeline, symbol, "quoting")
    assert isinstance(agent, Quoting)
    days = part_of_fold(pipeline, symbol, part)
    stretches = agent.training_stretches(days) if part == "train" else list(map(agent.stretch, days))
    return QuotingEnv(stretches, pipeline.plan(symbol).settings.trading)
