"""The closing summary of a command."""

import itertools
import statistics
from collections.abc import Mapping, Sequence

from lob_pipeline.cli.display import console, errors, print_lines, print_table
from lob_pipeline.cli.status import print_unused_settings
from lob_pipeline.cli.stock_defaults import has_a_stocks_fee
from lob_pipeline.engine.plan import Plan
from lob_pipeline.formats.sources import KNOWN_FILES
from lob_pipeline.pipeline.checks import LEAST_ONE_TICK_SPREAD
from lob_pipeline.pipeline.pipeline import Days, Pipeline
from lob_pipeline.pipeline.updating import Update
from lob_pipeline.recreation.models import FLOORS
from lob_pipeline.stages.chain import CHAIN, RECREATED_BOOK
from lob_pipeline.stages.market.days import cleaned_days
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.walk_forward import members
from lob_pipeline.store.variants import variant_label
from lob_pipeline.store.views.querying import query_rows

_LEAST_WHOLE_ERROR = 10  # smaller errors, as of fractional sizes, keep their decimals
_FOLD_ROWS = {
    "recreation": "(FROM recreation_scores WHERE split = 'test')",
    "trading": "(FROM daily_pnl WHERE date <= fold_date)",
}
_WALKED_ROWS = {"recreation": "walk_forward_scores", "trading": "walk_forward_pnl"}
_FOLDS = """concat_ws(' to ', nullif(min(fold_date), max(fold_date)), max(fold_date)) AS fold,
    replace(max(split_kind), '_', ' ') AS split"""
_RECREATION = f"""
SELECT symbol, {_FOLDS}, model, count(DISTINCT date) AS days,
    avg(l1_z) FILTER (side = 'ask') AS "ask l1_z", avg(l1_z) FILTER (side = 'bid') AS "bid l1_z",
    avg(mae_shares) AS mae_shares
FROM {{rows}} SEMI JOIN {{chosen}} USING (symbol, settings_id, model, seed)
GROUP BY symbol, model ORDER BY symbol, avg(l1_z)
"""
_TRADING = f"""
SELECT symbol, {_FOLDS}, concat_ws(' ', strategy, state) AS strategy,
    concat_ws(', ', fill_model, max(queue_model) || ' queue') AS fills, count(DISTINCT date) AS days,
    sum(trades) // count(DISTINCT seed) AS trades,
    sum(net_cash) / count(DISTINCT seed) AS net_cash, any_value(currency) AS currency
FROM {{rows}} AS own SEMI JOIN {{chosen}} AS chosen
    ON (own.symbol, own.settings_id, own.strategy, own.state, own.seed)
    IS NOT DISTINCT FROM (chosen.symbol, chosen.settings_id, chosen.strategy, chosen.state, chosen.seed)
GROUP BY symbol, own.strategy, state, fill_model ORDER BY symbol, state, own.strategy, fill_model DESC
"""


def _is_wide(plan: Plan) -> bool:
    shares = [day["one_tick_spread"] for day in cleaned_days(plan).values() if day["one_tick_spread"] is not None]
    return bool(shares) and statistics.median(shares) < LEAST_ONE_TICK_SPREAD


