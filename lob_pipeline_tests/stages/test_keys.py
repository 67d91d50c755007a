"""What is refreshed, kept and retired as files and settings change."""

import dataclasses
import json
import shutil
import socket

import pyarrow.parquet as pq
import pytest

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import UndeclaredSetting
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.recreation.models.base import load_model
from lob_pipeline.recreation.models.floors import LastSeen
from lob_pipeline.stages.market.days import SNAPSHOTS
from lob_pipeline.stages.recreation.training import MODELS
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.manifest import MANIFEST, Manifest
from lob_pipeline.store.results import Results
from lob_pipeline_tests.helpers import DATE, SMALL, lob, select, simulated_days, small_folder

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


def _reading_the_epochs(self, train, validation):
    return [{"epochs": self.setup.settings.lobrm.epochs}]


def test_a_model_that_reads_a_setting_without_declaring_it_fails(folder, monkeypatch):
    monkeypatch.setattr(LastSeen, "fit", _reading_the_epochs)
    printed = lob(folder, "run", "--only", "recreation", "--set", "recreation.models=last_seen", code=1)
    assert "LobrmSettings.epochs is read by work that does not declare it" in printed


def test_a_stored_model_claims_only_the_settings_that_it_was_given(folder):
    path = next(folder.results.glob("models/symbol=SIM*/*/*/*/model"))
    assert json.loads((path / "setup.json").read_text())["settings"]["lobrm"] == {}
    settings = load_model(path).setup.settings
    assert settings.samples.window == 10
    with pytest.raises(UndeclaredSetting):
        _ = settings.lobrm.epochs


def test_a_stage_cannot_need_what_its_lineage_leaves_out(folder):
    plan = Plans(folder).of("SIMULATED-A", Configuration())
    with pytest.raises(TypeError, match="snapshots needs ticks"):
        plan.task(dataclasses.replace(SNAPSHOTS, reads=()), DATE)


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("windows", lambda rows: rows.take(list(range(0, len(rows), 2)))),
        (
            "standardized",
            lambda rows: rows.set_column(rows.column_names.index("trade_size"), "trade_size", rows["ask_size_1"]),
        ),
        (
            "standardized",
            lambda rows: rows.set_column(rows.column_names.index("ask_size_2"), "ask_size_2", rows["ask_size_5"]),
        ),
    ],
)
def test_models_train_on_what_the_folds_assets_stored(table, change, folder):
    def weights():
        with Pipeline(folder, Configuration.load(folder.settings_file)) as pipeline:
            task = pipeline.plan("SIMULATED-A").task(MODELS, DATE.replace(day=8), side="ask", model="ridge", seed=0)
            path = pipeline.start(task).result().path
        trained = (path / "model/weights.safetensors").read_bytes()
        shutil.rmtree(path)
        return trained

    before = weights()
    stored = next(Results(folder).of_symbol("SIMULATED-A", table))
    file = stored.path / f"{table}.parquet"
    pq.write_table(change(pq.ParquetFile(file).read()), file)
    manifest = Manifest(stored.key, stored.arguments, stored.info).listing(stored.path)  # else it would be repaired
    (stored.path / MANIFEST).write_text(json.dumps(vars(manifest)))
    assert weights() != before
