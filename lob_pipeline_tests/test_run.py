"""`lob run` and `lob sql`, as a user meets them."""

import dataclasses

import dagster as dg
import duckdb
import mlflow
import pytest

from lob_pipeline import api
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.store.views.tables import CHAIN_TABLES, TABLES
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.helpers import DATE, lob, lob_process, mlflow_runs, select, simulated_days, small_folder, tables


def test_every_view_of_the_chain_has_rows_in_the_catalog(finished_run):
    with duckdb.connect(finished_run[0].catalog, read_only=True) as catalog:
        assert {name for (name,) in catalog.sql("SHOW TABLES").fetchall()} == {*TABLES, "variants"}
        assert [table.name for table in CHAIN_TABLES if not catalog.sql(f"FROM {table.name} LIMIT 1").fetchall()] == [
            "recreated_book",
            "orders",
            "strategy_trials",
        ]
        assert 15 < catalog.sql("SELECT avg(ask_price) FROM snapshots").fetchall()[0][0] < 30


def test_the_fold_in_force_is_trained_and_says_how_it_was_split(finished_run):
    folder, printed = finished_run
    assert select(
        folder, "SELECT symbol, day(fold_date), split_kind, count(*) FROM recreation_scores GROUP BY ALL ORDER BY 1"
    ) == [
        ("SIMULATED-A", 11, "by_day", 12),
        ("SIMULATED-B", 4, "within_day", 12),
    ]
    assert "60/20/20 within the day: SIMULATED-B" in printed


def test_trades_sum_to_the_days_profit_under_both_fill_models(finished_run):
    totals = """SELECT any_value(d.net_ticks), sum(t.net_ticks), any_value(d.trades), count(*)
        FROM daily_pnl d JOIN trades t USING (symbol, fill_model, date) GROUP BY symbol, fill_model, date"""
    rows = select(finished_run[0], totals)
    assert len(rows) == 6
    assert all(day == pytest.approx(summed) and trades == count for day, summed, trades, count in rows)


def test_the_stored_policy_earns_its_backtests_profit_in_the_environment(tmp_path):
    folder, symbol = small_folder(tmp_path, simulated_days()), "SIMULATED-A"
    lob(folder, "run", "--only", "trading", "--set", "trading.ppo.sample_actions=false")
    options = {"settings": {"trading.ppo.sample_actions": False}, "data": folder.root}
    policy, market = api.trading_policy(symbol, **options), api.trading_env(symbol, "test", **options)
    (observation, _), net_ticks, finished = market.reset(), 0, False
    while not finished:
        observation, reward, finished, _, _ = market.step(policy.predict(observation, deterministic=True)[0])
        net_ticks += reward
    ((trades, stored),) = select(folder, "SELECT trades, net_ticks FROM daily_pnl WHERE fill_model = 'realistic'")
    assert trades > 0
    assert net_ticks == pytest.approx(stored)
    with pytest.raises(LobError, match="no policy of state 203"):
        api.trading_policy(symbol, 203, **options)


def test_mlflow_holds_each_training_and_dagster_links_to_it(finished_run):
    folder, _ = finished_run
    chosen = "FROM recreation_scores WHERE model = 'lobrm_decay_t' AND split = 'test' AND side = 'ask'"
    ((run_id, score),) = select(folder, f"SELECT mlflow_run_id, l1_z {chosen} AND symbol = 'SIMULATED-B'")
    client = mlflow.MlflowClient(embedded_uri(folder))
    run = client.get_run(run_id)
    assert (run.info.status, run.data.metrics["test_l1_z"]) == ("FINISHED", score)
    assert {"seed", "data_fingerprint", "recreation.lobrm.epochs"} <= run.data.params.keys()
    assert len(client.get_metric_history(run_id, "validation_loss")) == 2
    assert client.list_artifacts(run_id, "model")
    with open_instance(folder) as instance:
        records = instance.fetch_materializations(dg.AssetKey("ask_models"), limit=9).records
    links = [record.asset_materialization.metadata["MLflow run: ask lobrm_decay_t"].url for record in records]
    assert any(f"/runs/{run_id}" in link for link in links)


