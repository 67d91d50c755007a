import gc
import os
from pathlib import Path

import pytest
import threadpoolctl
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from hypothesis import settings
from mlflow.tracking._tracking_service import utils

from lob_pipeline.engine import engine
from lob_pipeline.engine.workers import WORKER_ENVIRONMENT, load_libraries
from lob_pipeline_tests.helpers import WorkersInProcess, lob, simulated_days, small_folder

os.environ.update(WORKER_ENVIRONMENT)
threadpoolctl.threadpool_limits(1)
engine.LocalWorkers = WorkersInProcess
for variable in ("MLFLOW_TRACKING_URI", "LOB_DATA_DIR", "DAGSTER_HOME"):
    os.environ.pop(variable, None)
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


def _keep_engines(storage):
    """Dagster makes a new engine for each connection, and so compiles each query again. An engine holds none open."""
    create_engine, engines = storage.create_engine, {}

    def kept_engine(url, **options):
        if url not in engines:
            engines[url] = create_engine(url, **options)
        return engines[url]

    storage.create_engine = kept_engine


_keep_engines(sqlite_event_log)
_keep_engines(sqlite_run_storage)


def pytest_xdist_setupnodes():
    """In a new environment, every process would otherwise compile these libraries to bytecode at the same time."""
    load_libraries(["stable_baselines3", "torch._dynamo", "sklearn.svm", "matplotlib.figure", "numba.np.arrayobj"])


@pytest.fixture(autouse=True)
def _forget_where_artifacts_lie():
    """MLflow remembers this by run, and the copies of a data folder share their runs."""
    utils._artifact_repos_cache.clear()


@pytest.fixture(scope="session")
def market_data():
    if not os.environ.get("LOB_TEST_DATA"):
        pytest.skip("LOB_TEST_DATA does not name a folder of real LOBSTER days")
    return Path(os.environ["LOB_TEST_DATA"])


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A folder after `lob run` on six days of one symbol and one day of another, and what it printed. Only read it."""
    days = simulated_days(6) + simulated_days(name="B")
    folder = small_folder(tmp_path_factory.mktemp("run") / "my [data] 'here'", days)
    return folder, lob(folder, "run")


def pytest_collection_modifyitems(items):
    """The slowest files come early, so that all processes finish together.

    The studies compile most kernels, so the files that would compile the same ones at the same time wait a little.
    """
    first = ["test_studies", "test_whole_days", "test_real_days", "test_books", "test_record", "test_repair"]
    first += ["test_daemon", "test_faults", "test_journeys", "test_recreate", "test_formats", "test_managing"]
    items.sort(key=lambda item: first.index(item.path.stem) if item.path.stem in first else len(first))
    gc.freeze()  # all libraries are loaded by now, and no collection need walk them again
