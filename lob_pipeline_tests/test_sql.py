"""`lob sql`, and the views wherever the data folder lies."""

import json
import shutil
import subprocess

import duckdb
import pytest

from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline_tests.helpers import DATE, QUIET, TINY, lob, select, simulated_days, small_folder

DAY = simulated_days(rows=2000)[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("ingested"), [DAY])
    lob(folder, "ingest")
    return folder


def test_formats(folder):
    query = "SELECT symbol, date, '[b]' AS text FROM days"
    assert lob(folder, "sql", query, "--format", "csv") == "symbol,date,text\nSIMULATED-A,2024-03-04,[b]\n"
    assert json.loads(lob(folder, "sql", query, "--format", "json"))[0]["date"] == "2024-03-04"
    assert "[b]" in lob(folder, "sql", query)
    assert "as (copy" in lob(folder, "sql", "SELECT max(copy) FROM (SELECT 'as (copy' AS copy)")
    assert "ok" in lob(folder, "sql", "PIVOT (SELECT status, ticks FROM days) ON status USING sum(ticks)")
    assert "Did you mean 'snapshots'" in lob(folder, "sql", "FROM snapshot", code=1)


def test_json_keeps_columns_of_the_same_name(folder):
    printed = lob(folder, "sql", "SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS a", "--format", "json")
    assert json.loads(printed) == [{"a": 1, "a_2": 2, "a_1": 3, "a_3": 4}]


def test_csv_text_is_no_formula_and_numbers_stay_numbers(folder):
    printed = lob(folder, "sql", """SELECT '=1+1' AS "@a", -2 AS b, '-2.5' AS c, '-1+1' AS d""", "--format", "csv")
    assert printed == "'@a,b,c,d\n'=1+1,-2,-2.5,'-1+1\n"


@pytest.mark.parametrize(
    "query",
    [
        "COPY days TO '{}/out.csv'",
        "WITH é AS /* a comment */ (COPY days TO '{}/out.csv') SELECT 1",
        "EXPLAIN ANALYZE COPY days TO '{}/out.csv'",
        "FROM enable_logging(storage = 'file', storage_path = '{}/log'); SELECT 1",
        "FROM enable_profiling(format = 'json', save_location = '{}/profile.json'); SELECT 1",
    ],
)
def test_no_query_writes(query, folder, tmp_path):
    lob(folder, "sql", query.format(tmp_path), code=1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["symbol=AAPL", "date=2025-01-02/settings_id=x", "a%20b?", "[a] *'b'"])
def test_the_folders_own_path_changes_no_row(name, tmp_path):
    folder = small_folder(tmp_path / name, simulated_days(rows=8000), TINY, databases=name != "a%20b?")
    lob(folder, "run", "--only", "recreation", "--set", "recreation.models=median")
    labels = "SELECT DISTINCT symbol, date, settings_id FROM days SEMI JOIN walk_forward_scores USING (symbol, date)"
    assert select(folder, labels) == [("SIMULATED-A", DATE, "default")]
    with duckdb.connect(folder.catalog, read_only=True) as connection:
        assert connection.sql(labels).fetchall() == [("SIMULATED-A", DATE, "default")]


def test_symbols_with_suffixes_stay_apart(tmp_path):
    folder = small_folder(tmp_path)
    symbols = ["ABC%", "ABC*", "ABC+", "ABC=", "ABC^"]
    for symbol in symbols:
        write_pair(folder.raw, symbol, DATE, DAY.messages, DAY.book)
    lob(folder, "ingest")
    assert select(folder, "SELECT symbol FROM days ORDER BY 1") == [(symbol,) for symbol in symbols]
    assert select(folder, "SELECT count(*) FROM days WHERE symbol = 'ABC='") == [(1,)]


def test_a_read_only_copy_can_be_read(folder, tmp_path):
    copy = shutil.copytree(folder.root, tmp_path / "copy")
    if subprocess.run(["mount", "--bind", "--read-only", copy, copy], **QUIET).returncode:
        pytest.skip("this user cannot mount a folder read-only")
    try:
        assert "SIMULATED-A" in lob(copy, "sql", "FROM days")
        assert "SIMULATED-A" in lob(copy, "status")
        assert "read-only" in lob(copy, "run", code=1).lower()
    finally:
        subprocess.run(["umount", "--lazy", copy], check=True)
