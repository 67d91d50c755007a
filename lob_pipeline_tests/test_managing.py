"""Naming, sweeping and forgetting variants and days, and what a command does with a setting that it has no use for."""

import re
import shutil

import dagster as dg
import mlflow
import pytest

from lob_pipeline.defs import clearing
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.comparing import paired
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.dagster_oracle import assert_shows_the_store
from lob_pipeline_tests.helpers import (
    TINY,
    lob,
    mlflow_runs,
    select,
    simulated_days,
    small_folder,
    tables,
    walk_forward,
)

A = simulated_days(6, rows=8000)
B = simulated_days(rows=8000, name="B")
SETTINGS = TINY.replace('"ridge", ', "")
RUN = ("run", "--from", "2024-03-01")
CHEAP = ("--only", "trading", "--symbol", "SIMULATED-A", "--set", "trading.rules.fee=0.001")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """With a named variant. Also the views and MLflow's runs from before that variant."""
    folder = small_folder(tmp_path_factory.mktemp("whole"), A + B, SETTINGS)
    lob(folder, *RUN)
    before = tables(folder), mlflow_runs(folder)
    return folder, before, lob(folder, *RUN, *CHEAP, "--name", "cheap")


@pytest.fixture
def folder(whole, tmp_path):
    return DataFolder.open(shutil.copytree(whole[0].root, tmp_path / "copy"))


def assert_dagster_agrees(folder):
    with open_instance(folder) as instance:
        assert_shows_the_store(instance, folder)


def test_a_variant_says_what_differs_wherever_it_shows(whole):
    folder, _, printed = whole
    joined = "SELECT DISTINCT name, setting, value FROM walk_forward_pnl JOIN variants USING (settings_id)"
    assert select(folder, joined) == [("cheap", "trading.rules.fee", "0.001")]
    assert re.search(r"cheap \(quick-\w+: trading.rules.fee = 0.001\)", printed)
    names = [name for name, _ in mlflow_runs(folder)]
    assert "ppo 202 fee=0.001 · SIMULATED-A 2024-03-08 quick" in names
    assert len(names) == len(set(names))
    assert "taken by cheap" in lob(folder, *RUN, *CHEAP[:-1], "trading.rules.fee=0", "--name", "cheap", code=1)
    assert "those of lob.toml" in lob(folder, *RUN, "--name", "plain", code=1)


