"""Writes a small folder of simulated days in today's format: `python -m lob_pipeline_tests.formats.write`.

Run it once for each new format. The archive of a released format is never written again.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

from lob_pipeline.store.folder import FORMAT_VERSION
from lob_pipeline.store.views.selecting import view_columns
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline_tests.helpers import SMALL, level_one, lob, select, simulated_days, small_folder


def totals(folder):
    """For each view with rows: the count of each column's distinct values, and each number column's sum."""
    found = {}
    for view in TABLES.values():
        columns = view_columns(view)
        wanted = ["count(*)", *(f'count(DISTINCT "{column.name}")' for column in columns)]
        wanted += [
            f'sum("{column.name}")::DOUBLE' for column in columns if column.type in ("BIGINT", "DOUBLE", "FLOAT")
        ]
        (row,) = select(folder, f"SELECT {', '.join(wanted)} FROM {view.name}")
        found |= {f"{view.name}: {name}": value for name, value in zip(wanted, row, strict=True) if row[0]}
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # MLflow notes the working folder
        days, settings = (
            simulated_days(6, rows=3000),
            SMALL.replace('"ridge"', '"ladder"').replace("window = 10", "window = 4"),
        )
        folder = small_folder(scratch, [*days[:5], level_one(days[5])], settings)
        lob(folder, "run")
        lob(folder, "run", "--only", "trading", "--set", "trading.rules.fee=0")
        lob(folder, "study", "volume_statistics")
        (folder.root / "totals.json").write_text(json.dumps(totals(folder)))
        for unneeded in (folder.raw, folder.work):
            shutil.rmtree(unneeded)
        shutil.make_archive(str(Path(__file__).with_name(f"simulated-format-{FORMAT_VERSION}")), "xztar", scratch)
