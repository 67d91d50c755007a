import datetime as dt

import dagster as dg

from lob_pipeline.definitions import defs
from lob_pipeline.defs.partitions import DAYS, range_tags
from lob_pipeline.market import calendar
from lob_pipeline.stages.pipeline import WORK
from lob_pipeline_tests.helpers import DATE, select, simulated_days, small_folder


def test_the_asset_graph():
    dg.Definitions.validate_loadable(defs)
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    assert specs.keys() == {"lobster_files", "pooled_model", *WORK}
    assert all(spec.description for spec in specs.values())
    parents = {name: sorted(dep.asset_key.path[0] for dep in spec.deps) for name, spec in specs.items()}
    assert {name: parents[name] for name in parents if not name.startswith("study_")} == {
        "lobster_files": [],
        "ticks": ["lobster_files"],
        "snapshots": ["ticks"],
        "recreation_fold": ["snapshots"],
        "standardized_snapshots": ["recreation_fold"],
        "windows": ["standardized_snapshots"],
        "ask_models": ["windows"],
        "bid_models": ["windows"],
        "recreation_scores": ["ask_models", "bid_models"],
        "champions": ["ask_models", "bid_models"],
        "pooled_model": ["snapshots"],
        "recreated_book": ["champions", "pooled_model", "ticks"],
        "trading_fold": ["snapshots"],
        "segments": ["ticks", "trading_fold"],
        "ppo_policies": ["segments"],
        "backtests": ["ppo_policies"],
    }


def test_partitions_are_trading_days():
    days = DAYS.get_partition_keys_in_range(dg.PartitionKeyRange("2023-11-22", "2023-11-27"))
    assert days == ["2023-11-22", "2023-11-24", "2023-11-27"]
    dates = [dt.date(2014, 11, day) for day in (13, 17, 28)]
    assert calendar.spans(dates, bridged=2) == [(dates[0], dates[1]), (dates[2], dates[2])]


def test_the_launchpad_makes_a_variant_and_a_day_without_a_file_succeeds(tmp_path, monkeypatch):
    folder = small_folder(tmp_path, simulated_days(rows=2000))
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    job, instance = defs.resolve_implicit_global_asset_job_def(), dg.DagsterInstance.ephemeral()
    assert job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("lobster_files")]).success
    result = job.execute_in_process(
        {"resources": {"pipeline": {"config": {"market": {"open_margin_minutes": 0}}}}},
        instance=instance,
        asset_selection=[dg.AssetKey("snapshots")],
        tags=range_tags("SIMULATED-A", DATE, DATE.replace(day=5)),
    )
    shown = {event.partition: event.metadata for event in result.asset_materializations_for_node("snapshots")}
    assert shown["2024-03-05|SIMULATED-A"]["note"].value == "no file for this day"
    ((settings_id, ticks),) = select(folder, "SELECT settings_id, ticks FROM days")
    assert settings_id.startswith("default-")
    assert shown["2024-03-04|SIMULATED-A"]["ticks"].value == ticks
