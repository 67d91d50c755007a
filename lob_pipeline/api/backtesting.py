"""Playing a strategy or a list of orders on a folder's days, without storing anything."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lob_pipeline.api.folder import Data, opened
from lob_pipeline.configuration import Flat, flatten
from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.folds import PARTS, Fold, Span
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.market.folds import PARTIAL_BOOK, timeline
from lob_pipeline.stages.trading.days import day_of, event_files, past_opens
from lob_pipeline.stages.trading.strategies import own_settings, strategy_class
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Days

if TYPE_CHECKING:
    import pandas as pd

    from lob_pipeline.api.backtest_result import Backtest

Date = dt.date | str


def backtest(
    strategy: Strategy | type[Strategy] | str,
    symbol: str,
    dates: Date | Iterable[Date] | None = None,
    *,
    split: str = "test",
    fit: bool = True,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "Backtest":
    """Play a strategy under realistic fills, and store nothing.

    :param strategy: an instance, a class, a built-in name or `module:Class`
    :param dates: whole days to play. Without them, it plays `split` of the fold in force on the symbol's latest day
    :param fit: whether a strategy that has a `fit` or a `grid` is first fitted and tuned, on the fold in force on
        the first of `dates`. The result's `strategy` is the fitted one, which is not fitted again
    :param settings: overrides by dotted name, such as `{"trading.orders.maker_fee": -0.002}`
    """
    from lob_pipeline.api.backtest_result import play

    with opened(symbol, preset, settings, data) as (pipeline, known):
        player = new_strategy(pipeline, known, strategy)
        if dates is None:
            days = part_of_fold(pipeline, known, split)
        else:
            days = _whole_days(pipeline, known, [dates] if isinstance(dates, str | dt.date) else dates)
        if fit:
            player = _fitted_before(pipeline, known, player, None if dates is None else days[0].date)
        return play(player, known, days)


def replay(
    orders: "pd.DataFrame | Mapping[str, Any]",
    symbol: str,
    date: Date,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "pd.DataFrame":
    """The fills that these orders would have had on that day, in its whole sessions.

    :param orders: pandas, Arrow or a dict of columns: `time_ns` (when sent), `side` (+1 buys), `price` (missing for
        a market order), `size`, and optionally `cancel_time_ns` and `kind`
    :return: a row for each fill, with `order` (a row number of `orders`), `time_ns`, `price`, `size` and `is_maker`,
        and its fee, markouts and queue model
    """
    from lob_pipeline.trading.exchange import replaying

    no_margins = {"market.open_margin_minutes": 0, "market.close_margin_minutes": 0, "trading.edge_ticks": 0}
    with opened(symbol, preset, no_margins | (settings or {}), data) as (pipeline, known):
        (day,) = _whole_days(pipeline, known, [date])
        return replaying.replay(orders.to_pandas() if hasattr(orders, "to_pandas") else orders, day.feed, day.settings)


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


def _whole_days(pipeline: Pipeline, symbol: str, dates: Iterable[Date]) -> Days:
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


def latest_fold(pipeline: Pipeline, symbol: str) -> Fold:
    pipeline.settle([symbol])
    line = timeline(pipeline.plan(symbol), "trading")
    if not line.days:
        raise NotEnoughData(f"{symbol} has no day to trade on: {next(iter(line.unusable.values()))}")
    return line.fold(line.in_force(max(line.days)))


def check_split(split: str) -> None:
    if split not in PARTS:
        raise LobError(f"There is no split {split!r}. {suggestion(split, PARTS)}")


def part_of_fold(pipeline: Pipeline, symbol: str, part: str) -> Days:
    """Of the fold in force on the symbol's latest day."""
    check_split(part)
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


def _fitted_before(pipeline: Pipeline, symbol: str, strategy: Strategy, first_date: dt.date | None) -> Strategy:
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
