"""A data folder of any released format opens whole."""

import json
import tarfile
from pathlib import Path

import pytest

from lob_pipeline import api
from lob_pipeline.store.folder import FORMAT_VERSION, DataFolder
from lob_pipeline.tracking.tracker import Tracker, embedded_uri
from lob_pipeline_tests.formats.write import totals
from lob_pipeline_tests.helpers import lob, select

SYMBOL = "SIMULATED-A"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"simulated-format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return DataFolder.open(tmp_path, create=False)


def test_every_view_has_its_rows(folder):
    stored, found = json.loads((folder.root / "totals.json").read_text()), totals(folder)
    assert {name: found.get(name) for name in stored} == pytest.approx(stored)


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


def test_an_mlflow_database_that_mlflow_refuses_as_old_is_upgraded(folder, monkeypatch):
    from alembic import command
    from mlflow.store.db import utils

    uri = embedded_uri(folder)
    command.downgrade(utils._get_alembic_config(uri), "-1")
    monkeypatch.setattr(utils, "_all_tables_exist", lambda _: True)  # else MLflow would upgrade it itself
    with Tracker(folder, uri).session() as client:
        assert client.get_registered_model(f"{SYMBOL}-ask").aliases.keys() == {"champion"}


def test_its_imports_serve_new_settings_without_the_raw_files(folder):
    lob(folder, "ingest", "--set", "market.open_margin_minutes=0")
    assert select(folder, "SELECT count(*) FROM days WHERE status = 'ok' GROUP BY settings_id") == [(6,), (6,)]
