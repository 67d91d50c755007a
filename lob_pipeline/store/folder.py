"""The layout of a data folder, and its format version."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lob_pipeline.errors import LobError

FORMAT_VERSION = 1
DATA_DIR_VARIABLE = "LOB_DATA_DIR"


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @classmethod
    def open(cls, path: Path | str | None = None, create: bool = True) -> "DataFolder":
        """`path` defaults to $LOB_DATA_DIR, and then to ./data."""
        folder = cls(Path(path or os.environ.get(DATA_DIR_VARIABLE) or "data").expanduser().resolve())
        marker = folder.root / "format.json"
        if marker.exists():
            version = json.loads(marker.read_text())["format_version"]
            if version != FORMAT_VERSION:
                raise LobError(
                    f"{folder.root} has data format {version}, and this release reads format {FORMAT_VERSION}. "
                    "Upgrade lob_pipeline, or choose another folder with --data."
                )
        elif not create:
            raise LobError(f"{folder.root} holds no results. Run `lob run` first, or name a folder with --data.")
        else:
            folder.raw.mkdir(parents=True, exist_ok=True)
            write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}))
        return folder

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def settings_file(self) -> Path:
        return self.root / "lob.toml"

    @property
    def imported(self) -> Path:
        return self.root / "imported"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def superseded(self) -> Path:
        return self.root / "superseded"

    @property
    def work(self) -> Path:
        """Locks and unfinished work. Nothing here is a result."""
        return self.root / ".work"

    @property
    def catalog(self) -> Path:
        return self.root / "lob.duckdb"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    def lock(self, name: str) -> FileLock:
        """Held across processes, and released by the system if its holder dies."""
        return FileLock(self.work / "locks" / name)

    @contextlib.contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder for the holder of the lock `name`. Whatever a killed holder left there goes."""
        path = self.work / "drafts" / name
        with self.lock(name):
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(parents=True)
            try:
                yield path
            finally:
                shutil.rmtree(path, ignore_errors=True)
