"""What MLflow has no call for in the data folder's own database: finding it lost, and choosing a run's identifier."""

import contextlib
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.sqlite_files import is_sound


def _marker(folder: DataFolder) -> Path:
    return folder.mlflow / "restoring"


def aliases_folder(folder: DataFolder) -> Path:
    """Notes of where the champions' aliases lie. MLflow takes seconds to load, so they save asking it."""
    return folder.mlflow / "aliases"


def is_lost(folder: DataFolder) -> bool:
    """Ask only of a folder that holds trainings."""
    is_whole = is_sound(folder.mlflow_database) and (folder.mlflow / "artifacts").exists()
    return not is_whole or _marker(folder).exists()


@contextlib.contextmanager
def restoring(folder: DataFolder) -> Iterator[None]:
    """Until the block has finished, the database counts as lost. A damaged one is kept beside the new one."""
    write_atomically(_marker(folder), "")
    shutil.rmtree(aliases_folder(folder), ignore_errors=True)
    set_aside_if_damaged(folder)
    yield
    (folder.mlflow / "artifacts").mkdir(exist_ok=True)
    _marker(folder).unlink()


def set_aside_if_damaged(folder: DataFolder) -> None:
    if folder.mlflow_database.exists() and not is_sound(folder.mlflow_database):
        folder.mlflow_database.replace(folder.mlflow / "damaged.db")


def rename_run(folder: DataFolder, made: str, wanted: str) -> None:
    """Of a run that has only just been created, and so has rows in these two tables alone."""
    with contextlib.closing(sqlite3.connect(folder.mlflow_database, timeout=60)) as connection, connection:
        names = {"made": made, "wanted": wanted}
        connection.execute("UPDATE tags SET run_uuid = :wanted WHERE run_uuid = :made", names)
        connection.execute(
            "UPDATE runs SET run_uuid = :wanted, artifact_uri = replace(artifact_uri, :made, :wanted) "
            "WHERE run_uuid = :made",
            names,
        )
