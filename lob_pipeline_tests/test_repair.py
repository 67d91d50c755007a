"""`lob status` names any damage, and the next run repairs all that can be derived."""

import shutil

import mlflow
import pytest

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.helpers import (
    DRILLS,
    TINY,
    differing_views,
    lob,
    mlflow_runs,
    select,
    simulated_days,
    small_folder,
    tables,
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("whole"), simulated_days(6, rows=8000), TINY)
    lob(folder, "run", "--from", "2024-03-01")
    lob(folder, "run", "--only", "trading", "--set", "trading.rules.fee=0")
    lob(folder, "study", "volume_statistics")
    return folder, tables(folder)


@pytest.fixture
def folder(whole, tmp_path):
    return DataFolder.open(shutil.copytree(whole[0].root, tmp_path / "copy"))


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwrite(path):
    path.write_bytes(bytes(path.stat().st_size))


LOSSES = {
    "deleted": lambda path: path.unlink(),
    "cut": cut,
    "empty": lambda path: path.write_text(""),
    "zeros": overwrite,
}


def assert_repaired(folder, whole):
    lob(folder, "run")
    assert differing_views(tables(folder), whole[1]) == set()
    assert mlflow_runs(folder) == mlflow_runs(whole[0])
    assert "nothing new to compute" in lob(folder, "status")


HARMS = [("deleted", 0), ("cut", 0), ("zeros", 0), ("deleted", 1), ("empty", 1)]  # and whether to the manifest


@pytest.mark.parametrize("turn", range(len(HARMS)) if DRILLS else [0, 3])
def test_a_file_of_a_result_of_every_stage(turn, folder, whole):
    """The stages take the harms in turn, so that over all turns each stage has met each."""
    harmed = []
    for number, stage in enumerate(sorted(folder.results.iterdir()), turn):
        loss, manifest = HARMS[number % len(HARMS)]
        for result in sorted(stage.glob("symbol=SIM*/*/*/*"))[-1:]:
            files = sorted(path for path in result.rglob("*.*") if (path.name == "result.json") == manifest)
            for path in files[:1]:
                LOSSES[loss](path)
                harmed.append(path)
    assert len(harmed) >= 13
    printed = lob(folder, "status", "--symbol", "SIMULATED-A")
    assert [path for path in harmed if str(path.relative_to(folder.root)) not in printed] == []
    assert_repaired(folder, whole)


@pytest.mark.parametrize(
    "part", ["imported", "results", "walked", ".work", "imported/ledger.sqlite", "format.json", "lob.duckdb"]
)
def test_a_whole_part_of_the_folder(part, folder, whole):
    path = folder.root / part
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    lob(folder, "status")
    lob(folder, "prune")
    if part == "results":  # nothing is left to tell of the variant and the study
        lob(folder, "run", "--only", "trading", "--set", "trading.rules.fee=0")
        lob(folder, "study", "volume_statistics")
    assert_repaired(folder, whole)


@pytest.mark.parametrize(
    "harm",
    [
        lambda folder: shutil.rmtree(folder.mlflow),
        lambda folder: shutil.rmtree(folder.mlflow / "artifacts"),
        lambda folder: cut(folder.mlflow_database),
    ],
    ids=["deleted", "artifacts deleted", "database cut"],
)
def test_mlflow_is_written_again_with_the_run_ids_of_the_views(harm, folder, whole):
    harm(folder)
    assert "mlflow/ is missing or damaged" in lob(folder, "status")
    assert_repaired(folder, whole)
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    for run_id, score in select(folder, "SELECT mlflow_run_id, l1_z FROM recreation_scores WHERE split = 'test'"):
        assert client.get_run(run_id).data.metrics["test_l1_z"] == score
    champion = client.get_model_version_by_alias("SIMULATED-A-ask", "champion")
    assert champion.tags["fold_date"] == "2024-03-11"
    assert mlflow.pyfunc.load_model(champion.source)


def test_files_whose_times_alone_have_changed_are_sound(whole, tmp_path):
    folder = DataFolder.open(shutil.copytree(whole[0].root, tmp_path / "copy", copy_function=shutil.copyfile))
    assert "Damage" not in lob(folder, "status")
    assert "nothing new to compute" in lob(folder, "run")
