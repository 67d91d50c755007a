"""What a command's summary says of the days themselves."""

import datetime as dt
import itertools
from collections.abc import Iterator, Mapping, Sequence

from lob_pipeline.cli.display import print_lines, print_table
from lob_pipeline.cli.stock_defaults import is_mistaken_for_a_stock
from lob_pipeline.engine.tasks import Info
from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.folds import restart_cause
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import cleaned_days, source_columns
from lob_pipeline.stages.market.folds import PARTIAL_BOOK, day_for_folds, timeline

_NOTABLE_LOSS = 0.1  # of the kept hours, to halts and unusable quotes
_NOTABLE_MARGINS = 1 / 3  # of the file's sessions; the default margins take 29% of a half day
_LOST_TO = {
    "outside_hours": "the market.* margins",
    "halt": "halts",
    "one_sided": "an empty side",
    "crossed": "a crossed book",
    "locked": "a locked book",
    "stub": "stub quotes",
}


def _usable(days: Mapping[dt.date, Info]) -> dict[dt.date, Info]:
    return {date: days[date] for date in sorted(days) if days[date]["status"] == "ok"}


def print_days(pipeline: Pipeline, symbols: Sequence[str]) -> None:
    rows, mistaken = [], []
    for symbol in symbols:
        plan = pipeline.plan(symbol)
        days = _usable(cleaned_days(plan))
        counts = {name: sum(day[name] for day in days.values()) for name in ("rows", "ticks", "snapshots")}
        dates = {"first": min(days, default=None), "last": max(days, default=None)}
        venues = sorted({day["source"]["venue"] or "" for day in days.values()} - {""})
        rows.append({"symbol": symbol, "usable days": len(days), **dates, **counts, "venue": ", ".join(venues)})
        if is_mistaken_for_a_stock(plan.settings, venues):
            mistaken.append(symbol)
    if not any(row["venue"] for row in rows):
        rows = [{name: value for name, value in row.items() if name != "venue"} for row in rows]
    print_table("Market data", rows)
    print_lines(
        "From a futures venue, but taken for US stocks until you set market.calendar and market.multiplier", mistaken
    )


def restarts(days: Mapping[dt.date, Info]) -> Iterator[tuple[dt.date, str]]:
    """The dates on which a symbol's history starts afresh, and why."""
    usable = [day_for_folds(date, day["ticks"], day) for date, day in _usable(days).items()]
    for before, day in itertools.pairwise(usable):
        if cause := restart_cause(before, day):
            yield day.date, cause


def losses(days: Mapping[dt.date, Info]) -> Iterator[tuple[dt.date, str]]:
    """The dates that lose much of their time to cleaning, and to what."""
    for date, day in _usable(days).items():
        lost_ns = day["lost_ns"]
        whole = day["kept_ns"] + sum(lost_ns.values())
        margins = lost_ns["outside_hours"]
        kept_hours = whole - margins
        if kept_hours - day["kept_ns"] > _NOTABLE_LOSS * kept_hours or margins > _NOTABLE_MARGINS * whole:
            causes = ", ".join(f"{ns / MINUTE:.3g} to {_LOST_TO[why]}" for why, ns in lost_ns.items() if ns)
            yield date, f"{day['kept_ns'] / MINUTE:.0f} of {whole / MINUTE:.0f} minutes are kept; it loses {causes}"


def reader_drops(days: Mapping[dt.date, Info]) -> Iterator[tuple[dt.date, str]]:
    """The dates of which some rows were not imported, and why."""
    for date, day in days.items():
        if reasons := source_columns(day)["reader_reasons"]:
            yield date, reasons


def print_unusable(pipeline: Pipeline, symbols: Sequence[str], branches: Sequence[str]) -> None:
    """The days that cannot be used, or only in part, or not together with the days before them."""
    plans = [pipeline.plan(symbol) for symbol in symbols]
    lines = []
    for plan in plans:
        symbol = plan.symbol
        days = cleaned_days(plan)
        lines += [f"{symbol} {date}: {day['reason']}" for date, day in days.items() if day["status"] == "empty"]
        partial = [date for date, day in _usable(days).items() if day["source"]["is_partial_book"]]
        lines += [f"{symbol} {date}: {PARTIAL_BOOK}" for date in partial]
        unexplained = _usable(days).keys() - partial
        for branch in branches:
            unusable = timeline(plan, branch).unusable.items()
            lines += [f"{symbol} {date}, {branch}: {why}" for date, why in unusable if date in unexplained]
    print_lines("Days passed over", lines)
    for title, find in (
        ("Rows that were left out on import", reader_drops),
        ("Days that lose much of their time to cleaning", losses),
        ("History restarts, so folds from here on use no earlier day", restarts),
    ):
        notes = [(date, plan.symbol, note) for plan in plans for date, note in find(cleaned_days(plan))]
        # Newest first, because a long list is cut short.
        print_lines(title, [f"{symbol} {date}: {note}" for date, symbol, note in sorted(notes, reverse=True)])
