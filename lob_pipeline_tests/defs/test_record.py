"""Every colour, number and check in Dagster, against the store. test_daemon.py does the same on the real daemon."""

import dataclasses
import datetime as dt
import shutil

import dagster as dg
import numpy as np
import pytest

from lob_pipeline.definitions import defs
from lob_pipeline.defs.instance import open_instance
from lob_pipeline.defs.record import Recorder
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.trading.one_share import backtest
from lob_pipeline_tests.dagster_oracle import (
    ASSETS,
    assert_shows_the_store,
    coloured,
    colours,
    failed_checks,
    figures,
    note,
)
from lob_pipeline_tests.helpers import TINY, level_one, lob, select, simulated_days, small_folder

DAYS = simulated_days(9, rows=8000)
WALK = ("run", "--from", "2024-03-01")


def key(day):
    return f"2024-03-{day:02}|SIMULATED-A"


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("walked"), DAYS[:7], TINY)
    lob(folder, *WALK)
    return folder


@pytest.fixture
def folder(walked, tmp_path, monkeypatch):
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path / "copy"))
    return DataFolder.open(shutil.copytree(walked.root, tmp_path / "copy"))


@pytest.fixture
def instance(folder):
    with open_instance(folder) as opened:
        yield opened


def follow(instance, folder):
    Recorder(instance, folder).record_due(60, 60)


def backfill(instance, first, last, config=None, assets=None):
    tags = {"dagster/asset_partition_range_start": key(first), "dagster/asset_partition_range_end": key(last)}
    tags |= {"dagster/partition/date": key(first)[:10], "dagster/partition/symbol": "SIMULATED-A"}  # as the daemon does
    return defs.resolve_job_def("backfill").execute_in_process(
        {"resources": {"pipeline": {"config": config or {}}}},
        instance=instance,
        tags=tags,
        asset_selection=assets and list(map(dg.AssetKey, assets)),
        raise_on_error=False,
    )


def faults(instance):
    """The failed checks, but for the one that these small models may fail."""
    return {(name, partition) for name, partition in failed_checks(instance) if name != "a_model_beats_the_floors"}


def test_partitions_are_the_dates_with_data_and_green_means_a_result(instance, folder):
    assert instance.get_dynamic_partitions("dates") == [str(day.date) for day in DAYS[:7]]
    assert coloured(instance, "recreation_scores", "MATERIALIZED") == {key(8), key(11), key(12)}
    assert "only used for training" in note(instance, "recreation_scores", key(4))["note"]
    assert colours(instance, "recreated_book") == {}
    assert_shows_the_store(instance, folder)
    assert faults(instance) == set()


def test_a_partition_shows_a_ranked_rounded_table_and_its_time(instance):
    shown = figures(instance, "recreation_scores", key(12))
    errors = [record.data["l1_z"] for record in shown["ranking"].records]
    assert errors == sorted(errors) == [round(error, 4) for error in errors]
    assert (len(errors), shown["fold_date"], shown["seconds"] > 0) == (2, "2024-03-11", True)


def test_a_commands_run_is_named_and_can_be_repeated(instance, folder):
    lob(folder, "run", "--only", "trading", "--to", "2024-03-11", "--set", "trading.rules.fee=0")
    run = instance.get_runs(limit=1)[0]
    tags = {name: run.tags[name] for name in ("user", "symbols", "dates")}
    assert tags == {"user": "lob run", "symbols": "SIMULATED-A", "dates": "2024-03-08 to 2024-03-11"}
    assert (run.job_name, run.is_success) == ("lob_run", True)
    variant = "SELECT * EXCLUDE mlflow_run_id FROM walk_forward_pnl WHERE settings_id <> 'quick' ORDER BY ALL"
    rows = select(folder, variant)
    for path in folder.results.glob("*/*/*/settings_id=quick-*"):
        shutil.rmtree(path)
    assert defs.resolve_job_def("lob_run").execute_in_process(run.run_config, instance=instance).success
    assert select(folder, variant) == rows != []


def test_each_faulty_day_is_red_and_fails_its_own_checks_until_it_is_repaired(instance, folder):
    backwards, shifted = DAYS[7:]
    dataclasses.replace(backwards, messages=backwards.messages[::-1]).write(folder.raw)
    dataclasses.replace(shifted, book=np.roll(shifted.book, 1, axis=0)).write(folder.raw)
    saturday = dataclasses.replace(DAYS[0], date=dt.date(2024, 3, 9)).write(folder.raw)
    simulated_days(name="B", rows=2000)[0].write(folder.raw)  # a later symbol, whose run must not clear the checks
    DAYS[0].write(folder.raw)[1].write_text("cut")
    lob(folder, "ingest", code=1)
    assert_shows_the_store(instance, folder)
    assert coloured(instance, "ticks", "FAILED") == {key(9), key(13), key(14)}
    assert faults(instance) == {
        *(("files_are_readable", key(day)) for day in (9, 13, 14)),
        ("times_are_ordered", key(13)),
        ("message_and_book_agree", key(14)),
        ("no_delivery_was_refused", key(4)),
    }
    assert "time runs backwards" in note(instance, "ticks", key(13))["cause"]
    assert instance.get_dynamic_partitions("dates")[4:7] == ["2024-03-08", "2024-03-09", "2024-03-11"]
    runs = instance.get_runs_count()
    follow(instance, folder)
    assert instance.get_runs_count() == runs

    assert (
        "time runs backwards" in backfill(instance, 4, 13).get_step_failure_events()[0].step_failure_data.error.message
    )
    assert_shows_the_store(instance, folder)

    for path in saturday:
        path.unlink()
    for day in (DAYS[0], backwards, shifted):
        day.write(folder.raw)
    lob(folder, *WALK, "--symbol", "SIMULATED-A")
    assert_shows_the_store(instance, folder)
    assert (faults(instance), "2024-03-09" in instance.get_dynamic_partitions("dates")) == (set(), False)