def print_branch(pipeline: Pipeline, branch: str, days: Days) -> None:
    if not days:
        return
    plans = list(map(pipeline.plan, dict(days)))
    # Guests and studies have rows on some days only, so these must not be added in.
    query = _RECREATION if branch == "recreation" else _TRADING
    chosen = [
        {"symbol": plan.symbol, "settings_id": plan.settings_id(branch), **each}
        for plan in plans
        for each in members(plan, branch)
    ]
    view, date = (_FOLD_ROWS[branch], "fold_date") if pipeline.own_fold else (_WALKED_ROWS[branch], "date")
    source = (
        f"(FROM {view} SEMI JOIN (SELECT unnest($symbols) AS symbol, unnest($dates) AS {date}) USING (symbol, {date}))"
    )
    symbols, dates = map(list, zip(*days, strict=True))
    query = query.format(rows=source, chosen="(SELECT unnest($chosen, recursive := true))")
    rows = query_rows(pipeline.folder, query, {"symbols": symbols, "dates": dates, "chosen": chosen})
    label = "; ".join(variant_label(pipeline.folder, each) for each in sorted({each["settings_id"] for each in chosen}))
    if branch == "recreation":
        if all(row["mae_shares"] >= _LEAST_WHOLE_ERROR for row in rows):
            rows = [row | {"mae_shares": round(row["mae_shares"])} for row in rows]
        print_table(f"Book recreation: error on test data, lower is better. Settings: {label}", rows)
        if rows:
            console.print(
                "l1_z is the mean error at levels 2 to 5, in standard deviations of their size. "
                f"A model has learned something if it beats the floors: {', '.join(FLOORS)}."
            )
        if wide := [plan.symbol for plan in plans if _is_wide(plan)]:
            console.print(f"Recreation assumes a one-tick spread, which these often lack: {', '.join(wide)}.")
    else:
        print_table(f"Trading: profit on test data, with PPO on a size of 1. Settings: {label}", rows)
        if rows:
            console.print("Judge by realistic fills, which wait and pay fees; not trading nets 0.")
        traded = {row["symbol"] for row in rows}
        if unset := [plan.symbol for plan in plans if plan.symbol in traded and has_a_stocks_fee(plan.settings)]:
            console.print(f"These pay a US stock's fee until you set trading.rules.fee: {', '.join(unset)}.")
        policies = [row for row in rows if row["strategy"].startswith("ppo ") and row["fills"] == "realistic"]
        if idle := sorted({row["symbol"] for row in policies if not row["trades"]}):
            console.print(f"The policy made no trade on: {', '.join(idle)}.")
    if within := sorted({row["symbol"] for row in rows if row["split"] == "within day"}):
        console.print(f"With under five days of data, the split is 60/20/20 within the day: {', '.join(within)}.")
        if branch == "trading":
            console.print("A profit or loss on so short a test part is mostly luck.")


def print_recreated(pipeline: Pipeline, days: Days) -> None:
    outcomes = {f"{symbol} {date}": pipeline.finish(RECREATED_BOOK, symbol, date) for symbol, date in days}
    if done := sum(bool(outcome.results) for outcome in outcomes.values()):
        console.print(f"\nDays without depth that are now in the view recreated_book: {done}.")
    print_lines("Not recreated", [f"{day}: {outcome.note}" for day, outcome in outcomes.items() if outcome.note])


def print_skipped(pipeline: Pipeline, symbols: Sequence[str], wanted: Mapping[str, Days]) -> None:
    lines = []
    for symbol, branch in itertools.product(symbols, wanted):
        own = [date for other, date in wanted[branch] if other == symbol]
        if own and (note := pipeline.finish(CHAIN[branch][-1], symbol, own[-1]).note):
            lines.append(f"{symbol} {own[-1]}, {branch}: {note}")
        elif not own and timeline(pipeline.plan(symbol), branch).days:
            lines.append(f"{symbol}, {branch}: no usable day within the dates given")
    print_lines("Not trained", lines)


def print_work(update: Update) -> None:
    if update.restored_mlflow:
        console.print("MLflow's database was lost, and has been written again from the results.")
    if update.repaired:
        console.print(f"Damaged results that were made again: {update.repaired}.")
    if not update.pipeline.engine.queued:
        console.print("There was nothing new to compute.")


def print_problems(update: Update) -> bool:
    """Returns whether anything failed."""
    report = update.report
    print_lines("On importing", report.notes)
    print_lines("Not imported again", report.outdated)
    print_lines(f"Passed over, because only these are read: {KNOWN_FILES}", [*map(str, report.misnamed)])
    print_lines("Still being written, and left for the next run", [*map(str, report.waiting)])
    print_unused_settings(update.pipeline.configuration, update.pipeline.plans.symbols())
    problems = [*update.problems, *update.faults()]
    print_lines("Failed", problems, out=errors)
    return bool(problems)
