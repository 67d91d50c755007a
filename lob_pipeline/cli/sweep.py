"""`lob sweep`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import typer

from lob_pipeline.cli import summary
from lob_pipeline.cli.display import console, print_table
from lob_pipeline.cli.run import ingested
from lob_pipeline.configuration import Configuration, Flat, makes_a_variant
from lob_pipeline.engine.plan import Plan, Plans
from lob_pipeline.errors import LobError
from lob_pipeline.intervals import FEWEST_BLOCKS
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.pipeline.pipeline import Days, Pipeline
from lob_pipeline.pipeline.sweeps import combinations, is_retrained
from lob_pipeline.pipeline.unread_overrides import check_reads, check_sections
from lob_pipeline.pipeline.updating import Request
from lob_pipeline.stages.market.folds import BRANCHES
from lob_pipeline.stages.trading.backtests import REPLAYED
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.comparing import differences

_TITLES = {
    "recreation": "mean absolute error in size, lower is better",
    "trading": "total net profit in the currency, under realistic fills",
}


def _branches(choices: Mapping[str, Sequence[Any]]) -> list[str]:
    if fixed := [name for name in choices if not makes_a_variant(name)]:
        raise LobError(f"{fixed[0]} changes no result, so it cannot be swept. Give it with --set.")
    sections = {name.partition(".")[0] for name in choices}
    return [branch for branch in BRANCHES if sections & {branch, "market"}]


def _rows(baseline: Plan, changes: Flat, branch: str, days: Days) -> Iterator[dict[str, object]]:
    variant = baseline.variant(changes)
    if variant.settings_id(branch) == baseline.settings_id(branch):
        return
    training = "retrained" if is_retrained(baseline, variant, branch, days) else "replayed"
    dates = [date for symbol, date in days if symbol == baseline.symbol]
    settings_ids = baseline.settings_id(branch), variant.settings_id(branch)
    for each in differences(baseline.folder, baseline.symbol, branch, *settings_ids, dates):
        low, high = each.interval
        yield {
            **{name: str(value) for name, value in changes.items() if name != "trading.replay"},
            "settings_id": variant.settings_id(branch),
            "model" if branch == "recreation" else "strategy": each.member,
            "training": training,
            "days": each.days,
            "baseline": each.baseline,
            "variant": each.variant,
            "difference": each.variant - each.baseline,
            "95% from": low,
            "to": high,
            "verdict": each.verdict,
        }


def run_sweep(
    folder: DataFolder, configuration: Configuration, choices: Mapping[str, Sequence[Any]], request: Request
) -> None:
    """The baseline is `configuration`, and each variant adds one combination of `choices` to it."""
    request = replace(request, branches=_branches(choices))
    if "trading.replay" in choices and any(name.startswith(REPLAYED) for name in configuration.overrides):
        configuration = configuration.overridden({"trading.replay": True})  # so that all play the same policies
    swept = combinations(choices)
    variants = [configuration.overridden(changes) for changes in swept]  # which checks every value
    check_sections(variants[0], request.branches)
    with Pipeline(folder, configuration) as pipeline, ingested(pipeline, request, "run") as update:
        days = {branch: update.days(branch, update.symbols) for branch in request.branches}
        if not any(days.values()):
            raise LobError("There is no usable day to sweep on. `lob status` shows what the folder holds.")
        if not any(name.startswith("market.") for name in choices):  # else the variant's days are not cleaned yet
            check_reads(folder, variants[0], update.last_partitions(), own_fold=False)
        update.run()
    failed = summary.print_problems(update)
    for variant in variants:
        with Pipeline(folder, variant) as pipeline, ingested(pipeline, replace(request, days=days), "run") as update:
            update.run()
        failed |= bool(update.problems) and summary.print_problems(update)

    plans = Plans(folder)
    for branch, own_days in days.items():
        for symbol in dict(own_days):
            baseline = plans.of(symbol, configuration)
            rows = [row for changes in swept for row in _rows(baseline, changes, branch, own_days)]
            label = f"{symbol} (simulated)" if is_simulated(symbol) else symbol
            print_table(f"{label}: {_TITLES[branch]}", rows)
    console.print(
        "\nEach row compares a variant with the baseline on the days that both have. A retrained row's difference also "
        f"holds the luck of another training; to avoid that for fees and latencies, add --replay. "
        f"An interval needs {FEWEST_BLOCKS} days; --from adds earlier ones."
    )
    if failed:
        raise typer.Exit(1)
