"""`lob status` and `lob prune`."""

import re
import shutil

import pytest

from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.helpers import SMALL, lob, simulated_days, small_folder, tables

DAYS = simulated_days(9, rows=8000)
RUN = ("run", "--from", "2024-03-01", "--only", "recreation")
SETTINGS = SMALL.replace('"lobrm_decay_t", "ridge", ', "")


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """Nine trading days, of which the third and fourth have no file and the last is broken."""
    folder = small_folder(tmp_path_factory.mktemp("walked"), DAYS[:2] + DAYS[4:], SETTINGS)
    DAYS[-1].write(folder.raw)[1].unlink()
    (folder.raw / "cut.zip").write_bytes(b"PK")
    lob(folder, *RUN, code=1)
    return folder


@pytest.fixture
def folder(walked, tmp_path):
    return DataFolder.open(shutil.copytree(walked.root, tmp_path / "copy"))


def row(printed):
    return re.search(r"(?m)^SIMULATED-A +2024-03-04 +2024-03-14 (.*)", printed)[1].split()


def test_status_shows_coverage_gaps_and_failures(walked):
    printed = lob(walked, "status")
    assert row(printed) == ["7", "6", "2", "2/2", "0/2", "0", "1"]
    assert "SIMULATED-A: 2024-03-06 to 2024-03-07" in printed
    assert "its orderbook file is missing" in printed
    assert "cut.zip: it is damaged" in printed
    assert "Did you mean 'SIMULATED-A'" in lob(walked, "status", "--symbol", "simulated", code=1)


def test_status_counts_what_a_changed_setting_makes_stale_and_changes_nothing(folder):
    before = tables(folder)
    folder.settings_file.write_text(SETTINGS.replace("window = 10", "window = 5"))
    # Of the one fold: its standardization, windows and champions, its two days' rows in the walk-forward view,
    # and each side's model, package and two scorings.
    assert row(lob(folder, "status"))[3:6] == ["0/2", "0/2", "13"]
    assert tables(folder) == before


def test_a_day_is_not_scored_until_every_model_has_scored_it(folder):
    folder.settings_file.write_text(SMALL)
    assert row(lob(folder, "status"))[3] == "0/2"


def test_status_points_to_other_presets_and_to_settings_of_no_symbol(folder):
    folder.settings_file.write_text(SETTINGS + "[symbols.SIMULATED-AA.market]\ntick_size = 0.05")
    printed = lob(folder, "status", "--preset", "standard")
    assert "`--preset quick` counts" in printed
    assert "--preset standard` does it" in printed
    assert "SIMULATED-AA. Did you mean 'SIMULATED-A'?" in printed


def test_a_walk_names_its_folds_and_days_and_a_range_without_data_fails(folder):
    for path in (folder.raw / "cut.zip", *folder.raw.glob("*2024-03-14*")):
        path.unlink()
    DAYS[-1].write(folder.raw)
    DAYS[2].write(folder.raw)
    DAYS[3].write(folder.raw)
    assert re.search(r"SIMULATED-A +2024-03-08 to 2024-03-11 +by day +median +5 ", lob(folder, *RUN))
    assert "runs from 2024-03-04 to 2024-03-14" in lob(folder, "run", "--from", "2024-04-01", code=1)


def test_prune_removes_only_what_a_correction_superseded(folder):
    simulated_days(9, rows=8000, seed=1)[7].write(folder.raw)
    lob(folder, "ingest", code=1)
    before, files = tables(folder), set(folder.root.rglob("*.parquet"))
    assert re.search(r"superseded results +5 .*\nreplaced imports +2 ", lob(folder, "prune", "--dry-run"))
    assert set(folder.root.rglob("*.parquet")) == files
    (users := folder.superseded / "SIMULATED-A/notes.txt").write_text("mine")
    lob(folder, "prune")
    assert list(folder.superseded.glob("*/*")) == [users]
    assert len(list(folder.imported.glob("*/*.parquet"))) == 13
    assert tables(folder) == before
