"""What a command's summary says of the days themselves."""

from collections.abc import Sequence

from lob_pipeline.cli.display import print_lines, print_table
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline


def print_days(pipeline: Pipeline, symbols: Sequence[str]) -> None:
    rows = []
    for symbol in symbols:
        days = {date: day for date, day in cleaned_days(pipeline.plan(symbol)).items() if day["status"] == "ok"}
        counts = {name: sum(day[name] for day in days.values()) for name in ("rows", "ticks", "snapshots")}
        dates = {"first": min(days, default=None), "last": max(days, default=None)}
        rows.append({"symbol": symbol, "usable days": len(days), **dates, **counts})
    print_table("Market data", rows)


def print_unusable(pipeline: Pipeline, symbols: Sequence[str], branches: Sequence[str]) -> None:
    lines = []
    for plan in map(pipeline.plan, symbols):
        days, symbol = cleaned_days(plan), plan.symbol
        lines += [f"{symbol} {date}: {day['reason']}" for date, day in days.items() if day["status"] == "empty"]
        for branch in branches:
            unusable = timeline(plan, branch).unusable.items()
            lines += [f"{symbol} {date}, {branch}: {why}" for date, why in unusable if days[date]["status"] == "ok"]
    print_lines("Days passed over", lines)
