"""Repoints the MLflow database of a moved or copied data folder at the artifacts in its new place."""

import contextlib
import sqlite3

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.sqlite_files import is_sound

_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(folder: DataFolder) -> None:
    """MLflow stores the absolute path of each artifact and has no call to change it, so its tables are edited."""
    database, here = folder.mlflow_database, (folder.mlflow / "artifacts").as_uri()
    if not is_sound(database):
        return
    with folder.lock("mlflow"), contextlib.closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = (location for (location,) in connection.execute("SELECT artifact_location FROM experiments"))
        for old in {location.rpartition("/")[0] for location in locations} - {here}:
            if not old.endswith("/mlflow/artifacts"):
                continue
            for table, column in _ARTIFACT_COLUMNS:
                moved = f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1"
                connection.execute(moved, [here, len(old) + 1, old])
