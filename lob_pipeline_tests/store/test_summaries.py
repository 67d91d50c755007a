"""The copies behind the small views and `lob status` always say what the results do."""

import dataclasses
import shutil
import threading

import duckdb
import pytest

from lob_pipeline.cli import status as status_command
from lob_pipeline.pipeline import status
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.manifest import Manifest
from lob_pipeline.store.results import Results
from lob_pipeline.store.views import summaries
from lob_pipeline.store.views.columns import integer
from lob_pipeline.store.views.summaries import refresh_summaries, summary_file
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline_tests.helpers import lob, select, simulated_days, small_folder

DAYS = simulated_days(4, rows=2000)
DATES = "SELECT list(day(date) ORDER BY date) FROM days"


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("ingested"), DAYS[:3])
    lob(folder, "ingest")
    return folder


@pytest.fixture
def folder(ingested, tmp_path):
    folder = DataFolder.open(shutil.copytree(ingested.root, tmp_path / "copy"))
    lob(folder, "status")
    return folder


def in_catalog(folder):
    with duckdb.connect(folder.catalog, read_only=True) as connection:
        return connection.sql(DATES).fetchall()


def test_a_query_sees_a_move_at_once_and_the_catalog_after_the_refresh(folder):
    results = Results(folder)
    results.retire(DAYS[0].symbol, [next(results.slots_of_symbol(DAYS[0].symbol, "snapshots"))])
    assert select(folder, DATES) == [([4, 5],)]
    refresh_summaries(folder)
    assert in_catalog(folder) == [([4, 5],)]


def test_a_damaged_result_changes_no_sum_and_a_damaged_summary_is_named_and_repaired(folder):
    next(folder.results.glob("snapshots/symbol=SIM*/*/*/*/days.parquet")).write_text("")
    assert select(folder, DATES) == [([4, 5, 6],)]
    (summary := summary_file(folder, TABLES["days"], "SIMULATED-A")).write_text("cut")
    assert "`lob status` names it" in lob(folder, "sql", DATES, code=1)
    assert f"{summary.relative_to(folder.root)} is cut short" in lob(folder, "status")
    lob(folder, "ingest")
    assert in_catalog(folder) == [([4, 5, 6],)]
    shutil.rmtree(folder.summaries)
    assert select(folder, DATES) == [([4, 5, 6],)]


def test_summaries_with_other_columns_are_made_again_and_a_users_files_beside_them_stay(folder, monkeypatch):
    before = summary_file(folder, old := TABLES["days"], "SIMULATED-A")
    new = dataclasses.replace(old, columns=(*old.columns, integer("more", "")._replace(shown="7", is_optional=True)))
    monkeypatch.setitem(TABLES, "days", new)
    monkeypatch.setattr(summaries, "_SUMMARIZED", [new])
    assert select(folder, "SELECT sum(more) FROM days") == [(21,)]
    users = [folder.summaries / name for name in ("days", "notes-20240304")]
    for path in users:
        path.write_text("mine")
    lob(folder, "status")
    assert in_catalog(folder) == [([4, 5, 6],)]
    assert not before.exists()
    assert all(path.exists() for path in users)


@pytest.mark.parametrize("view", ["days", "ticks"])
def test_no_query_fails_while_results_are_replaced(view, folder, tmp_path):
    results = Results(folder)
    stop = threading.Event()
    moves = []

    def replace_over_and_over():
        while not stop.wait(0.01):
            for stage in ("ticks", "snapshots"):
                result = next(results.of_symbol(DAYS[0].symbol, stage))
                draft = shutil.copytree(result.path, tmp_path / "draft")
                results.retire(result.slot.symbol, [result.slot])
                refresh_summaries(folder)
                results.publish(result.slot, draft, Manifest(result.key, result.arguments, result.info), None)
                refresh_summaries(folder)
                moves.append(stage)

    mover = threading.Thread(target=replace_over_and_over)
    mover.start()
    try:
        counts = {select(folder, f"SELECT count(DISTINCT date), max(COLUMNS(*)) FROM {view}")[0][0] for _ in range(25)}
    finally:
        stop.set()
        mover.join()
    assert moves
    assert counts <= {2, 3}


def test_a_large_folders_status_comes_from_notes_that_follow_every_change(folder, monkeypatch):
    def from_notes():
        printed = lob(folder, "status")
        lines = [line for line in printed.splitlines() if not line.startswith("Files were last checked")]
        assert lines == lob(folder, "status", "--verify").splitlines()
        return "Files were last checked" in printed

    for module in (status, status_command):
        monkeypatch.setattr(module, "FEWEST_NOTED_DAYS", 3)
    lob(folder, "ingest")
    assert from_notes()
    DAYS[3].write(folder.raw)
    assert "not imported: 2" in lob(folder, "status")
    lob(folder, "ingest")
    assert from_notes()
    # A run renews a note that still holds, but not one that has missed a deletion by hand.
    no_days = "run", "--only", "recreation", "--from", "2024-01-01", "--to", "2024-01-02"
    lob(folder, *no_days, code=1)
    with monkeypatch.context() as patch:
        patch.delattr(status.Look, "noting")
        lob(folder, *no_days, code=1)
    assert from_notes()
    shutil.rmtree(next(folder.results.glob("snapshots/symbol=SIM*/date=*")))
    refresh_summaries(folder, check=["SIMULATED-A"])
    assert not from_notes()
    folder.settings_file.write_text("market.open_margin_minutes = 1")
    assert not from_notes()
    results = Results(folder)
    results.retire(DAYS[0].symbol, [next(results.slots_of_symbol(DAYS[0].symbol, "snapshots"))])
    assert not from_notes()
