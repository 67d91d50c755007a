"""The code location that Dagster loads."""

import dagster as dg

from lob_pipeline.defs.assets import lobster_files, pooled_model, symbol_days
from lob_pipeline.defs.automation import daily, follow_store, on_arrival
from lob_pipeline.defs.jobs import COMMAND_JOBS, backfill, catch_up, import_inbox
from lob_pipeline.defs.resources import PipelineResource

defs = dg.Definitions(
    assets=[lobster_files, symbol_days, pooled_model],
    jobs=[backfill, catch_up, import_inbox, *COMMAND_JOBS.values()],
    schedules=[daily],
    sensors=[on_arrival, follow_store],
    resources={"pipeline": PipelineResource.configure_at_launch()},
    loggers={"console": dg.colored_console_logger.configured({"log_level": "WARNING"})},  # the UI shows the rest
    executor=dg.in_process_executor,  # the engine has workers of its own
)
