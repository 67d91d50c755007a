"""The real daemon, web server and browser. After each kind of event, partitions must show what the store holds."""

import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dagster as dg
import py7zr
import pytest

from lob_pipeline.cli.ui import is_listening
from lob_pipeline.defs.instance import open_instance
from lob_pipeline_tests.dagster_oracle import assert_shows_the_store, coloured, figures, note
from lob_pipeline_tests.helpers import (
    DRILLS,
    QUIET,
    TINY,
    examples,
    free_port,
    lob,
    running,
    select,
    simulated_days,
    small_folder,
    wait_for,
)
from lob_pipeline_tests.ui import browser_page, serving

DAYS = simulated_days(7, rows=8000)
SETTINGS = TINY.replace("[recreation]", "runtime.quiet_seconds = 0\nruntime.workers = 1\n[recreation]")
MONDAY = "2024-03-11|SIMULATED-A"
POSTGRES = "storage:\n  postgres:\n    postgres_url:\n      env: DAGSTER_POSTGRES_URL\n"


@contextlib.contextmanager
def servers(home, folder, monkeypatch):
    """Postgres for Dagster and MLflow, and an MLflow server, as docs/operations.md sets them up."""
    pytest.importorskip("dagster_postgres", reason="`make drills` installs it")
    programs = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    programs, port, mlflow_port = Path(programs).resolve().parent, free_port(), free_port()
    as_owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root
    home.chmod(0o777)
    subprocess.run(
        [programs / "initdb", "-D", home / "db", "-U", "lob", "-A", "trust"], check=True, cwd=home, **as_owner, **QUIET
    )
    postgres = [programs / "postgres", "-D", home / "db", "-h", "127.0.0.1", "-p", port, "-k", home]
    with running(postgres, cwd=home, **as_owner, **QUIET):
        for name in ("dagster", "mlflow"):
            create = [programs / "createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "lob", name]
            wait_for(lambda: subprocess.run(create, **QUIET).returncode == 0)  # noqa: B023
        url = f"postgresql+psycopg2://lob@127.0.0.1:{port}"
        server = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--host",
            "127.0.0.1",
            "--port",
            mlflow_port,
            "--workers",
            1,
        ]
        server += ["--backend-store-uri", f"{url}/mlflow", "--artifacts-destination", home / "artifacts"]
        monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        with running(server, **QUIET):
            wait_for(lambda: is_listening(mlflow_port))
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{mlflow_port}")
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            monkeypatch.setenv("DAGSTER_POSTGRES_URL", f"{url}/dagster")
            with (folder.dagster / "dagster.yaml").open("a") as config:
                config.write(POSTGRES)
            yield


@pytest.fixture(
    params=["embedded", pytest.param("servers", marks=pytest.mark.skipif(not DRILLS, reason="see `make drills`"))]
)
def folder(request, tmp_path, monkeypatch):
    folder = small_folder(tmp_path / "data", settings=SETTINGS)
    with py7zr.SevenZipFile(folder.raw / "download.7z", "w", filters=[{"id": py7zr.FILTER_COPY}]) as archive:
        for path in (path for day in DAYS[:1] + DAYS[2:6] for path in day.write(tmp_path)):
            archive.write(path, path.name)
    DAYS[1].write(folder.raw)
    with contextlib.ExitStack() as stack:
        if request.param == "servers":
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(servers(home, folder, monkeypatch))
        yield folder


def launch_backfill(ui, config):
    """As docs/operations.md says."""
    with browser_page() as page:
        page.goto(f"{ui.dagster}/locations/lob_pipeline.definitions/jobs/backfill")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="Confirm").click()
        for dimension in range(2):
            page.get_by_role("dialog").get_by_role("button", name="All", exact=True).nth(dimension).click()
        page.get_by_text("Config", exact=True).click()
        page.get_by_role("button", name="Add config").click()
        editor = page.get_by_role("dialog").last.locator(".CodeMirror")
        editor.evaluate("(editor, text) => editor.CodeMirror.setValue(text)", config)
        page.get_by_role("button", name="Save config").click()
        page.get_by_role("button", name="Launch").click()
        page.get_by_text("Launch runs to materialize").wait_for(state="detached")


def follow_link_to_mlflow(ui):
    with browser_page() as page:
        page.goto(f"{ui.dagster}/assets/ppo_policies?view=partitions&partition={MONDAY}")
        page.goto(page.locator('a[href*="/experiments/"]').first.get_attribute("href"))
        page.get_by_text("trading.rules.fee", exact=True).wait_for()