def test_an_unchanged_rerun_launches_nothing(finished_run):
    folder = finished_run[0]
    with open_instance(folder) as instance:
        before = instance.get_runs_count(), mlflow_runs(folder), tables(folder)
        assert "nothing new to compute" in lob(folder, "run")
        assert (instance.get_runs_count(), mlflow_runs(folder), tables(folder)) == before


def test_thin_shallow_and_broken_days_are_named_and_the_rest_goes_on(tmp_path):
    day, thin = simulated_days()[0], simulated_days(rows=1000, name="THIN")[0]
    folder = small_folder(tmp_path, [thin])
    write_pair(folder.raw, "INF", DATE, day.messages, day.book[:, :20])
    write_pair(folder.raw, "NA", DATE, day.messages, day.book[:, :4])
    write_pair(folder.raw, "BRK.B", DATE, day.messages, day.book[:-1])
    printed = lob(folder, "run", "--set", "recreation.models=median", code=1)
    assert select(folder, "SELECT DISTINCT symbol FROM daily_pnl") == [("INF",)]
    assert "NA 2024-03-04, recreation: the file has 1 of the 5 levels" in printed
    assert "too few for one window of 10" in printed
    assert "BRK.B_2024-03-04_34200000_57600000_orderbook_10.csv has" in printed
    assert select(folder, "SELECT DISTINCT symbol FROM recreation_scores") == [("INF",)]
    assert select(folder, "SELECT symbol FROM days WHERE status <> 'ok'") == [("BRK.B",)]


def test_first_mistakes(tmp_path, finished_run):
    assert "There is no data in" in lob(tmp_path, "run", code=1)
    assert "no such file" in lob(tmp_path, "run", tmp_path / "absent", code=1)
    assert "Did you mean 'ridge'" in lob(tmp_path, "run", "--set", "recreation.models=rige", code=1)
    assert "Did you mean 'SIMULATED-B'" in lob(finished_run[0], "run", "--symbol", "simulatedb", code=1)
    (tmp_path / "format.json").write_text('{"format_version": 99}')
    assert "has data format 99" in lob(tmp_path, "run", code=1)


def learned(folder):
    weights = {str(path.relative_to(folder.root)): path.read_bytes() for path in folder.results.rglob("*.safetensors")}
    validation = "SELECT side, model, l1_z FROM recreation_scores WHERE split = 'validation'"
    rows = [sorted(select(folder, sql)) for sql in ("FROM volume_stats", "FROM segments", validation)]
    assert weights
    return weights, rows


def test_rewriting_the_test_part_changes_no_statistic_weight_or_segment(finished_run, tmp_path):
    """The second folder also uses real workers, and another number of them."""
    folder = finished_run[0]
    ((row,),) = select(  # the last row before either branch's test part
        folder,
        """SELECT max(row) FROM ticks WHERE symbol = 'SIMULATED-B' AND (
            time_ns < (SELECT min(time_ns) FROM windows WHERE symbol = ticks.symbol AND split = 'test')
            OR row < (SELECT min(row) FROM ticks t WHERE t.symbol = ticks.symbol)
                + (SELECT max(start) FROM folds WHERE symbol = ticks.symbol))""",
    )
    lone = simulated_days(name="B")[0]
    book = lone.book.copy()
    book[row + 1 :, 5::2] *= 3
    days = [*simulated_days(6)[:5], simulated_days(6, seed=5)[5], dataclasses.replace(lone, book=book)]
    rewritten = small_folder(tmp_path, days)
    lob_process(rewritten, "run", "--set", "runtime.workers=1")
    assert learned(rewritten) == learned(folder)
    test_scores = "SELECT l1_z FROM recreation_scores WHERE split = 'test'"
    assert not set(select(rewritten, test_scores)) & set(select(folder, test_scores))
