"""What every run that Dagster executes does around its work."""

import contextlib
from collections.abc import Collection, Iterator

import dagster as dg

from lob_pipeline.defs.event_log import Author
from lob_pipeline.defs.orphans import holder_tags, released_tags
from lob_pipeline.defs.partition_events import INBOX
from lob_pipeline.defs.partitions import parse_key
from lob_pipeline.defs.record import Partition, Recorder
from lob_pipeline.defs.runs import scope_tags
from lob_pipeline.errors import LobError, explain
from lob_pipeline.pipeline.updating import Update
from lob_pipeline.store.imports.importing import ImportReport


def record_import(instance: dg.DagsterInstance, report: ImportReport) -> None:
    if report.imported:
        counts = {"imported": report.imported, "unchanged": report.unchanged, "symbol_days": len(report.days)}
        metadata: dict[str, int | str] = {**counts, "errors": "\n".join([*report.errors, *report.refused]) or "none"}
        instance.report_runless_asset_event(dg.AssetMaterialization(INBOX, metadata=metadata))


def recorded_scope(recorder: Recorder, update: Update) -> dict[str, str]:
    """Tags for the symbols and dates that a run changed."""
    days = {*map(parse_key, recorder.written), *update.computed}
    return scope_tags({symbol for symbol, _ in days}, {date for _, date in days})


@contextlib.contextmanager
def recording(
    context: dg.OpExecutionContext, update: Update, selected: Collection[Partition] = ()
) -> Iterator[Recorder]:
    """However the work ends, Dagster's record then agrees with the store."""
    instance = context.instance
    folder = update.pipeline.folder
    author = Author(context.run.run_id, context.job_name, context.op_handle.name)
    instance.add_run_tags(author.run_id, holder_tags(folder, author.run_id))
    recorder = Recorder(instance, folder, author, selected=selected)
    try:
        with update.pipeline:
            yield recorder
        update.note_status()
    except LobError as error:
        raise dg.Failure(explain(error)) from None
    finally:
        record_import(instance, update.report)
        recorder.record([*update.touched, *(parse_key(key)[0] for _, key in selected)])
        instance.add_run_tags(author.run_id, recorded_scope(recorder, update) | released_tags())
