"""A day's walk-forward result, and the champions, are the same whatever was run later and however."""

import shutil

import mlflow
import pytest

from lob_pipeline import api
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.helpers import (
    TINY,
    as_tables,
    champion_names,
    lob,
    select,
    simulated_days,
    small_folder,
    snapshot,
    walk_forward,
)

DAYS = simulated_days(8, rows=8000)
WALK = ("run", "--from", "2024-03-01")
SYMBOL = "SIMULATED-A"


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("walked"), DAYS, TINY)
    lob(folder, *WALK)
    return folder


@pytest.fixture
def folder(walked, tmp_path):
    return DataFolder.open(shutil.copytree(walked.root, tmp_path / "copy"))


def alias(folder):
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    tags = client.get_model_version_by_alias(f"{SYMBOL}-ask", "champion").tags
    return tags["model"], tags["fold_date"]


def test_each_day_comes_from_the_fold_in_force_whatever_is_trained_later(folder, walked):
    folds = "SELECT DISTINCT day(date), day(fold_date) FROM {} ORDER BY 1"
    assert select(folder, folds.format("walk_forward_pnl")) == [(8, 8), (11, 8), (12, 8), (13, 8)]
    assert select(folder, folds.format("walk_forward_scores")) == [(8, 8), (11, 11), (12, 11), (13, 11)]
    assert "nothing new to compute" in lob(folder, "run")
    assert "2024-03-13" in lob(folder, "run", "--own-fold")
    assert select(folder, "SELECT count(*) FROM daily_pnl WHERE date = '2024-03-13'") == [(4,)]
    assert (walk_forward(folder), champion_names(folder)) == (walk_forward(walked), champion_names(walked))


def test_a_plain_run_gives_the_numbers_of_a_walk(walked, tmp_path):
    folder = small_folder(tmp_path, DAYS, TINY)
    lob(folder, "run")
    assert walk_forward(walked) - walk_forward(folder) == {
        row for row in walk_forward(walked) if row[:2] == ("scores", 8)
    }
    assert walk_forward(folder) < walk_forward(walked)


def test_a_guest_run_displaces_no_champion_and_leaves_the_views_at_the_next_own_run(folder, walked):
    before = champion_names(folder), alias(folder)
    worse = {"ridge": "median", "median": "ridge"}[before[1][0]]
    lob(folder, "run", "--only", "recreation", "--set", f"recreation.models={worse}")
    lob(folder, "run", "--only", "recreation", "--own-fold", "--set", "recreation.models=last_seen")
    assert (champion_names(folder), alias(folder)) == before
    assert "also hold: last_seen-0" in lob(folder, "status")
    lob(folder, "run")
    assert walk_forward(folder) == walk_forward(walked)


def test_among_guest_runs_alone_a_later_one_wins_only_if_it_met_the_holder(tmp_path):
    folder = small_folder(tmp_path, DAYS, TINY)

    def champions_after(models, *options):
        lob(folder, "run", "--only", "recreation", "--set", f"recreation.models={models}", *options)
        return set(champion_names(folder))

    assert champions_after("median", "--to", "2024-03-08") == {("median", 8)}
    assert champions_after("last_seen") == {("median", 8)}
    assert {day for _, day in champions_after("median,last_seen")} == {11}


def test_a_new_preset_takes_the_place_of_the_old_one(folder, walked):
    folder.settings_file.write_text(TINY.replace('"quick"', '"standard"'))
    assert "Stale results" in lob(folder, "status")
    lob(folder, "run")
    for view in ("walk_forward_scores", "walk_forward_pnl", "daily_pnl"):
        assert select(folder, f"SELECT DISTINCT settings_id FROM {view}") == [("standard",)]
    days = "SELECT DISTINCT date FROM walk_forward_scores ORDER BY 1"
    assert select(folder, days) == select(walked, days)
    assert "nothing new to compute" in lob(folder, "status")


def test_a_plain_run_refills_what_a_correction_retired(folder, walked):
    simulated_days(8, rows=8000, seed=1)[1].write(folder.raw)
    lob(folder, "ingest")
    assert walk_forward(folder) == set()
    lob(folder, "prune")
    lob(folder, "run")
    assert {row[:2] for row in walk_forward(folder)} == {row[:2] for row in walk_forward(walked)}


def test_calls_that_read_write_nothing_even_when_they_must_train(folder):
    simulated_days(8, rows=8000, seed=1)[1].write(folder.raw)
    folder.settings_file.write_text(TINY + "[market]\nopen_margin_minutes = 20")
    before = snapshot(folder)
    assert len(api.recreate(*as_tables(DAYS[0]), SYMBOL, data=folder.root))
    pooled = api.recreate(*as_tables(DAYS[0]), "SIMULATED-NEW", data=folder.root)
    assert set(pooled.ask_model) == {"ladder_pooled"}
    api.trading_env(SYMBOL, settings={"trading.segments.length": 400}, data=folder.root).reset()
    api.query("FROM days", data=folder.root)
    assert snapshot(folder) == before
