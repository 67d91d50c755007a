"""`lob prune`."""

from rich.filesize import decimal

from lob_pipeline.cli.display import print_table
from lob_pipeline.cli.opening import check_writable
from lob_pipeline.defs.clearing import DAYS_KEPT, old_runs
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.pruning import prune
from lob_pipeline.tracking.clearing import delete_runs, unused_runs
from lob_pipeline.tracking.tracker import Tracker, mlflow_is_lost, tracking_uri


def print_pruned(folder: DataFolder, dry_run: bool) -> None:
    check_writable(folder)
    pruned = prune(folder, dry_run).items()
    rows = [{"what": what, "count": count, "size": decimal(size)} for what, (count, size) in pruned]
    try:
        tracker = Tracker(folder, tracking_uri(folder))
        run_ids = set() if mlflow_is_lost(folder) else unused_runs(tracker, folder)
        if run_ids and not dry_run:
            delete_runs(tracker, run_ids)
        rows.append({"what": "MLflow runs of replaced results", "count": len(run_ids), "size": None})
        with open_instance(folder) as instance:
            old = old_runs(instance)
            for run_id in () if dry_run else old:
                instance.delete_run(run_id)
        rows.append({"what": f"Dagster runs over {DAYS_KEPT} days old", "count": len(old), "size": None})
    finally:
        print_table("Would remove" if dry_run else "Removed", rows)