def holds(check, seconds=120):
    """The check must come to pass. If it does not, its own failure is shown."""

    def passes():
        with contextlib.suppress(AssertionError):
            check()
            return True
        return time.sleep(1)

    with contextlib.suppress(AssertionError):
        wait_for(passes, seconds)
    check()


def backfill(ui, instance, folder):
    ui.backfill([f"{day.date}|SIMULATED-A" for day in DAYS[:6]])
    assert ui.finished_backfill(300) == "COMPLETED_SUCCESS"
    assert_shows_the_store(instance, folder)
    assert [ui.partition_counts(asset) for asset in ("ticks", "recreation_scores")] == [(6, 0, 0), (2, 0, 0)]


def variant_from_the_browser(ui, instance, folder):
    own = figures(instance, "backtests", MONDAY)
    launch_backfill(ui, examples("yaml", "docs/operations.md")[0])
    follow_link_to_mlflow(ui)
    assert ui.finished_backfill(300) == "COMPLETED_SUCCESS"
    paid = "SELECT DISTINCT round((gross_ticks - net_ticks) / trades, 6) FROM daily_pnl WHERE fill_model = 'realistic'"
    assert select(folder, f"{paid} AND settings_id LIKE 'quick-%'") == [(0.2,)]
    assert figures(instance, "backtests", MONDAY) == own
    assert ["trading.rules.fee = 0.001" in label for label in note(instance, "backtests", MONDAY)] == [True]
    assert_shows_the_store(instance, folder)


def broken_day(ui, instance, folder):
    dataclasses.replace(DAYS[6], book=DAYS[6].book[:-9]).write(folder.raw)
    lob(folder, "ingest", code=1)
    assert_shows_the_store(instance, folder)
    assert ui.partition_counts("ticks") == (6, 1, 0)


def setting_that_no_command_has_seen(ui, instance, folder):
    folder.settings_file.write_text(SETTINGS + "rules.fee = 0.002")
    holds(lambda: assert_shows_the_store(instance, folder, out_of_date=["ppo_policies", "backtests"]))


def corrections(ui, instance, folder):
    """Of a training day, and of the broken one."""
    simulated_days(7, rows=8000, seed=1)[1].write(folder.raw)
    DAYS[6].write(folder.raw)
    lob(folder, "ingest")
    assert_shows_the_store(instance, folder)
    assert ui.partition_counts("recreation_scores") == (0, 0, 0)


def kill_of_the_sensors_catch_up(ui, instance, folder):
    ui.switch_on("sensor", "on_arrival")
    wait_for(lambda: list(folder.results.glob("folds/symbol=SIM*/*")))
    (killed,) = (run.run_id for run in instance.get_runs(dg.RunsFilter(job_name="catch_up")))
    (started,) = instance.all_logs(killed, dg.DagsterEventType.RUN_START)
    os.kill(started.dagster_event.pid, signal.SIGKILL)
    wait_for(lambda: instance.get_run_by_id(killed).is_failure)
    assert_shows_the_store(instance, folder, unfinished=True)
    wait_for(lambda: ui.statuses("catch_up")[:-1] in (["SUCCESS"], ["FAILURE"]))
    assert ui.statuses("catch_up") == ["SUCCESS", "FAILURE"]
    assert_shows_the_store(instance, folder)
    assert len(coloured(instance, "backtests", "MATERIALIZED")) == 3
    assert ui.partition_counts("backtests") == (3, 0, 0)


def reexecution_of_a_command(ui, instance, folder):
    again = ui.reexecute(next(run["id"] for run in ui.runs() if run["jobName"] == "lob_ingest"))
    assert wait_for(lambda: (run := instance.get_run_by_id(again)).is_finished and run).is_success


def test_partitions_show_the_store_through_backfills_faults_changes_and_a_kill(folder):
    steps = [backfill, variant_from_the_browser, broken_day, setting_that_no_command_has_seen, corrections]
    steps += [kill_of_the_sensors_catch_up, *([reexecution_of_a_command] if DRILLS else [])]
    if not shutil.which("chromium"):
        steps.remove(variant_from_the_browser)
    with serving(folder) as ui, open_instance(folder) as instance:
        for step in steps:
            step(ui, instance, folder)
