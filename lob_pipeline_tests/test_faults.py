"""Kills, crashes, a full disk, two commands at once, a moved folder and a cluster: each ends in the same tables."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import duckdb
import mlflow
import psutil
import pytest

from lob_pipeline.configuration import digest
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.tracking.tracker import Tracker, embedded_uri
from lob_pipeline_tests.dagster_oracle import assert_shows_the_store
from lob_pipeline_tests.helpers import (
    DRILLS,
    QUIET,
    SMALL,
    differing_views,
    free_port,
    lob,
    lob_command,
    lob_process,
    mlflow_runs,
    running,
    select,
    simulated_days,
    small_folder,
    tables,
    wait_for,
)

FOLDERS = 17 if DRILLS else 1
KILLS = 3  # of each folder's run
LONG = pytest.mark.skipif(not DRILLS, reason="see `make drills`")
EVERY_WORKER = ("--set", "runtime.workers=0")
RUN = ("run", "--from", "2024-03-01")
SETTINGS = SMALL.replace('"ridge", ', "") + "[runtime]\ncheckpoint_seconds = 0\n"


def new_folder(root):
    """Each worker spends seconds loading libraries, so only the drills use two, and start without databases."""
    settings = f"{SETTINGS}workers = {2 if DRILLS else 1}\n"
    return small_folder(root, simulated_days(8, rows=8000), settings, databases=not DRILLS)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder, started = new_folder(tmp_path_factory.mktemp("undisturbed")), time.monotonic()
    lob_process(folder, *RUN)
    return folder, time.monotonic() - started, tables(folder)


def assert_as_undisturbed(folder, undisturbed):
    assert differing_views(tables(folder), undisturbed[2]) == set()
    assert mlflow_runs(folder) == mlflow_runs(undisturbed[0])
    with open_instance(folder) as instance:
        assert all(run.is_finished for run in instance.get_runs())
        assert_shows_the_store(instance, folder)


@pytest.mark.parametrize("seed", range(FOLDERS))
def test_kills_at_random_moments_show_nothing_partial_and_lose_nothing(seed, undisturbed, tmp_path):
    folder, luck, kills = new_folder(tmp_path), random.Random(seed), 0
    latest = undisturbed[1]
    while kills < KILLS:
        with running(lob_command(folder, *RUN), **QUIET) as command:
            with contextlib.suppress(subprocess.TimeoutExpired):
                assert command.wait(luck.uniform(0.05, 0.95 if DRILLS else 0.35) * latest) == 0
                assert_as_undisturbed(folder, undisturbed)
                folder, latest = new_folder(tmp_path / f"{luck.random()}"), 0.7 * latest  # it ended before the kill
                continue
            workers = psutil.Process(command.pid).children()
            luck.choice([os.kill, os.killpg])(command.pid, signal.SIGKILL)
        kills += 1
        wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers), 30)  # noqa: B023
        assert not tables(folder) - undisturbed[2]
    lob(folder, *RUN)
    assert_as_undisturbed(folder, undisturbed)


def test_two_commands_at_once_beside_an_open_connection(undisturbed, tmp_path):
    folder = new_folder(tmp_path)
    select(folder, "SELECT 1")
    with duckdb.connect(folder.catalog) as connection, running(lob_command(folder, *RUN), **QUIET) as other:
        lob(folder, *RUN)
        assert other.wait(120) == 0
        assert connection.sql("SELECT count(*) FROM days").fetchall() == [(8,)]
    assert_as_undisturbed(folder, undisturbed)


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9] if DRILLS else [0.7])
def test_a_full_disk(share, undisturbed, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tmp_path], **QUIET).returncode:
        pytest.skip("this user cannot mount a small disk")
    try:
        folder = new_folder(tmp_path)
        raw = shutil.disk_usage(tmp_path).used
        whole = sum(path.stat().st_blocks * 512 for path in undisturbed[0].root.rglob("*") if path.is_file())
        subprocess.run(["mount", "-o", f"remount,size={raw + int(share * (whole - raw))}", tmp_path], check=True)
        assert "The disk is full" in lob_process(folder, *RUN, code=1)
        subprocess.run(["mount", "-o", "remount,size=1g", tmp_path], check=True)
        assert not tables(folder) - undisturbed[2]
        lob(folder, *RUN)
        assert_as_undisturbed(folder, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.fixture
def copy(undisturbed, tmp_path):
    return DataFolder.open(shutil.copytree(undisturbed[0].root, tmp_path / "a copy"))


def test_a_copied_folder_never_reads_the_original(copy, undisturbed):
    with duckdb.connect(copy.catalog) as connection, pytest.raises(duckdb.Error, match="moved or copied"):
        connection.sql("FROM days").fetchall()
    assert "nothing new to compute" in lob(copy, *RUN)
    with duckdb.connect(copy.catalog) as connection:
        shutil.rmtree(copy.results / "snapshots/symbol=SIMULATED-A/date=2024-03-04")
        assert connection.sql("SELECT count(DISTINCT date) FROM snapshots").fetchall() == [(7,)]
    client = mlflow.MlflowClient(embedded_uri(copy), embedded_uri(copy))
    champion = client.get_model_version_by_alias("SIMULATED-A-ask", "champion")
    places = (
        client.get_model_version_download_uri(champion.name, champion.version),
        client.get_run(champion.run_id).info.artifact_uri,
    )
    assert all(place.startswith(copy.root.as_uri()) for place in places)


def test_the_catalog_explains_every_column(undisturbed):
    with duckdb.connect(undisturbed[0].catalog, read_only=True) as connection:
        comments = connection.sql("SELECT comment FROM duckdb_columns() WHERE NOT internal").fetchall()
    assert len(comments) > 500
    assert (None,) not in comments


def test_a_run_that_its_writer_left_is_closed(copy):
    tracker = Tracker(copy, embedded_uri(copy))
    with tracker.session() as client:
        ours, theirs = (
            client.create_run("1", tags=tags).info.run_id
            for tags in ({"lob.folder": digest(str(copy.root))}, {"lob.folder": "another"})
        )
    tracker.check()
    assert [client.get_run(run).info.status for run in (ours, theirs)] == ["KILLED", "RUNNING"]


# Kills whichever process is about to publish real work on one of these, as running out of memory would.
DEADLY = """
import os, pathlib, sys
def die(event, arguments):
    if event == "os.rename" and any(slot in str(arguments[1]) for slot in {slots!r}):
        if '"set_aside": false' in pathlib.Path(arguments[0], "result.json").read_text():
            os.kill(os.getpid(), 9)
