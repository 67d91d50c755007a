"""A data folder of any released format opens whole."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import dagster as dg
import pytest

from lob_pipeline import api
from lob_pipeline.cli.opening import open_data
from lob_pipeline.store.folder import FORMAT_VERSION, DataFolder
from lob_pipeline.tracking.tracker import Tracker, embedded_uri
from lob_pipeline.upgrade import format_1
from lob_pipeline_tests.dagster_oracle import assert_shows_the_store
from lob_pipeline_tests.formats.write import totals
from lob_pipeline_tests.helpers import lob, mlflow_runs, select, snapshot

SYMBOL = "SIMULATED-A"


def unpack(version, root):
    with tarfile.open(Path(__file__).with_name(f"simulated-format-{version}.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    return DataFolder.at(root)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return open_data(unpack(request.param, tmp_path).root, create=False)


def assert_has_its_rows(folder):
    stored, found = json.loads((folder.root / "totals.json").read_text()), totals(folder)
    assert {name: found.get(name) for name in stored} == pytest.approx(stored)


def test_every_view_has_its_rows_and_a_run_trains_nothing(folder):
    assert_has_its_rows(folder)
    runs = mlflow_runs(folder)
    assert "nothing new to compute" in lob(folder, "status")
    assert "nothing new to compute" in lob(folder, "run")
    assert mlflow_runs(folder) == runs
    assert_has_its_rows(folder)


def test_the_first_command_brings_dagsters_record_up_to_date(tmp_path):
    folder = unpack(1, tmp_path)
    api.query("FROM days", data=folder.root)  # upgrades the folder, but leaves Dagster to a command
    lob(folder, "sql", "FROM days")
    with dg.DagsterInstance.from_config(str(folder.dagster)) as instance:
        assert_shows_the_store(instance, folder)
        assert instance.get_materialized_partitions(dg.AssetKey("recreated_book")) == {f"2024-03-11|{SYMBOL}"}
        assert instance.get_materialized_partitions(dg.AssetKey("backtests")) == {f"2024-03-08|{SYMBOL}"}


def test_a_format_1_folder_that_has_lost_its_ledger_and_mlflow(tmp_path):
    folder = unpack(1, tmp_path)
    (folder.imported / "ledger.sqlite").write_text("")
    shutil.rmtree(folder.mlflow)
    lob(folder, "prune")
    assert "written again" in lob(folder, "run")
    assert len(list(folder.imported.glob("*/*.parquet"))) == 12
    assert_has_its_rows(folder)


def test_an_interrupted_upgrade_starts_again(tmp_path, monkeypatch):
    folder = unpack(1, tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(format_1, "write_walk_forward", lambda *_: 1 / 0)
        open_data(folder.root)
    assert_has_its_rows(open_data(folder.root))


def test_a_day_that_is_now_cleaned_differently_is_made_again_with_what_depends_on_it(tmp_path, monkeypatch):
    folder = unpack(1, tmp_path)
    monkeypatch.setattr(format_1, "is_treated_differently", lambda path: "2024-03-08" in str(path))
    assert "Stale results" in lob(folder, "status")
    runs = mlflow_runs(folder)
    lob(folder, "run")
    assert select(folder, "SELECT count(*) FROM walk_forward_scores") == [(6,)]
    assert list(folder.superseded.glob("*/*/daily_pnl.parquet"))
    assert mlflow_runs(folder) == runs  # it was the test day


def test_a_read_only_format_1_folder_can_be_read(tmp_path, monkeypatch):
    folder = unpack(1, tmp_path)
    before = snapshot(folder)
    monkeypatch.setattr(os, "access", lambda path, mode: (Path(path), mode) != (folder.root, os.W_OK))
    assert_has_its_rows(open_data(folder.root, create=False))
    assert "1/1" in lob(folder, "status")
    assert snapshot(folder) == before


def test_its_models_load_from_the_store_and_the_registry(folder):
    import mlflow

    day = "FROM ticks WHERE date = '2024-03-11'"
    trades = api.query(f"SELECT *, row AS sequence {day} AND type = 4", data=folder.root)
    quotes = api.query(f"SELECT date, time_ns, row AS sequence, COLUMNS('(.*)_1$') AS '\\1' {day}", data=folder.root)
    stored = [
        size for (size,) in select(folder, "SELECT ask_size_3 FROM recreated_book WHERE is_trade ORDER BY time_ns")
    ]
    book = api.recreate(trades, quotes, SYMBOL, data=folder.root)
    with Tracker(folder, embedded_uri(folder)).session() as client:
        source = client.get_model_version_by_alias(f"{SYMBOL}-ask", "champion").source
    side = mlflow.pyfunc.load_model(source).predict(api.trades_and_quotes(trades, quotes))
    assert stored
    for sizes in (book, side):
        assert sizes[sizes.is_trade].ask_size_3.tolist() == pytest.approx(stored, abs=1)


def test_an_mlflow_database_that_mlflow_refuses_as_old_is_upgraded(tmp_path, monkeypatch):
    from alembic import command
    from mlflow.store.db import utils

    folder = open_data(unpack(1, tmp_path).root)
    uri = embedded_uri(folder)
    command.downgrade(utils._get_alembic_config(uri), "-1")
    monkeypatch.setattr(utils, "_all_tables_exist", lambda _: True)  # else MLflow would upgrade it itself
    with Tracker(folder, uri).session() as client:
        assert client.get_registered_model(f"{SYMBOL}-ask").aliases.keys() == {"champion"}


def test_its_imports_serve_new_settings_without_the_raw_files(folder):
    lob(folder, "ingest", "--set", "market.open_margin_minutes=0")
    assert select(folder, "SELECT count(*) FROM days WHERE status = 'ok' GROUP BY settings_id") == [(6,), (6,)]
