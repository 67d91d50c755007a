"""What is refreshed, kept and retired as files and settings change."""

import shutil
import socket

import pytest

from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.helpers import SMALL, lob, select, simulated_days, small_folder

MEDIAN = ("--only", "recreation", "--set", "recreation.models=median")
SCORES = "SELECT day(fold_date), split_kind, side, split, mae_shares, mlflow_run_id FROM recreation_scores ORDER BY ALL"


@pytest.fixture(scope="module")
def five_days(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("five"), simulated_days(6)[:5])
    lob(folder, "run", *MEDIAN)
    return folder


@pytest.fixture
def folder(five_days, tmp_path):
    return DataFolder.open(shutil.copytree(five_days.root, tmp_path / "copy"))


def test_a_corrected_test_day_is_scored_again_by_the_same_model(folder):
    before = select(folder, SCORES)
    simulated_days(6, seed=5)[4].write(folder.raw)
    lob(folder, "ingest")
    assert select(folder, SCORES) == []
    lob(folder, "run", *MEDIAN)
    for old, new in zip(before, select(folder, SCORES), strict=True):
        assert (old[-1], old[-2] == new[-2]) == (new[-1], old[3] == "validation")


def test_a_changed_setting_replaces_results_and_changing_it_back_restores_them(folder):
    before = select(folder, SCORES)
    shutil.rmtree(folder.raw)
    folder.settings_file.write_text(SMALL + "[market]\nopen_margin_minutes = 90")
    lob(folder, "run", *MEDIAN)
    changed = select(folder, SCORES)
    assert len(changed) == len(before)
    assert not set(changed) & set(before)
    folder.settings_file.write_text(SMALL)
    lob(folder, "run", *MEDIAN)
    assert select(folder, SCORES) == before


def test_walking_forward_scores_each_day_once_and_retires_the_within_day_split(tmp_path):
    days = simulated_days(8)
    folder = small_folder(tmp_path, days[:2])
    lob(folder, "run", *MEDIAN)
    assert select(folder, "SELECT DISTINCT split_kind FROM recreation_scores") == [("within_day",)]
    small_folder(tmp_path, days[2:])
    lob(folder, "run", "--from", "2024-03-01", *MEDIAN)
    scored = "SELECT day(date), day(fold_date), split FROM walk_forward_scores WHERE side = 'ask' ORDER BY date"
    assert select(folder, scored) == [(8, 8, "test"), (11, 11, "test"), (12, 11, "forward"), (13, 11, "forward")]


def test_an_unreachable_mlflow_server_fails_before_any_training(folder):
    with socket.socket() as silent:  # bound, so that the port is ours, but not listening
        silent.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        printed = lob(folder, "run", "--only", "trading", code=1, MLFLOW_TRACKING_URI=uri, NO_PROXY="127.0.0.1")
    assert "MLFLOW_TRACKING_URI" in printed
    assert not (folder.results / "policies").exists()
