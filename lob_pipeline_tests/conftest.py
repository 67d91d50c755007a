import gc
import os
from pathlib import Path

import pytest
import threadpoolctl
from filelock import FileLock
from hypothesis import settings
from mlflow.tracking._tracking_service import utils

from lob_pipeline.engine import engine
from lob_pipeline.engine.workers import WORKER_ENVIRONMENT, load_libraries
from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests import shortcuts
from lob_pipeline_tests.helpers import WorkersInProcess, lob, simulated_days, small_folder

os.environ.update(WORKER_ENVIRONMENT)
threadpoolctl.threadpool_limits(1)
engine.LocalWorkers = WorkersInProcess
for variable in ("MLFLOW_TRACKING_URI", "LOB_DATA_DIR", "DAGSTER_HOME"):
    os.environ.pop(variable, None)
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")
shortcuts.keep_dagsters_engines()
shortcuts.read_migrations_once()
shortcuts.leave_out_column_comments()


def pytest_xdist_setupnodes():
    """In a new environment, every process would otherwise compile these libraries to bytecode at the same time."""
    load_libraries(["stable_baselines3", "torch._dynamo"])


@pytest.fixture(scope="session")
def common_path(tmp_path_factory, worker_id):
    """A folder that all the processes of this test run share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def _share_kernels(common_path):
    shortcuts.compile_each_kernel_once(common_path / "kernels")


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
def finished_run(common_path):
    """A folder after `lob run` on six days of one symbol and one day of another, and what it printed. Only read it."""
    root, printed = common_path / "run/my [data] 'here'", common_path / "run.txt"
    with FileLock(common_path / "run.lock"):
        if not printed.exists():
            printed.write_text(lob(small_folder(root, simulated_days(6) + simulated_days(name="B")), "run"))
    return DataFolder.open(root), printed.read_text()


def pytest_collection_modifyitems(items):
    """The slowest files come early, so that all processes finish together.

    Those that start processes of their own come after some that compile the kernels for them.
    """
    first = "studies record real_days signal daemon faults repair journeys formats report one_number managing recreate"
    first += " run sequences tutorials keys whole_days tables trades_quotes ppo summaries sql simulator status"
    places = {f"test_{name}": place for place, name in enumerate(first.split())}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
    gc.freeze()  # all libraries are loaded by now, and no collection need walk them again
