"""`lob status` and `lob prune`."""

import datetime as dt
import shlex
from collections.abc import Sequence

from rich.filesize import decimal

from lob_pipeline.cli.display import console, print_lines, print_table
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.formats.sources import find_sources
from lob_pipeline.pipeline.repair import mlflow_is_lost
from lob_pipeline.pipeline.status import SymbolStatus, symbol_status
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports, chosen_symbols
from lob_pipeline.store.pruning import prune

_BEFORE_ANY_DATA = dt.date(1990, 1, 1)


def _spans(gaps: Sequence[Sequence[dt.date]]) -> str:
    return ", ".join(f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else str(dates[0]) for dates in gaps)


def _row(symbol: str, status: SymbolStatus) -> dict[str, object]:
    days = {"first": min(status.dates, default=None), "last": max(status.dates, default=None)}
    counts = {"days": len(status.dates), "usable": status.usable, "gaps": sum(map(len, status.gaps))}
    done = {name: f"{each.done}/{each.possible}" if each.possible else "" for name, each in status.coverage.items()}
    return {"symbol": symbol, **days, **counts, **done, "stale": status.stale, "failures": len(status.failures)}


def print_unused_settings(configuration: Configuration, known: Sequence[str]) -> None:
    unused = [f"{symbol}.{near_miss(symbol, known)}" for symbol in configuration.symbol_values if symbol not in known]
    print_lines("lob.toml has settings for symbols that have no data", unused)


def print_status(folder: DataFolder, configuration: Configuration, asked: Sequence[str]) -> None:
    plans, imports, statuses = Plans(folder), Imports(folder), {}
    for symbol in chosen_symbols(asked, plans.symbols()) or plans.symbols():
        statuses[symbol] = symbol_status(plans.of(symbol, configuration))
        plans.release()
    print_table(f"{folder.root}, preset {configuration.preset}", [_row(*each) for each in statuses.items()])
    for preset in sorted({name for status in statuses.values() for name in status.presets} - {configuration.preset}):
        console.print(f"There are also results of the preset {preset}, which `--preset {preset}` counts.")
    print_unused_settings(configuration, plans.symbols())
    most = None if asked else 20
    gaps = [f"{symbol}: {_spans(status.gaps)}" for symbol, status in statuses.items() if status.gaps]
    print_lines("Gaps: trading days with no file", gaps, most)
    failures = [line for status in statuses.values() for line in status.failures]
    print_lines("Failures", [*imports.source_errors().values(), *failures], most)
    damage = [*imports.damage(), *(f"{line}." for status in statuses.values() for line in status.damage)]
    damage += ["mlflow/ is missing or damaged."] if mlflow_is_lost(folder) else []
    print_lines("Damage", damage, most)
    if trials := sorted({name for status in statuses.values() for name in status.trials}):
        console.print(f"\nUntil the next run of lob.toml's own, the walk-forward views also hold: {', '.join(trials)}.")

    every = statuses.values()
    inbox = find_sources([folder.raw])[0] if folder.raw.exists() else []
    behind = {
        "Damaged or missing files": len(damage),
        "Files in the inbox that are not imported": len(imports.changed(inbox)[0]),
        "Days that are not cleaned": sum(status.uncleaned for status in every),
        "Stale results, whose files or settings have changed": sum(status.stale for status in every),
        "Scores, backtests and recreated books that the walk-forward chain lacks": sum(
            each.possible - each.done for status in every for each in status.coverage.values()
        ),
    }
    if lines := [f"{what}: {count:,}" for what, count in behind.items() if count]:
        first = min((status.dates[0] for status in every if status.dates), default=_BEFORE_ANY_DATA)
        command = f"lob run --data {shlex.quote(str(folder.root))} --from {first}"
        usual = configuration.preset == configuration.own_preset
        remedy = f"`{command}` or the daily schedule" if usual else f"`{command} --preset {configuration.preset}`"
        print_lines("To do", [*lines, f"{remedy} does it."])
    else:
        console.print("\nThere is nothing new to compute." if statuses else "There is no data yet.")


def print_pruned(folder: DataFolder, dry_run: bool) -> None:
    if not folder.is_writable:
        raise LobError(f"{folder.root} is read-only, so nothing can be pruned.")
    rows = [
        {"what": what, "count": count, "size": decimal(size)} for what, (count, size) in prune(folder, dry_run).items()
    ]
    print_table("Would remove" if dry_run else "Removed", rows)
