"""The jobs: backfills, catching up with the inbox, and one for each command, so that its run can be repeated."""

import datetime as dt
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dagster as dg
import pydantic

from lob_pipeline.defs.executing import recording
from lob_pipeline.defs.resources import PipelineResource
from lob_pipeline.defs.runs import FAILED_PARTITIONS_JOB, UPDATE_OP
from lob_pipeline.pipeline.staleness import folder_basis
from lob_pipeline.pipeline.updating import Request, Update
from lob_pipeline.stages.chain import ASSETS, POOLED_MODEL
from lob_pipeline.stages.market.folds import BRANCHES

BASIS_TAG = ".dagster/lob_basis"  # the files and settings that a catch-up saw; the prefix hides it in the UI


class RequestConfig(dg.Config):
    """The options of `lob ingest`, `lob run` and `lob study`."""

    paths: list[str] = pydantic.Field([], description="Files, folders or archives to import. By default, the inbox.")
    branches: list[str] = pydantic.Field([], description=f"Any of {', '.join(BRANCHES)}.")
    studies: list[str] = pydantic.Field([], description="By the names that `lob study` takes.")
    symbols: list[str] = pydantic.Field([], description="By default, all.")
    first: str | None = pydantic.Field(None, description="Walk forward through every day from this one, as YYYY-MM-DD.")
    last: str | None = None
    retry: bool = False
    replace: bool = False

    def request(self) -> Request:
        first, last = (dt.date.fromisoformat(date) if date else None for date in (self.first, self.last))
        paths = [Path(path) for path in self.paths]
        return Request(paths, self.branches, self.studies, self.symbols, first, last, self.retry, self.replace)


def request_config(request: Request) -> dict[str, Any]:
    config = {name: value for name, value in asdict(request).items() if value and name in RequestConfig.model_fields}
    config |= {name: list(config[name]) for name in config.keys() & {"branches", "studies", "symbols"}}
    config |= {name: str(config[name]) for name in config.keys() & {"first", "last"}}
    return config | {"paths": [str(path.resolve()) for path in request.paths]}


def _fail_on(problems: list[str]) -> None:
    if problems:
        raise dg.Failure("\n".join(problems))


@dg.op(name=UPDATE_OP)
def update_folder(context: dg.OpExecutionContext, config: RequestConfig, pipeline: PipelineResource) -> None:
    update = Update(pipeline.open(), config.request())
    with recording(context, update):
        update.ingest()
        if config.branches or config.studies:
            update.run()
    _fail_on([*update.problems, *update.faults()])


def _command_job(name: str, description: str) -> dg.JobDefinition:
    @dg.job(name=name, description=description, resource_defs={"pipeline": PipelineResource.configure_at_launch()})
    def command() -> None:
        update_folder()

    return command


COMMAND_JOBS = {
    name: _command_job(name, description)
    for name, description in {
        **{f"lob_{command}": f"The runs of `lob {command}`." for command in ("ingest", "run", "study")},
        FAILED_PARTITIONS_JOB: "One failed run for each fault in the store. It makes its partitions red.",
    }.items()
}


@dg.op
def import_files(context: dg.OpExecutionContext, pipeline: PipelineResource) -> None:
    update = Update(pipeline.open(), Request())
    with recording(context, update):
        update.import_files()
    _fail_on(update.problems)


@dg.job(description="Imports the inbox and registers its dates and symbols as partitions. It trains nothing.")
def import_inbox() -> None:
    import_files()


@dg.op
def import_and_materialize(context: dg.OpExecutionContext, pipeline: PipelineResource) -> None:
    """Which partitions are due is known only after the import, which is too slow for a schedule's own tick."""
    opened = pipeline.open()
    quiet_seconds = opened.settings.runtime.quiet_seconds
    update = Update(opened, Request(branches=BRANCHES, first=dt.date.min, quiet_seconds=quiet_seconds))
    with recording(context, update) as recorder:
        update.ingest()
        context.instance.add_run_tags(context.run.run_id, {BASIS_TAG: folder_basis(opened.plans, opened.configuration)})
        recorder.record(update.touched)  # training takes a while, and new or broken days can show already
        update.run()
    context.log.info(
        f"Files imported: {update.report.imported}. Still being written: {len(update.report.waiting)}. "
        f"Results computed: {opened.engine.finished.total()}. Damaged results repaired: {update.repaired}."
    )
    _fail_on(update.problems)


@dg.job(description="Brings every day that is new, changed, damaged or missed through the chain, for every symbol.")
def catch_up() -> None:
    import_and_materialize()


backfill = dg.define_asset_job(
    "backfill",
    [asset.name for asset in ASSETS.values() if asset.group != "studies" and asset is not POOLED_MODEL],
    description="Walks the chosen dates and symbols through both branches. What can have no result stays grey.",
)
