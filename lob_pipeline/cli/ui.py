"""`lob ui`: Dagster and MLflow, on the state that the other commands write."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from lob_pipeline.cli.display import console, errors, print_lines
from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.executing import record_import
from lob_pipeline.defs.instance import dagster_home, kept_open, open_instance
from lob_pipeline.defs.orphans import fail_orphans
from lob_pipeline.defs.record import Recorder
from lob_pipeline.defs.runs import LOCATION
from lob_pipeline.errors import LobError
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.repair import restore_mlflow
from lob_pipeline.store.code import code_source
from lob_pipeline.store.folder import DATA_DIR_VARIABLE, DataFolder
from lob_pipeline.tracking.tracker import MLFLOW_ENVIRONMENT, MLFLOW_UI_VARIABLE, Tracker, tracking_uri
from lob_pipeline.user_code import MissingCode, is_user_name

_HOST = "127.0.0.1"
_SECONDS_TO_RECORD = 20  # before the UI opens; a sensor does the rest


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def search_path() -> str:
    """Where this process looks for a user's module, in that order, for servers that have another working folder."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in (*sys.path, "."))


def missing_code(folder: DataFolder, configuration: Configuration) -> list[str]:
    """Why a model or strategy of lob.toml cannot be found. Otherwise only a failed run would say so, a day later."""
    every = map(configuration.settings, ["", *configuration.symbol_values])
    names = {name for settings in every for name in (*settings.recreation.models, *settings.trading.strategies)}
    reasons = set()
    for name in filter(is_user_name, names):
        try:
            code_source(folder, name)
        except MissingCode as error:
            reasons.add(str(error))
    return sorted(reasons)


@contextlib.contextmanager
def _server(
    folder: DataFolder, name: str, arguments: list[str], port: int, environment: dict[str, str]
) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", name, *arguments, "--host", _HOST, "--port", str(port)]
    with (folder.root / f"{name}-ui.log").open("a") as log:
        process = subprocess.Popen(
            command,
            cwd=folder.dagster,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # whatever it started and left


def serve(folder: DataFolder, configuration: Configuration) -> None:
    if others := configuration.overrides.keys() - {"runtime.dagster_port", "runtime.mlflow_port"}:
        raise LobError(
            f"Only the ports can be set here. Put {min(others)} in {folder.settings_file}, or the launchpad."
        )
    runtime = configuration.settings().runtime
    try:
        dg.ScheduleDefinition(name="daily", job_name="catch_up", cron_schedule=runtime.schedule)
    except dg.DagsterInvalidDefinitionError:
        raise LobError(
            f"{folder.settings_file}: runtime.schedule cannot be {runtime.schedule!r}. "
            "Write it as cron, such as '30 6 * * *' for 6:30 each day."
        ) from None
    uri, ports = tracking_uri(folder), {"dagster": runtime.dagster_port}
    if not uri.startswith("http"):
        ports["mlflow"] = runtime.mlflow_port
    for name, port in ports.items():
        if is_listening(port):
            raise LobError(
                f"Port {port} is in use. Is `lob ui` running already? "
                f"If not, set runtime.{name}_port to another in {folder.settings_file}."
            )
    print_lines("Work that needs this code will fail", missing_code(folder, configuration), out=errors)
    here = configuration.local
    with console.status("Importing the inbox"), open_instance(folder) as instance, Pipeline(folder, here) as pipeline:
        record_import(instance, pipeline.import_files([folder.raw]))
        restore_mlflow(pipeline)
        Tracker(folder, uri).check()
        fail_orphans(instance, folder)
        Recorder(instance, folder).record_due(_SECONDS_TO_RECORD, _SECONDS_TO_RECORD)

    mlflow_url = f"http://{_HOST}:{runtime.mlflow_port}" if "mlflow" in ports else uri
    environment = MLFLOW_ENVIRONMENT | {
        "DAGSTER_HOME": dagster_home(folder.dagster),
        DATA_DIR_VARIABLE: str(folder.root),
        MLFLOW_UI_VARIABLE: mlflow_url,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONPATH": search_path(),
    }
    arguments = {
        "dagster": ["dev", "--module-name", LOCATION, "--log-level", "warning"],
        "mlflow": ["server", "--backend-store-uri", uri, "--workers", "1", "--no-serve-artifacts"],
    }
    for stopping in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stopping, signal.default_int_handler)
    with kept_open(folder), contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        servers = {
            name: stack.enter_context(_server(folder, name, arguments[name], port, environment))
            for name, port in ports.items()
        }
        announced = False
        while not (stopped := [name for name, server in servers.items() if server.poll() is not None]):
            if not announced and all(map(is_listening, ports.values())):
                console.print(f"Dagster  http://{_HOST}:{runtime.dagster_port}")
                # MLflow keeps that choice in the browser; no server option or link sets it for good.
                console.print(f'MLflow   {mlflow_url}   (choose "Model training" at its top left to see the runs)')
                console.print("Ctrl-C stops both.")
                announced = True
            time.sleep(0.3)
        raise LobError(f"The {stopped[0]} server stopped. Its log is {folder.root / f'{stopped[0]}-ui.log'}.")
