"""The closing summary of a command."""

import itertools
from collections.abc import Mapping, Sequence

from lob_pipeline.cli.display import console, errors, print_lines, print_table
from lob_pipeline.errors import explain
from lob_pipeline.market.names import EXPECTED_NAME
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline.stages.days import cleaned_days
from lob_pipeline.stages.folds import timeline
from lob_pipeline.stages.pipeline import Days, Pipeline
from lob_pipeline.stages.status import day_errors, step_errors
from lob_pipeline.store.catalog import query_rows
from lob_pipeline.store.imports import ImportReport

_CHOSEN = "(SELECT unnest($symbols) AS symbol, unnest($dates) AS date, unnest($ids) AS settings_id)"
_SPLIT = "CASE WHEN any_value(split_kind) = 'by_day' THEN 'by day' ELSE 'within day' END AS split"
_RECREATION = f"""
SELECT symbol, max(fold_date) AS fold, {_SPLIT}, model,
    avg(l1_z) FILTER (side = 'ask') AS "ask l1_z", avg(l1_z) FILTER (side = 'bid') AS "bid l1_z",
    round(avg(mae_shares))::BIGINT AS mae_shares
FROM walk_forward_scores SEMI JOIN {_CHOSEN} USING (symbol, date, settings_id)
GROUP BY symbol, model ORDER BY symbol, avg(l1_z)
"""
_TRADING = f"""
SELECT symbol, max(fold_date) AS fold, {_SPLIT}, state, fill_model AS fills, count(DISTINCT day) AS days,
    sum(trades) // count(DISTINCT seed) AS trades,
    sum(gross_ticks) / count(DISTINCT seed) AS gross, sum(net_ticks) / count(DISTINCT seed) AS net
FROM (SELECT * REPLACE (greatest(date, fold_date) AS date), date AS day FROM walk_forward_pnl WHERE strategy = 'ppo')
    SEMI JOIN {_CHOSEN} USING (symbol, date, settings_id)
GROUP BY symbol, state, fill_model ORDER BY symbol, state, fill_model DESC
"""


def print_days(pipeline: Pipeline, symbols: Sequence[str]) -> None:
    rows = []
    for symbol in symbols:
        days = {date: day for date, day in cleaned_days(pipeline.plan(symbol)).items() if day["status"] == "ok"}
        counts = {name: sum(day[name] for day in days.values()) for name in ("rows", "ticks", "snapshots")}
        dates = {"first": min(days, default=None), "last": max(days, default=None)}
        rows.append({"symbol": symbol, "usable days": len(days), **dates, **counts})
    print_table("Market data", rows)


def print_branch(pipeline: Pipeline, branch: str, days: Days) -> None:
    if not days:
        return
    symbols, dates = map(list, zip(*days, strict=True))
    ids = [pipeline.plan(symbol).settings_id(branch) for symbol in symbols]
    query = _RECREATION if branch == "recreation" else _TRADING
    rows = query_rows(pipeline.folder, query, {"symbols": symbols, "dates": dates, "ids": ids})
    label = f"(settings_id {', '.join(sorted(set(ids)))})"
    if branch == "recreation":
        print_table(f"Book recreation: error on test data, lower is better {label}", rows)
    else:
        print_table(f"PPO trading: profit on test data, in ticks on one share {label}", rows, digits=1)
        if idle := sorted({row["symbol"] for row in rows if row["fills"] == "realistic" and not row["trades"]}):
            console.print(f"The policy made no trade on: {', '.join(idle)}.")
    if within := sorted({row["symbol"] for row in rows if row["split"] == "within day"}):
        console.print(f"With under five days of data, the split is 60/20/20 within the day: {', '.join(within)}.")


def print_recreated(pipeline: Pipeline, days: Days) -> None:
    outcomes = {f"{symbol} {date}": pipeline.finish("recreated_book", symbol, date) for symbol, date in days}
    if done := sum(bool(outcome.results) for outcome in outcomes.values()):
        console.print(f"\nDays without depth that are now in the view recreated_book: {done}.")
    print_lines("Not recreated", [f"{day}: {outcome.note}" for day, outcome in outcomes.items() if outcome.note])


def print_unusable(pipeline: Pipeline, symbols: Sequence[str], branches: Sequence[str]) -> None:
    lines = []
    for plan in map(pipeline.plan, symbols):
        days, symbol = cleaned_days(plan), plan.symbol
        lines += [f"{symbol} {date}: {day['reason']}" for date, day in days.items() if day["status"] == "empty"]
        for branch in branches:
            unusable = timeline(plan, branch).unusable.items()
            lines += [f"{symbol} {date}, {branch}: {why}" for date, why in unusable if days[date]["status"] == "ok"]
    print_lines("Days passed over", lines)


def print_skipped(pipeline: Pipeline, symbols: Sequence[str], wanted: Mapping[str, Days]) -> None:
    lines = []
    for symbol, branch in itertools.product(symbols, wanted):
        own = [date for other, date in wanted[branch] if other == symbol]
        if own and (note := pipeline.finish([*CHAIN[branch]][-1], symbol, own[-1]).note):
            lines.append(f"{symbol} {own[-1]}, {branch}: {note}")
        elif not own and timeline(pipeline.plan(symbol), branch).days:
            lines.append(f"{symbol}, {branch}: no usable day within the dates given")
    print_lines("Not trained", lines)


def print_problems(pipeline: Pipeline, symbols: Sequence[str], report: ImportReport) -> bool:
    """Returns whether anything failed."""
    print_lines(f"Passed over, because LOBSTER files are named {EXPECTED_NAME}", [*map(str, report.misnamed)])
    print_lines("Still being written, and left for the next run", [*map(str, report.waiting)])
    problems = [*report.errors, *(f"{step}: {explain(error)}" for error, step in pipeline.engine.failed.items())]
    for plan in map(pipeline.plan, symbols):
        problems += [error for date, error in day_errors(plan).items() if (plan.symbol, date) in report.days]
        problems += step_errors(plan, only_set_aside=True)
    print_lines("Failed", problems, out=errors)
    return bool(problems)
