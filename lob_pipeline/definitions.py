"""The code location that Dagster loads."""

import dagster as dg

from lob_pipeline.defs.automation import catch_up, daily, import_inbox, killed_runs, on_arrival
from lob_pipeline.defs.launching import ASSETS
from lob_pipeline.defs.market import lobster_files
from lob_pipeline.defs.resources import pipeline

# Steps run in the run's own process and hand their work to its pool; a process for each would cost seconds.
defs = dg.Definitions(
    assets=[lobster_files, *ASSETS.values()],
    jobs=[catch_up, import_inbox],
    schedules=[daily],
    sensors=[on_arrival, killed_runs],
    resources={"pipeline": pipeline},
    loggers={"console": dg.colored_console_logger.configured({"log_level": "WARNING"})},  # the UI shows the rest
    executor=dg.in_process_executor,
)
