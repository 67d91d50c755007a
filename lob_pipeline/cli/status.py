"""`lob status`. In a large folder it reads notes, and loads the pipeline only for what has changed since."""

import shlex
from collections.abc import Sequence

from lob_pipeline.cli.display import console, print_lines, print_table
from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import near_miss
from lob_pipeline.market.symbols import chosen_symbols
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.status_notes import FEWEST_NOTED_DAYS, IMPORTS, ImportStatus, SymbolStatus, read_note
from lob_pipeline.tracking.tracker import mlflow_is_lost

_BEFORE_ANY_DATA = "1990-01-01"


def _spans(gaps: Sequence[Sequence[str]]) -> str:
    return ", ".join(f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else dates[0] for dates in gaps)


def _row(symbol: str, status: SymbolStatus) -> dict[str, object]:
    days = {"first": status.first, "last": status.last, "days": status.days}
    counts = {"usable": status.usable, "gaps": sum(map(len, status.gaps))}
    done = {kind: f"{status.done[kind]}/{possible}" if possible else "" for kind, possible in status.possible.items()}
    return {"symbol": symbol, **days, **counts, **done, "stale": status.stale, "failures": len(status.failures)}


def print_unused_settings(configuration: Configuration, known: Sequence[str]) -> None:
    unused = [f"{symbol}.{near_miss(symbol, known)}" for symbol in configuration.symbol_values if symbol not in known]
    print_lines("lob.toml has settings for symbols that have no data", unused)


def _look_at_imports(folder: DataFolder) -> ImportStatus:
    from lob_pipeline.cli.opening import open_data
    from lob_pipeline.pipeline.status import import_status

    if not folder.stands_in:
        open_data(folder.root, create=False)
    return import_status(folder)


def _look_at_symbols(folder: DataFolder, preset: str, symbols: Sequence[str], noting: bool) -> dict[str, SymbolStatus]:
    if not symbols:
        return {}
    from lob_pipeline.pipeline.status import Look

    look = Look(folder, preset)
    return {symbol: look.noting(symbol) if noting and folder.is_writable else look.at(symbol) for symbol in symbols}


def print_status(folder: DataFolder, configuration: Configuration, asked: Sequence[str], verify: bool) -> None:
    imports = (None if verify else read_note(folder, IMPORTS, ImportStatus)) or _look_at_imports(folder)
    has_notes = imports.days >= FEWEST_NOTED_DAYS and configuration.preset == configuration.own_preset
    symbols = chosen_symbols(asked, imports.symbols) or imports.symbols
    trusted = symbols if has_notes and not asked and not verify else []
    noted = {symbol: note for symbol in trusted if (note := read_note(folder, symbol, SymbolStatus))}
    fresh = _look_at_symbols(folder, configuration.preset, [each for each in symbols if each not in noted], has_notes)
    statuses = dict(sorted((noted | fresh).items()))
    print_table(f"{folder.root}, preset {configuration.preset}", [_row(*each) for each in statuses.items()])
    for preset in sorted({name for status in statuses.values() for name in status.presets} - {configuration.preset}):
        console.print(f"There are also results of the preset {preset}, which `--preset {preset}` counts.")
    if oldest := min((status.looked_at for status in noted.values()), default=None):
        console.print(f"Files were last checked for damage on {oldest}. `--verify` or `--symbol` checks them now.")
    print_unused_settings(configuration, imports.symbols)
    most = None if asked else 20
    gaps = [f"{symbol}: {_spans(status.gaps)}" for symbol, status in statuses.items() if status.gaps]
    print_lines("Gaps: trading days with no file", gaps, most)
    print_lines("Failures", [*imports.errors, *(line for each in statuses.values() for line in each.failures)], most)
    damage = [*imports.damage, *(f"{line}." for status in statuses.values() for line in status.damage)]
    damage += ["mlflow/ is missing or damaged."] if mlflow_is_lost(folder) else []
    print_lines("Damage", damage, most)
    if guests := sorted({name for status in statuses.values() for name in status.guests}):
        console.print(f"\nUntil the next run of lob.toml's own, the walk-forward views also hold: {', '.join(guests)}.")
    _print_to_do(folder, configuration, [*statuses.values()], len(damage), imports.unimported)


def _print_to_do(
    folder: DataFolder, configuration: Configuration, statuses: Sequence[SymbolStatus], damaged: int, unimported: int
) -> None:
    behind = {
        "Damaged or missing files": damaged,
        "Files in the inbox that are not imported": unimported,
        "Days that are not cleaned": sum(status.uncleaned for status in statuses),
        "Stale results, whose files, settings or code have changed": sum(status.stale for status in statuses),
        "Scores, backtests and recreated books that the walk-forward chain lacks": sum(
            sum(status.possible.values()) - sum(status.done.values()) for status in statuses
        ),
    }
    if lines := [f"{what}: {count:,}" for what, count in behind.items() if count]:
        first = min((status.first for status in statuses if status.first), default=_BEFORE_ANY_DATA)
        command = f"lob run --data {shlex.quote(str(folder.root))} --from {first}"
        usual = configuration.preset == configuration.own_preset
        remedy = f"`{command}` or the daily schedule" if usual else f"`{command} --preset {configuration.preset}`"
        print_lines("To do", [*lines, f"{remedy} does it."])
    else:
        console.print("\nThere is nothing new to compute." if statuses else "There is no data yet.")
