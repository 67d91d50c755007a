"""The MLflow mirror of the store's trainings. A run is written only once its training has finished."""

import contextlib
import functools
import logging
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from lob_pipeline.configuration import digest
from lob_pipeline.errors import Unavailable
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.tracking.embedded import is_lost, rename_run, set_aside_if_damaged
from lob_pipeline.tracking.training import Training

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# Licensed data is involved, so nothing is reported home. The retry limit makes a dead server fail quickly.
# With a pool, a process would keep reading a damaged database that has since been replaced.
MLFLOW_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
MLFLOW_UI_VARIABLE = "LOB_MLFLOW_UI"
KEY_TAG = "lob.key"
FOLDER_TAG = "lob.folder"
_ANY_RUN = 3  # ViewType.ALL: deleted ones too


def tracking_uri(folder: DataFolder) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or embedded_uri(folder)


def embedded_uri(folder: DataFolder) -> str:
    return _sqlite_uri(folder.mlflow_database)


def mlflow_is_lost(folder: DataFolder) -> bool:
    """Whether the store holds trainings that the folder's own MLflow database no longer does."""
    if tracking_uri(folder) != embedded_uri(folder) or not is_lost(folder):
        return False
    return any(folder.results.glob("*/*/*/*/*/training.json")) or any(folder.superseded.glob("*/*/training.json"))


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def run_url(uri: str, port: int, run: Mapping[str, str]) -> str:
    server = uri if uri.startswith("http") else os.environ.get(MLFLOW_UI_VARIABLE, f"http://127.0.0.1:{port}")
    return (
        f"{server.rstrip('/')}/#/experiments/{run['experiment_id']}/runs/{run['run_id']}?workflowType=machine_learning"
    )


@functools.cache
def _client(uri: str) -> MlflowClient:
    for name, value in MLFLOW_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow

    for chatty in ("mlflow", "alembic"):  # they log a traceback for each error that they also raise
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    return mlflow.MlflowClient(uri, uri)


def _copy_database(source: Path, target: Path) -> None:
    """In one transaction, which connections that are open to the target see."""
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)


