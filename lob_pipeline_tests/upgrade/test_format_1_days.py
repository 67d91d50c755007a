import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lob_pipeline.market.cleaning import DaySummary
from lob_pipeline.store.views.tables import TABLES
from lob_pipeline.upgrade.format_1_days import complete_result, is_treated_differently


@pytest.fixture
def results(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "formats" / "simulated-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, [each for each in archive if "results/" in each.name], filter="data")
    return lambda stage: sorted(path.parent for path in (tmp_path / "results" / stage).rglob("result.json"))


def info_of(folder):
    return json.loads((folder / "result.json").read_text())["info"]


def read(path):
    return pq.ParquetFile(path).read()


def test_ordinary_days_are_treated_as_before(results):
    assert [is_treated_differently(folder) for folder in results("ticks")] == [False] * 6


@pytest.mark.parametrize(
    ("prices", "changes", "differs"),
    [
        (lambda _, price: price + 100, {}, False),
        (lambda name, price: np.append(price[:-1], 100) if "bid" in name else price, {}, True),
        (lambda _, price: price * 5, {}, True),
        (lambda _, price: price - price.min() // 1000 * 1000 + 9500, {}, True),
        (lambda _, price: price // 2, {"tick_size": 50}, False),
        (lambda _, price: price // 100, {"tick_size": 1}, True),
        (lambda _, price: price, {"dropped": {"one_sided": 0, "crossed": 1, "locked": 0}}, True),
        (lambda _, price: price, {"error": "not multiples of the $0.01 tick. Set market.tick_size for this"}, True),
        (lambda _, price: price, {"error": "row 7: time runs backwards"}, False),
    ],
    ids=["moved", "stub", "five cents", "near $1", "set tick", "penny", "crossed", "refused", "broken"],
)
def test_which_days_are_treated_differently(results, prices, changes, differs):
    folder = results("ticks")[0]
    rows = read(folder / "ticks.parquet")
    moved = {
        name: prices(name, rows[name].to_numpy()).astype(np.int64) for name in rows.column_names if "_price_" in name
    }
    pq.write_table(pa.table(moved), folder / "ticks.parquet")
    (folder / "result.json").write_text(json.dumps({"info": info_of(folder) | changes}))
    assert is_treated_differently(folder) == differs


@pytest.mark.parametrize("stage", ["ticks", "snapshots", "backtests"])
def test_results_get_todays_columns_and_keys_and_a_second_call_changes_nothing(results, stage):
    for folder in results(stage):
        info = complete_result(stage, folder, info_of(folder), lambda _: 100)
        files = {path: path.read_bytes() for path in folder.iterdir()}
        assert complete_result(stage, folder, info, lambda _: 1) == info
        assert {path: path.read_bytes() for path in folder.iterdir()} == files
        if stage != "ticks":
            for path in folder.glob("*.parquet"):
                declared = {column.name: column.is_optional for column in TABLES[path.stem].columns}
                stored = read(path).column_names
                assert stored == [name for name, is_optional in declared.items() if name in stored or not is_optional]
        if stage == "backtests":
            assert info["paper_net_cash"] == pytest.approx(info["paper_net_ticks"] / 100) != 0
        else:
            assert info.keys() >= vars(DaySummary()).keys()
            assert (info["fault"], info["dropped"]["stub"]) == (None, 0)


def test_a_studys_cash_takes_the_tick_of_its_fold(tmp_path):
    names = [column.name for column in TABLES["study_costs"].columns if column.name != "net_cash"]
    dates = np.array(["2024-03-04", "2024-03-05"], "datetime64[D]")
    rows = pa.table(dict.fromkeys(names, (10.0, -4.0)) | {"fold_date": dates})
    pq.write_table(rows, tmp_path / "study_costs.parquet")
    complete_result("study_costs", tmp_path, {"rows": 2}, lambda date: {4: 100, 5: 500}[date.day])
    assert read(tmp_path / "study_costs.parquet")["net_cash"].to_pylist() == [0.1, -0.2]


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        ("a.csv: row 7: time runs backwards", "time_backwards"),
        ("a.csv: Nasdaq did not trade on 2024-03-03.", "not_a_trading_day"),
        ("a.csv has 5 rows; one is cut short or they are not a pair", "rows_disagree"),
        ("a.zip: the archive is damaged", "unreadable"),
    ],
)
def test_an_errors_fault_is_read_from_its_message(tmp_path, error, fault):
    for stage, info in (("ticks", {"error": error}), ("snapshots", {"status": "error", "reason": error})):
        assert complete_result(stage, tmp_path, info | {"dropped": {}}, lambda _: 100)["fault"] == fault