@pytest.mark.parametrize(
    "command",
    [
        "study trading_states --estimate --set trading.states=[202]",
        "study strategies --estimate --set trading.strategies=imbalance",
        "study ablation --estimate --set study.fees=[0]",
        "run --only recreation --set trading.rules.fee=0",
        "run --set recreation.lobrm.epochs=3",
        "run --set study.seeds=1",
        "ingest --set recreation.train_days=2",
        "sweep recreation.lobrm.epochs=1,3",
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(command, whole):
    name = command.split()[-1].partition("=")[0]
    assert f"would ignore {name}," in lob(whole[0], *command.split(), code=1)


@pytest.mark.parametrize("setting", ["trading.train_days=50", "study.fees=[0]", "trading.ppo.epochs=3"])
def test_one_that_planning_or_work_reads_is_not(setting, whole):
    assert "Estimated time" in lob(whole[0], "study", "costs", "--estimate", "--set", setting)


def test_a_study_may_read_the_other_branchs_settings(whole):
    assert "Estimated time" in lob(whole[0], "study", "cheap_data", "--estimate", "--set=trading.rules.latency_ms=5")


def test_a_sweep_compares_the_same_days(folder):
    printed = lob(folder, "sweep", "trading.rules.fee=0.001,0.003", "--symbol", "SIMULATED-A", "--to", "2024-03-08")
    profit = "SELECT net_cash FROM walk_forward_pnl WHERE symbol = 'SIMULATED-A' AND day(date) = 8"
    (own,), (cheap,) = select(folder, f"{profit} AND fill_model = 'realistic' ORDER BY settings_id")
    (row,) = re.findall(r"(?m)^0\.00\d +quick-.*", printed)
    assert row.split()[2:9] == ["ppo", "202", "retrained", "1", f"{own:.3f}", f"{cheap:.3f}", f"{cheap - own:.3f}"]
    assert "too little data" in row
    assert "cannot be swept" in lob(folder, "sweep", "trading.seeds=0,1", code=1)


def test_a_replay_makes_the_same_trades_at_another_fee(folder):
    runs = mlflow_runs(folder)
    assert "replayed" in lob(folder, "sweep", "trading.rules.fee=0", "--symbol", "SIMULATED-A", "--replay")
    assert mlflow_runs(folder) == runs
    day = "FROM walk_forward_pnl WHERE day(date) = 11 AND fill_model = 'realistic' AND settings_id"
    ((trades, net),) = select(folder, f"SELECT trades, net_cash {day} = 'quick'")
    replayed = f"SELECT trades, net_cash {day} IN (SELECT settings_id FROM variants WHERE setting = 'trading.replay')"
    assert trades
    assert select(folder, replayed) == [(trades, pytest.approx(net + trades * 2 * 0.003))]
    slower = "--set", "trading.rules.latency_ms=5"
    assert " replayed " in lob(folder, "sweep", "trading.rules.fee=0", "--symbol", "SIMULATED-A", "--replay", *slower)
    assert mlflow_runs(folder) == runs


def test_a_paired_interval_is_of_the_differences():
    baseline = [100.0 * day for day in range(10)]
    variant = [value + 1 + day % 2 for day, value in enumerate(baseline)]
    total = paired("x", baseline, variant, is_error=False)
    assert total.variant - total.baseline == 15
    # Student's interval, by hand: 15 ± 2.262 × 0.527 × √10.
    assert total.interval == pytest.approx((11.23, 18.77), abs=0.01)
    assert paired("x", baseline, variant, is_error=True).interval == pytest.approx((1.123, 1.877), abs=0.001)


def test_forgetting_a_variant_leaves_the_folder_as_it_was_before(folder, whole):
    shown = lob(folder, "forget", "--variant", "cheap")
    assert "Nothing was removed" in shown
    assert tables(folder) == tables(whole[0])
    lob(folder, "forget", "--variant", "cheap", "--yes")
    assert "nothing new to compute" in lob(folder, *RUN)
    assert (tables(folder), mlflow_runs(folder)) == whole[1]
    assert select(folder, "FROM variants") == []
    assert "is no variant" in lob(folder, "forget", "--variant", "quick", "--yes", code=1)


def test_forgetting_a_symbol_leaves_no_trace_but_the_users_files(folder):
    lob(folder, "forget", "--symbol", "simulated-a", "--yes")
    lob(folder, *RUN)
    assert select(folder, "SELECT symbol FROM days") == [("SIMULATED-B",)]
    left = [path for path in folder.root.rglob("*SIMULATED-A*") if path.is_file() and path.stat().st_size]
    assert {path.parent for path in left} == {folder.raw}
    assert not [name for name, _ in mlflow_runs(folder) if "SIMULATED-A" in name]
    assert len(list(folder.mlflow.glob("artifacts/*/*"))) == len(mlflow_runs(folder))
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    assert {model.name for model in client.search_registered_models()} == {"SIMULATED-B-ask", "SIMULATED-B-bid"}
    assert_dagster_agrees(folder)
    lob(folder, "ingest", *folder.raw.glob("SIMULATED-A_2024-03-05*"))
    assert select(folder, "SELECT day(date), status FROM days ORDER BY symbol") == [(5, "ok"), (4, "ok")]


def test_forgetting_a_day_takes_what_was_trained_on_it_and_a_run_then_equals_a_folder_without_it(folder, tmp_path):
    lob(folder, "forget", "--symbol", "SIMULATED-A", "--from", "2024-03-05", "--to", "2024-03-05", "--yes")
    assert select(folder, "SELECT DISTINCT symbol FROM recreation_scores") == [("SIMULATED-B",)]
    assert not list(folder.superseded.glob("*/*"))
    assert_dagster_agrees(folder)
    lob(folder, *RUN)
    fresh = small_folder(tmp_path / "fresh", A[:1] + A[2:] + B, SETTINGS)
    lob(fresh, *RUN)
    assert walk_forward(folder) == walk_forward(fresh)
    assert mlflow_runs(folder) == mlflow_runs(fresh)


def test_prune_clears_the_runs_of_replaced_results_and_old_ones_that_no_partition_needs(folder, monkeypatch):
    folder.settings_file.write_text(SETTINGS.replace("window = 10", "window = 5"))
    lob(folder, *RUN, "--only", "recreation")
    before = mlflow_runs(folder)
    monkeypatch.setattr(clearing, "DAYS_KEPT", -1)
    with open_instance(folder) as instance:
        instance.add_run(dg.DagsterRun("catch_up", status=dg.DagsterRunStatus.SUCCESS))
    assert re.search(r"MLflow runs of replaced results +6 .*\nDagster runs .* 1 ", lob(folder, "prune"))
    assert mlflow_runs(folder) == sorted(set(before))
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    assert all(client.get_run(run_id) for (run_id,) in select(folder, "SELECT mlflow_run_id FROM recreation_scores"))
    assert_dagster_agrees(folder)
