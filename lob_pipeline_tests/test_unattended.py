"""Real days through the real Dagster daemon."""

import shutil

import py7zr
import pytest

from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline_tests.helpers import DRILLS, differing_views, lob_process, select, small_folder, tables, wait_for
from lob_pipeline_tests.ui import serving

pytestmark = pytest.mark.skipif(not DRILLS, reason="takes a quarter of an hour; see `make drills`")
SETTINGS = 'preset = "quick"\nrecreation.lobrm.epochs = 2\n[runtime]\nquiet_seconds = 2\nschedule = "* * * * *"\n'


@pytest.fixture(scope="module")
def pairs(market_data, tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("amzn")
    for archive in market_data.glob("days/*AMZN*"):
        py7zr.unpack_7zarchive(archive, unpacked)
    files = sorted(unpacked.rglob("*.csv"))
    return list(zip(files[::2], files[1::2], strict=True))


def folder_with(root, pairs):
    folder = small_folder(root, settings=SETTINGS)
    for file in (file for pair in pairs for file in pair):
        shutil.copy(file, folder.raw)
    return folder


@pytest.fixture(scope="module")
def one_backfill(pairs, tmp_path_factory):
    folder = folder_with(tmp_path_factory.mktemp("backfill"), pairs)
    lob_process(folder, "run", "--from", "2014-11-03", "--to", "2014-11-18")
    assert select(folder, "SELECT count(DISTINCT date) FROM walk_forward_pnl") == [(7,)]
    return tables(folder)


def test_days_that_arrive_one_by_one_late_or_wrong_end_as_one_backfill(pairs, one_backfill, tmp_path):
    folder, late, corrected = folder_with(tmp_path, []), pairs[5], pairs[3]

    def drop(pair, rows=None):
        for file in pair:
            (folder.raw / file.name).write_text("".join(file.read_text().splitlines(keepends=True)[:rows]))
        wait_for(lambda: Imports(folder).changed(folder.raw.iterdir()) == ({}, []), 300)
        wait_for(lambda: set(ui.statuses("catch_up")) == {"SUCCESS"}, 600)

    with serving(folder) as ui:
        ui.switch_on("sensor", "on_arrival")
        for pair in pairs[:-1]:
            if pair is not late:
                drop(pair, 100_000 if pair is corrected else None)
        drop(late)
    assert differing_views(tables(folder), one_backfill) >= {"days", "recreation_scores", "daily_pnl"}
    shutil.rmtree(folder.dagster / "schedules")  # switches the sensor off
    with serving(folder) as ui:
        ui.switch_on("schedule", "daily")
        drop(corrected)
        drop(pairs[-1])
    assert differing_views(tables(folder), one_backfill) == set()


def test_a_backfill_from_the_ui_gives_the_tables_of_the_command(pairs, one_backfill, tmp_path):
    folder = folder_with(tmp_path, pairs)
    dates = [parse_name(pair[0].name).date for pair in pairs]
    with serving(folder) as ui:
        ui.backfill([f"{date}|AMZN" for date in dates])
        assert ui.finished_backfill(900) == "COMPLETED_SUCCESS"
    assert differing_views(tables(folder), one_backfill) == set()
