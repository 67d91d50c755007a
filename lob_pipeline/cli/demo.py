"""`lob demo`: the whole chain on a simulated market."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from lob_pipeline.cli.display import console
from lob_pipeline.cli.opening import open_data
from lob_pipeline.cli.run import run_chain
from lob_pipeline.configuration import Configuration
from lob_pipeline.market.symbols import SIMULATED, is_simulated
from lob_pipeline.pipeline.updating import Request
from lob_pipeline.stages.market.folds import BRANCHES
from lob_pipeline.store.folder import DATA_DIR_VARIABLE, DataFolder, write_atomically
from lob_pipeline.store.imports.importing import Imports

_DAYS = 6
_ROWS = 200_000


def open_demo_folder(data: Path | None) -> DataFolder:
    """Simulated data never joins real data: a folder that holds any gets a `demo` folder inside it."""
    named = data or os.environ.get(DATA_DIR_VARIABLE)
    folder = open_data(named or "data/demo")
    files = [*Imports(folder).symbols(), *(path.name for path in folder.raw.iterdir() if path.name != "README.md")]
    if not all(map(is_simulated, files)):
        folder = open_data(folder.root / "demo")
    if not folder.settings_file.exists():
        write_atomically(folder.settings_file, 'preset = "quick"\n')
    return folder


def run_demo(folder: DataFolder, configuration: Configuration) -> None:
    if len(list(folder.raw.glob(f"{SIMULATED}*.csv"))) < 4 * _DAYS:
        from lob_pipeline.market.simulator import simulate

        with console.status("Simulating two stocks"):
            for name, signal in (("SIGNAL", True), ("NOISE", False)):
                for day in simulate(name, _DAYS, rows=_ROWS, signal=signal):
                    day.write(folder.raw)
    run_chain(folder, configuration, Request(branches=BRANCHES))
    data = f"--data {shlex.quote(os.path.relpath(folder.root))}"
    console.print("\nAll of this data is simulated.", style="bold")
    console.print("SIMULATED-SIGNAL has a price signal planted in its deeper volumes; SIMULATED-NOISE has none. Next:")
    lob = "lob" if shutil.which("lob") else shlex.quote(sys.argv[0])  # as after `make demo`
    for command, purpose in {
        f"report {data}": "one page of these results",
        f"ui {data}": "Dagster and MLflow",
        f'sql {data} "SELECT symbol, side, entry_price, exit_price, net_ticks FROM trades LIMIT 5"': "",
        f"study {data}": "the papers' experiments, for a fuller report",
        "run PATH/TO/YOUR/LOBSTER/FILES": "",
    }.items():
        console.print(f"  {lob} {command}" + (f"   # {purpose}" if purpose else ""))
