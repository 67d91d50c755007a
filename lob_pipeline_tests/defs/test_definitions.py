import dataclasses
import datetime as dt
import re
import time

import dagster as dg
import numpy as np

from lob_pipeline.definitions import defs
from lob_pipeline.defs.automation import killed_runs, on_arrival
from lob_pipeline.defs.orphans import holder_tags
from lob_pipeline.defs.partitions import DAYS, range_tags
from lob_pipeline.market import calendar
from lob_pipeline.pipeline.pipeline import WORK
from lob_pipeline.store.imports.importing import Imports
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
    assert defs.resolve_job_def("import_inbox").execute_in_process(instance=instance).success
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


def test_each_faulty_day_fails_its_own_checks_and_is_named(tmp_path, monkeypatch):
    sound, backwards, shifted, wide = simulated_days(4, rows=2000)
    days = [
        sound,
        dataclasses.replace(backwards, messages=backwards.messages[::-1]),
        dataclasses.replace(shifted, book=np.roll(shifted.book, 1, axis=0)),
        dataclasses.replace(wide, book=wide.book * ([2, 1] * 20), messages=wide.messages * [1, 1, 1, 1, 2, 1]),
    ]
    small_folder(tmp_path, days)
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    job, instance = defs.resolve_implicit_global_asset_job_def(), dg.DagsterInstance.ephemeral()
    instance.add_dynamic_partitions("symbols", ["SIMULATED-A"])  # a run of ticks imports the inbox itself
    tags = range_tags("SIMULATED-A", DATE, wide.date)
    result = job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("ticks")], tags=tags)
    assert {
        check.check_name: (check.passed, re.findall(r"(?m)^2024-03-(\d\d)", check.description))
        for check in result.get_asset_check_evaluations()
    } == {
        "files_are_readable": (False, ["05", "06"]),
        "times_are_ordered": (False, ["05"]),
        "message_and_book_agree": (False, ["06"]),
        "spread_is_one_tick": (False, ["07"]),
    }


def test_only_a_run_whose_process_is_dead_is_failed_and_the_sensor_then_starts_another(tmp_path, monkeypatch):
    folder, instance = small_folder(tmp_path), dg.DagsterInstance.ephemeral()
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    job, context = defs.resolve_job_def("catch_up"), dg.build_sensor_context(instance=instance)
    runs = [
        instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=tags).run_id
        for tags in (holder_tags(folder), {}, {"lob/holder": "process-gone"})
    ]
    killed_runs(context)
    assert [instance.get_run_by_id(run).is_finished for run in runs] == [False, False, True]
    assert runs[-1] in on_arrival(context).run_key


def test_the_sensor_leaves_a_day_until_both_its_files_have_stopped_growing(tmp_path, monkeypatch):
    folder = small_folder(tmp_path, settings="runtime.quiet_seconds = 1")  # the day is too thin to train on
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    context = dg.build_sensor_context(instance=dg.DagsterInstance.ephemeral())
    book = simulated_days(rows=2000)[0].write(folder.raw)[1]
    time.sleep(1.1)
    book.touch()
    assert "still being written: 2" in on_arrival(context).skip_message
    time.sleep(1.1)
    assert isinstance(on_arrival(context), dg.RunRequest)
    Imports(folder).run([folder.raw])
    assert isinstance(on_arrival(context), dg.RunRequest)  # imported, but not yet brought through the chain
    assert defs.resolve_job_def("catch_up").execute_in_process(instance=context.instance).success
    assert select(folder, "SELECT status FROM days") == [("ok",)]
    assert isinstance(on_arrival(context), dg.SkipReason)
