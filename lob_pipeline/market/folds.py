"""Chronological folds: a pure function of a symbol's usable days and the settings."""

import datetime as dt
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.settings.section import Cadence

PARTS = ("train", "validation", "test")
MIN_DAYS = 5  # for a split by whole days
_WITHIN_DAY_CUTS = (0, 6, 8, 10)  # tenths
_LARGEST_OVERNIGHT_MOVE = 0.3


@dataclass(frozen=True)
class Day:
    date: dt.date
    rows: int  # what the branch counts: snapshots or cleaned rows
    tick_size: int
    first_mid: float
    last_mid: float
    units: Units = US_STOCK  # of those three
    venue: str | None = None


@dataclass(frozen=True)
class Span:
    """Rows [start, stop) of one day."""

    date: dt.date
    start: int
    stop: int


@dataclass(frozen=True)
class Fold:
    date: dt.date  # its last day
    kind: Literal["by_day", "within_day"]
    train: tuple[Span, ...]
    validation: tuple[Span, ...]
    test: tuple[Span, ...]

    def parts(self) -> dict[str, tuple[Span, ...]]:
        return {part: getattr(self, part) for part in PARTS}


def restart_cause(before: Day, day: Day) -> str | None:
    """Why `day` cannot share a fold with the usable day before it, if it cannot."""
    if day.units.price(day.tick_size) != before.units.price(before.tick_size):
        return "the tick changed from " + " to ".join(each.units.price_text(each.tick_size) for each in (before, day))
    if before.venue and day.venue and day.venue != before.venue:
        return f"the venue changed from {before.venue} to {day.venue}"
    move = day.units.price(day.first_mid) / before.units.price(before.last_mid) - 1
    if abs(move) > _LARGEST_OVERNIGHT_MOVE:
        return f"the price moved by {move:+.0%} overnight, as in a split"
    return None


def histories(days: Sequence[Day]) -> list[list[Day]]:
    """The stretches of days between restarts."""
    stretches: list[list[Day]] = []
    for day in days:
        if not stretches or restart_cause(stretches[-1][-1], day):
            stretches.append([])
        stretches[-1].append(day)
    return stretches


def make_fold(history: Sequence[Day], sizes: tuple[int, int, int]) -> Fold:
    """The fold that ends with `history`. With fewer days than `sizes` asks for, parts shrink in proportion."""
    if len(history) < MIN_DAYS:
        return _within_days(history)
    days = history[-sum(sizes) :]
    validation, test = (max(1, round(size * len(days) / sum(sizes))) for size in sizes[1:])
    first_test = max(2, len(days) - test)
    first_validation = max(1, first_test - validation)
    spans = tuple(Span(day.date, 0, day.rows) for day in days)
    parts = spans[:first_validation], spans[first_validation:first_test], spans[first_test:]
    return Fold(days[-1].date, "by_day", *parts)


def _within_days(days: Sequence[Day]) -> Fold:
    offsets = list(itertools.accumulate((day.rows for day in days), initial=0))
    cuts = [offsets[-1] * tenths // 10 for tenths in _WITHIN_DAY_CUTS]
    parts = []
    for low, high in itertools.pairwise(cuts):
        spans = (
            Span(day.date, max(low - offset, 0), min(high - offset, day.rows))
            for day, offset in zip(days, offsets, strict=False)
        )
        parts.append(tuple(span for span in spans if span.start < span.stop))
    return Fold(days[-1].date, "within_day", *parts)


def scheduled_folds(history: Sequence[Day], cadence: Cadence) -> dict[dt.date, dt.date]:
    """For each date that has one, the date of the fold whose models are in force.

    Models are trained on a history's fifth day, then on the first day with data of each calendar period.
    A shorter history has one fold, on its last day.
    """
    if len(history) < MIN_DAYS:
        return {history[-1].date: history[-1].date}
    in_force: dict[dt.date, dt.date] = {}
    for _, period in itertools.groupby(history[MIN_DAYS - 1 :], lambda day: _period(day.date, cadence)):
        dates = [day.date for day in period]
        in_force |= dict.fromkeys(dates, dates[0])
    return in_force


def _period(date: dt.date, cadence: Cadence) -> object:
    return {
        "day": date,
        "week": date.isocalendar()[:2],
        "month": (date.year, date.month),
        "quarter": (date.year, (date.month - 1) // 3),
        "year": date.year,
    }[cadence]
