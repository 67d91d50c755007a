"""What Dagster shows, set against what the views hold. The expectations come from SQL, not from the recorder."""

import dagster as dg
import pytest

from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.partitions import SYMBOL_DAYS
from lob_pipeline.pipeline.checks import CHECKS
from lob_pipeline.stages.chain import CHAIN
from lob_pipeline_tests.helpers import select

KEY = "date || '|' || symbol"
BRANCH_ASSETS = [asset.name for branch in ("recreation", "trading") for asset in CHAIN[branch]]
ASSETS = ["ticks", "snapshots", *BRANCH_ASSETS]


def colours(instance, asset):
    """MATERIALIZED, FAILED or IN_PROGRESS, for each partition that is not grey."""
    keys = SYMBOL_DAYS.get_partition_keys(dynamic_partitions_store=instance)
    statuses = instance.get_status_by_partition(dg.AssetKey(asset), keys, SYMBOL_DAYS) or {}
    return {str(key): status.value for key, status in statuses.items() if status}


def coloured(instance, asset, colour):
    return {key for key, found in colours(instance, asset).items() if found == colour}


def _latest(fetch, asset, key):
    records = fetch(dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key]), limit=1).records
    event = records and (records[0].asset_materialization or records[0].asset_observation)
    return {label: value.value for label, value in event.metadata.items()} if event else {}


def figures(instance, asset, key):
    return _latest(instance.fetch_materializations, asset, key)


def note(instance, asset, key):
    return _latest(instance.fetch_observations, asset, key)


def failed_checks(instance):
    """As (check, partition), with the latest result of each."""
    checks = [key for asset in instance.event_log_storage.all_asset_keys() for key in _check_keys(asset)]
    infos = instance.event_log_storage.get_asset_check_partition_info(checks)
    assert all(info.is_current and info.latest_execution_status.value != "PLANNED" for info in infos)
    return {
        (info.check_key.name, info.partition_key) for info in infos if info.latest_execution_status.value == "FAILED"
    }


def _check_keys(asset):
    return [dg.AssetCheckKey(asset, check.name) for check in CHECKS.get(asset.path[0], ())]


def assert_shows_the_store(instance, folder, out_of_date=(), unfinished=False):
    """`out_of_date` names assets whose rows are still in the views. With `unfinished`, a run was cut off, so that a
    fold may exist without its days' scores.
    """
    days = f"SELECT {KEY}, ticks, snapshots FROM days WHERE settings_id = 'default' AND status"
    sound = {key: counts for key, *counts in select(folder, f"{days} = 'ok'")}
    broken = {key for key, *_ in select(folder, f"{days} = 'error'")}
    for index, (asset, label) in enumerate((("ticks", "rows kept"), ("snapshots", "snapshots"))):
        assert colours(instance, asset) == dict.fromkeys(sound, "MATERIALIZED") | dict.fromkeys(broken, "FAILED")
        assert {key: figures(instance, asset, key)[label] for key in sound} == {key: sound[key][index] for key in sound}

    own = f"WHERE settings_id = '{Configuration.load(folder.settings_file).preset}'"
    errors = f"SELECT {KEY}, 'l1_z: ' || model, avg(l1_z) FROM walk_forward_scores {own} GROUP BY ALL"
    profit = (
        f"SELECT {KEY}, 'net_cash', sum(net_cash) FROM walk_forward_pnl {own} AND fill_model = 'realistic' GROUP BY ALL"
    )
    for branch, sql in (("recreation", errors), ("trading", profit)):
        *of_folds, last = (asset.name for asset in CHAIN[branch])
        rows = select(folder, sql)
        scored = {key for key, *_ in rows}
        if unfinished:  # a day counts once every model has scored it
            labels = {label for _, label, _ in rows}
            scored = {key for key in scored if {label for other, label, _ in rows if other == key} == labels}
            assert coloured(instance, last, "MATERIALIZED") <= scored
            scored = coloured(instance, last, "MATERIALIZED")
        for asset in (*of_folds, last):
            expected = {} if asset in out_of_date else dict.fromkeys(scored, "MATERIALIZED")
            found = colours(instance, asset)
            assert {*found.values()} <= {"MATERIALIZED"}, asset
            assert unfinished or found == expected, asset
        for key, label, value in rows:
            if key in scored and last not in out_of_date:
                assert figures(instance, last, key)[label] == pytest.approx(value, abs=1e-4)
