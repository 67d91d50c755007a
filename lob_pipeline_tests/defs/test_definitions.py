"""The asset graph, the launchpad and the sensors."""

import time

import dagster as dg
import pytest

from lob_pipeline.configuration import Configuration, setting_fields
from lob_pipeline.definitions import defs
from lob_pipeline.defs.automation import follow_store, on_arrival
from lob_pipeline.defs.orphans import holder_tags
from lob_pipeline.defs.resources import PipelineResource, resource_config
from lob_pipeline.settings import Settings
from lob_pipeline.stages.chain import ASSETS
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline_tests.helpers import select, simulated_days, small_folder


def test_the_asset_graph():
    dg.Definitions.validate_loadable(defs)
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    assert specs.keys() == {"lobster_files", *ASSETS}
    assert all(spec.description for spec in specs.values())
    parents = {name: sorted(dep.asset_key.path[0] for dep in spec.deps) for name, spec in specs.items()}
    expected = {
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
        "recreated_book": ["champions", "pooled_model"],
        "trading_fold": ["snapshots"],
        "segments": ["trading_fold"],
        "ppo_policies": ["segments"],
        "backtests": ["ppo_policies"],
        "study_ablation": ["recreation_scores"],
        "study_costs": ["ppo_policies"],
        "study_price_trend": ["windows"],
        "study_recreated_depth": ["champions"],
        "study_trading_states": ["backtests"],
    }
    assert {name: parents[name] for name in expected} == expected


def test_every_setting_goes_through_the_launchpad_and_none_is_set_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    seen = []

    @dg.op
    def look(pipeline: PipelineResource):
        with pipeline.open() as opened:
            seen.append(opened.configuration)

    @dg.job(resource_defs={"pipeline": PipelineResource.configure_at_launch()})
    def looking():
        look()

    everything = {name: field.default for name, field in setting_fields() if field.default not in (None, {})}
    everything["trading.parameters.my.module:Mine.enter"] = 0.4
    for overrides in ({}, everything | {"market.tick_size": 0.05}):
        config = resource_config(Configuration("paper", overrides))
        looking.execute_in_process({"resources": {"pipeline": {"config": config}}})
        assert (seen[-1].preset, seen[-1].overrides.keys()) == ("paper", overrides.keys())
    expected = Settings(trading={"parameters": {"my.module:Mine.enter": 0.4}})
    assert seen[-1].settings().model_dump(exclude={"market"}) == expected.model_dump(exclude={"market"})
    assert not list(tmp_path.glob("imported"))


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setenv("LOB_DATA_DIR", str(tmp_path))
    return dg.build_sensor_context(instance=dg.DagsterInstance.ephemeral())


def test_only_a_run_whose_process_is_dead_is_failed_and_the_sensor_then_starts_another(context, tmp_path):
    folder, instance = small_folder(tmp_path), context.instance
    alive, unstarted, reexecuted, dead = (f"00000000-0000-4000-8000-00000000000{number}" for number in range(4))
    ((tag, _),) = holder_tags(folder, alive).items()
    gone = {tag: f"{dead} process-gone"}
    runs = {alive: holder_tags(folder, alive), unstarted: {}, reexecuted: gone, dead: gone}
    for run_id, tags in runs.items():
        job = defs.resolve_job_def("catch_up")
        instance.create_run_for_job(job, run_id=run_id, status=dg.DagsterRunStatus.STARTED, tags=tags)
    follow_store(context)
    assert [instance.get_run_by_id(run).is_finished for run in runs] == [False, False, False, True]
    assert dead in on_arrival(context).run_key


def test_the_sensor_waits_for_files_to_stop_growing_and_follows_each_change_of_setting(context, tmp_path):
    settings = "runtime.quiet_seconds = 1\n"
    folder = small_folder(tmp_path, settings=settings)  # the day is too thin to train on
    book = simulated_days(rows=2000)[0].write(folder.raw)[1]
    time.sleep(1.1)
    book.touch()
    assert "still being written: 2" in on_arrival(context).skip_message
    time.sleep(1.1)
    assert isinstance(on_arrival(context), dg.RunRequest)
    Imports(folder).run([folder.raw])  # imported, but not yet brought through the chain
    run_keys = set()
    for change in ("", "trading.rules.fee = 0.001", ""):
        folder.settings_file.write_text(settings + change)
        run_keys.add(on_arrival(context).run_key)
        assert defs.resolve_job_def("catch_up").execute_in_process(instance=context.instance).success
        assert isinstance(on_arrival(context), dg.SkipReason)
    assert len(run_keys) == 3
    assert select(folder, "SELECT status FROM days") == [("ok",)]
