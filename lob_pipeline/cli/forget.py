"""`lob forget`."""

import collections
import sys

import typer

from lob_pipeline.cli.display import console, print_lines, print_table
from lob_pipeline.cli.opening import check_writable
from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.clearing import runs_of_symbols
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.defs.record import Recorder
from lob_pipeline.errors import LobError
from lob_pipeline.pipeline.forgetting import Loss, Selection, find_loss, forget
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.variants import variant_label


def _print_loss(folder: DataFolder, loss: Loss) -> None:
    rows = []
    for symbol in sorted({*loss.days, *loss.slots}):
        dates = loss.days.get(symbol, [])
        span = " to ".join(map(str, sorted({dates[0], dates[-1]}))) if dates else None
        stages = collections.Counter(slot.stage for slot in loss.slots.get(symbol, ()))
        rows.append(
            {
                "symbol": symbol,
                "imported days": len(dates),
                "dates": span,
                "results": stages.total(),
                "of which models": stages["models"] + stages["pooled_packages"],
                "policies": stages["policies"],
            }
        )
    print_table("This will be removed for good", rows)
    print_lines("Of the variants", [variant_label(folder, settings_id) for settings_id in loss.settings_ids])
    console.print(
        f"\nSo will {len(loss.run_ids):,} MLflow runs with their registered models, and what Dagster shows of it."
    )
    if loss.days and not loss.sources:
        console.print("The files of these days are gone, so the imports are the only copy in this folder.")
    print_lines("These files stay. To bring the days back, name them in `lob ingest`", loss.sources)


def forget_selection(folder: DataFolder, configuration: Configuration, selection: Selection, confirmed: bool) -> None:
    check_writable(folder)
    if not selection.symbols and not selection.variant:
        raise LobError("Say what to forget, with --symbol or --variant.")
    loss = find_loss(folder, configuration, selection)
    if not loss.slots and not any(loss.days.values()):
        raise LobError("There is nothing of that in this folder. `lob status` shows the dates that there are.")
    _print_loss(folder, loss)
    if not confirmed and not (sys.stdin.isatty() and typer.confirm("\nRemove it?")):
        console.print("\nNothing was removed. Add --yes to remove it.")
        return
    forget(folder, configuration, loss)
    with open_instance(folder) as instance:
        for run_id in runs_of_symbols(instance, loss.whole_symbols):
            instance.delete_run(run_id)
        Recorder(instance, folder).record({*loss.days, *loss.slots})
    remade = (
        " `lob run` makes the later days' results again without these." if loss.days.keys() - loss.whole_symbols else ""
    )
    console.print(f"\nRemoved.{remade}")