def test_a_wide_spread_is_a_warning_and_an_empty_day_is_grey(instance, folder):
    wide, empty = DAYS[7:]
    dataclasses.replace(wide, book=wide.book * ([3, 1] * 20), messages=wide.messages * [1, 1, 1, 1, 3, 1]).write(
        folder.raw
    )
    dataclasses.replace(empty, messages=empty.messages[:20], book=empty.book[:20]).write(folder.raw)
    lob(folder, "ingest")
    assert faults(instance) == {("spread_is_one_tick", key(13))}
    assert key(14) not in colours(instance, "snapshots")
    assert "no row survives cleaning" in note(instance, "snapshots", key(14))["note"]


def test_a_changed_setting_marks_what_it_affects_out_of_date(instance, folder):
    folder.settings_file.write_text(TINY + "rules.fee = 0.001")
    follow(instance, folder)
    assert_shows_the_store(instance, folder, out_of_date=["ppo_policies", "backtests"])
    assert faults(instance) == {("is_up_to_date", key(day)) for day in (8, 11, 12)}
    assert "Out of date" in note(instance, "backtests", key(11))["note"]
    assert defs.resolve_job_def("catch_up").execute_in_process(instance=instance).success
    assert_shows_the_store(instance, folder)
    assert (faults(instance), note(instance, "backtests", key(11))) == (set(), {})


def test_a_retired_result_is_never_shown_as_current(instance, folder):
    simulated_days(9, rows=8000, seed=1)[1].write(folder.raw)
    lob(folder, "ingest")
    for asset in ("ask_models", "recreation_scores", "backtests"):
        assert (colours(instance, asset), figures(instance, asset, key(11))) == ({}, {})
        assert instance.get_latest_materialization_event(dg.AssetKey(asset)) is None
    assert "Out of date" in note(instance, "recreation_scores", key(11))["note"]


def test_a_variant_shows_under_its_settings_and_leaves_the_own_result(instance, folder):
    own = figures(instance, "backtests", key(11))
    assert backfill(instance, 4, 12, {"trading": {"rules": {"fee": 0.02}}}).success
    assert figures(instance, "backtests", key(11)) == own
    assert_shows_the_store(instance, folder)
    variant = "FROM walk_forward_pnl WHERE settings_id <> 'quick' AND date = '2024-03-11' AND fill_model = 'realistic'"
    ((settings_id, net_cash),) = select(folder, f"SELECT settings_id, round(net_cash, 4) {variant}")
    shown = note(instance, "backtests", key(11))[f"variant {settings_id} (trading.rules.fee = 0.02)"]
    assert f"net_cash {net_cash}," in shown
    assert net_cash != own["net_cash"]
    for path in folder.results.glob(f"*/*/*/settings_id={settings_id}"):
        shutil.rmtree(path)
    follow(instance, folder)
    assert note(instance, "backtests", key(11)) == {}


def test_damage_is_red_and_a_deleted_result_is_not_green(instance, folder):
    next(folder.results.glob("backtests/*/date=2024-03-11/*/*/trades.parquet")).write_text("cut")
    shutil.rmtree(folder.results / "walk_forward_pnl/symbol=SIMULATED-A/date=2024-03-12")
    follow(instance, folder)
    assert colours(instance, "backtests") == {key(8): "MATERIALIZED", key(11): "FAILED"}
    assert "trades.parquet has 3 bytes" in note(instance, "backtests", key(11))["cause"]
    failed = instance.get_runs(dg.RunsFilter(job_name="failed_partitions"))[0]
    assert defs.resolve_job_def(failed.job_name).execute_in_process(failed.run_config, instance=instance).success
    assert colours(instance, "backtests") == dict.fromkeys([key(8), key(11)], "MATERIALIZED")


def test_work_that_raises_makes_only_its_own_day_red(instance, folder, monkeypatch):
    DAYS[7].write(folder.raw)
    assert defs.resolve_job_def("import_inbox").execute_in_process(instance=instance).success
    with monkeypatch.context() as patch:
        patch.setattr(backtest, "day_totals", lambda *_: 1 / 0)
        assert not backfill(instance, 4, 13).success
    assert {(asset, found) for asset in ASSETS for found in coloured(instance, asset, "FAILED")} == {
        ("backtests", key(13))
    }
    assert colours(instance, "recreated_book") == {}
    assert "ZeroDivisionError" in note(instance, "backtests", key(13))["cause"]
    assert "2024-03-13 backtests" in lob(folder, "status")
    assert backfill(instance, 13, 13, assets=["backtests"]).success
    assert_shows_the_store(instance, folder)


def test_a_day_without_depth_and_the_pooled_model(instance, folder):
    level_one(simulated_days(8, rows=8000, name="B")[7]).write(folder.raw)
    lob(folder, "run")
    assert colours(instance, "recreated_book") == {"2024-03-13|SIMULATED-B": "MATERIALIZED"}
    assert instance.get_materialized_partitions(dg.AssetKey("pooled_model")) == {
        f"2024-03-{day}" for day in (11, 12, 13)
    }


def test_a_wiped_or_lost_record_is_written_again(instance, folder):
    instance.wipe_assets([dg.AssetKey("backtests")])
    instance.report_runless_asset_event(dg.AssetMaterialization("recreation_scores", partition=key(4)))
    follow(instance, folder)
    assert_shows_the_store(instance, folder)