sys.addaudithook(die)
"""


def test_work_that_keeps_crashing_is_set_aside_until_it_is_retried(copy, undisturbed, tmp_path):
    slot = "results/ticks/symbol=SIMULATED-A/date=2024-03-13"
    shutil.rmtree(copy.root / slot)
    shutil.rmtree(copy.root / slot.replace("ticks", "snapshots"))
    (tmp_path / "sitecustomize.py").write_text(DEADLY.format(slots=[slot]))
    lob_process(copy, *RUN, code=-9, PYTHONPATH=str(tmp_path))
    assert "2024-03-13 ticks is set aside" in lob_process(copy, *RUN, code=1, PYTHONPATH=str(tmp_path))
    assert select(copy, "SELECT day(max(date)) FROM walk_forward_scores") == [(12,)]
    assert "is set aside" in lob(copy, "status")
    assert "nothing new to compute" in lob(copy, *RUN, code=1)
    lob(copy, *RUN, "--retry")
    assert_as_undisturbed(copy, undisturbed)


@contextlib.contextmanager
def cluster(scratch):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny", "--local-directory", scratch]
    with (
        running([*dask, "scheduler", "--port", port, *local], **QUIET),
        running(worker, **QUIET) as first,
        running(worker, **QUIET),
    ):
        yield address, first


def run_on_a_cluster_that_loses_a_worker(folder, *command):
    with (
        cluster(folder.root) as (address, worker),
        running(lob_command(folder, *command, f"--set=runtime.scheduler={address}", *EVERY_WORKER), **QUIET) as process,
    ):
        wait_for(lambda: list(folder.results.glob("models/symbol=SIM*")) or process.poll() is not None)
        wait_for(lambda: any("/locks/" in file.path for file in psutil.Process(worker.pid).open_files()), 30)
        worker.kill()
        assert not psutil.Process(process.pid).children()
        assert process.wait(900) == 0


def test_a_cluster_that_loses_a_worker_matches_the_local_result(undisturbed, tmp_path):
    folder = new_folder(tmp_path)
    run_on_a_cluster_that_loses_a_worker(folder, *RUN)
    assert_as_undisturbed(folder, undisturbed)


@LONG
def test_so_does_a_whole_study(tmp_path):
    days, settings = (
        simulated_days(6) + simulated_days(6, name="B"),
        SMALL + "tuning = {trials = 5, trial_steps = 1024}",
    )
    local, remote = (small_folder(tmp_path / name, days, settings) for name in ("local", "remote"))
    lob(local, "study")
    run_on_a_cluster_that_loses_a_worker(remote, "study")
    assert select(remote, "FROM study_tuning")
    assert differing_views(tables(remote), tables(local)) == set()