class Tracker:
    def __init__(self, folder: DataFolder, uri: str) -> None:
        self._folder, self._uri = folder, uri
        self.folder_tag = digest(str(folder.root))
        self.is_embedded = uri == embedded_uri(folder)

    @contextlib.contextmanager
    def session(self) -> Iterator[MlflowClient]:
        """A database is used under a lock: two first uses at once would both create its tables."""
        self._folder.mlflow.mkdir(exist_ok=True)
        with contextlib.nullcontext() if self._uri.startswith("http") else self._folder.lock("mlflow"):
            try:
                yield self._open_embedded() if self.is_embedded else _client(self._uri)
            except Exception as error:
                if not type(error).__module__.startswith(("mlflow", "sqlalchemy")):
                    raise
                raise Unavailable(
                    f"MLflow at {self._uri} failed: {str(error)[:600]}\n"
                    "Start the server, or unset MLFLOW_TRACKING_URI to use the data folder's own database."
                ) from error

    def _open_embedded(self) -> MlflowClient:
        """It is created or upgraded aside: MLflow cannot recover from an interruption of either."""
        database = self._folder.mlflow_database
        set_aside_if_damaged(self._folder)
        if database.exists():
            try:
                return _client(self._uri)
            except Exception as error:
                if "out-of-date database schema" not in str(error):
                    raise
        with self._folder.scratch("new-mlflow") as scratch:
            draft = scratch / database.name
            if database.exists():
                _copy_database(database, draft)
                upgrade = [sys.executable, "-m", "mlflow", "db", "upgrade", _sqlite_uri(draft)]
                subprocess.run(upgrade, check=True, capture_output=True)
                _copy_database(draft, database)
            else:
                _client(_sqlite_uri(draft)).search_experiments(max_results=1)
                draft.rename(database)
        return _client(self._uri)

    def check(self) -> None:
        """Fail now, rather than after a training, if MLflow cannot be used. Close any run whose writer died."""
        with self.session() as client:
            experiments = [experiment.experiment_id for experiment in client.search_experiments()]
            unfinished = f"attributes.status = 'RUNNING' AND tags.`{FOLDER_TAG}` = '{self.folder_tag}'"
            for run in client.search_runs(experiments, unfinished):
                client.set_terminated(run.info.run_id, "KILLED")

    def record(self, training: Training, files: Path) -> dict[str, str]:
        """Write the run, or complete the one that an interrupted attempt at the same key left."""
        with self.session() as client:
            with self._folder.lock("mlflow-names"):
                experiment = self._experiment(client, training.experiment)
            earlier = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{training.key}'", max_results=1)
            run = earlier[0] if earlier else self._create_run(client, experiment, training)
            if run.info.status != "FINISHED":
                _fill_run(client, run, training, files)
        return {"run_id": run.info.run_id, "experiment_id": experiment}

    def restore(self, training: Training, files: Path, run_id: str) -> None:
        """Write a lost run into the folder's own database again, under the identifier that the views show."""
        with self.session() as client:
            experiment = self._experiment(client, training.experiment)
            if not client.search_runs([experiment], f"attributes.run_id = '{run_id}'", run_view_type=_ANY_RUN):
                made = self._create_run(client, experiment, training)
                rename_run(self._folder, made.info.run_id, run_id)
            run = client.get_run(run_id)
            if run.info.lifecycle_stage == "active":
                _fill_run(client, run, training, files)

    def _create_run(self, client: MlflowClient, experiment: str, training: Training) -> Run:
        tags = {KEY_TAG: training.key, FOLDER_TAG: self.folder_tag}
        tags |= {name: str(value) for name, value in training.tags.items()}
        return client.create_run(experiment, round((time.time() - training.seconds) * 1000), tags, training.name)

    def artifacts_of(self, run: Run) -> Path:
        """The folder of a run in the data folder's own database."""
        experiment = _client(self._uri).get_experiment(run.info.experiment_id)
        return self._folder.mlflow / "artifacts" / experiment.name / run.info.run_id

    def add_metrics(self, run_id: str, metrics: Mapping[str, float | None]) -> None:
        with self._mirroring() as client:
            client.log_batch(run_id, _metrics([(0, metrics)], round(time.time() * 1000)))

    def register(self, name: str, run_id: str, pyfunc: Path, tags: dict[str, str]) -> None:
        """Make the run's model a version of `name`, once."""
        with self._mirroring() as client:
            client.log_artifacts(run_id, str(pyfunc), pyfunc.name)
            if client.search_model_versions(f"run_id = '{run_id}'"):
                return
            with self._folder.lock("mlflow-names"):
                if not client.search_registered_models(f"name = '{name}'"):
                    client.create_registered_model(name)
            client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/{pyfunc.name}", run_id, tags)

    def name_champion(self, name: str, run_id: str | None) -> None:
        """Put the alias on that run's version, or take it off."""
        with self._mirroring() as client:
            if versions := run_id and client.search_model_versions(f"run_id = '{run_id}'"):
                client.set_registered_model_alias(name, "champion", versions[0].version)
            else:
                client.delete_registered_model_alias(name, "champion")

    @contextlib.contextmanager
    def _mirroring(self) -> Iterator[MlflowClient]:
        """The store owns the results, so a run that was deleted, or lies on another server, is passed over."""
        with self.session() as client:
            from mlflow.exceptions import MlflowException

            try:
                yield client
            except MlflowException as error:
                if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    raise

    def _experiment(self, client: MlflowClient, name: str) -> str:
        if experiment := client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        own_files = None if self._uri.startswith("http") else (self._folder.mlflow / "artifacts" / name).as_uri()
        return client.create_experiment(name, own_files, {"mlflow.experimentKind": "custom_model_development"})


def _fill_run(client: MlflowClient, run: Run, training: Training, files: Path) -> None:
    from mlflow.entities import Param

    parameters = [Param(name, str(value)) for name, value in training.parameters.items() if name not in run.data.params]
    points = [*enumerate(training.curves, 1), (0, training.metrics)]
    client.log_batch(run.info.run_id, _metrics(points, run.info.start_time), parameters)
    if training.artifacts:
        client.log_artifacts(run.info.run_id, str(files / training.artifacts), training.artifacts)
    client.set_terminated(run.info.run_id)


def _metrics(points: Sequence[tuple[int, Mapping[str, float | None]]], time_ms: int) -> list[Any]:
    """MLflow drops a repeat that has the same step and time."""
    from mlflow.entities import Metric

    return [
        Metric(name, value, time_ms, step) for step, at in points for name, value in at.items() if value is not None
    ]
