"""The layout of a data folder, and its format version."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from lob_pipeline.errors import LobError

FORMAT_VERSION = 1
DATA_DIR_VARIABLE = "LOB_DATA_DIR"


def flush_to_disk(file: Path) -> None:
    """Without it, a power cut soon after a rename can leave the new name on an empty file."""
    with file.open("rb") as opened:
        os.fsync(opened.fileno())


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        unfinished.write_text(text, encoding="utf-8")
        flush_to_disk(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @classmethod
    def at(cls, path: Path | str | None = None) -> "DataFolder":
        """`path` defaults to $LOB_DATA_DIR, and then to ./data."""
        return cls(Path(path or os.environ.get(DATA_DIR_VARIABLE) or "data").expanduser().resolve())

    @classmethod
    def open(cls, path: Path | str | None = None, create: bool = True) -> "DataFolder":
        """As `at`, but made if it is new, and checked to be of this format."""
        folder = cls.at(path)
        marker = folder.root / "format.json"
        if marker.exists():
            version = json.loads(marker.read_text())["format_version"]
            if version != FORMAT_VERSION:
                raise LobError(
                    f"{folder.root} has data format {version}, and this release reads format {FORMAT_VERSION}. "
                    "Upgrade lob_pipeline, or choose another folder with --data."
                )
        elif not create:
            demo = folder.root / "demo"
            hint = f" The demo's is {demo}." if (demo / marker.name).exists() else ""
            raise LobError(f"{folder.root} holds no results. Run `lob run` first, or name a folder with --data.{hint}")
        else:
            write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}))
        folder.raw.mkdir(exist_ok=True)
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

    def imported_file(self, symbol: str, digest: str | None) -> Path:
        return self.imported / symbol / f"{digest}.parquet"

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
    def locks(self) -> Path:
        return self.work / "locks"

    @property
    def drafts(self) -> Path:
        return self.work / "drafts"

    @property
    def checkpoints(self) -> Path:
        return self.work / "checkpoints"

    @property
    def catalog(self) -> Path:
        return self.root / "lob.duckdb"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    def lock(self, name: str) -> BaseFileLock:
        """Held across processes, and released by the system if its holder dies."""
        return FileLock(self.locks / name, poll_interval=0.005)

    def mirror_lock(self, symbol: str) -> BaseFileLock:
        """Held while MLflow is told of the symbol's results."""
        return self.lock(f"mirror-{symbol}")

    def lock_is_held(self, name: str) -> bool:
        with contextlib.suppress(Timeout), self.lock(name).acquire(blocking=False):
            return False
        return True

    @contextlib.contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder for the holder of the lock `name`. Whatever a killed holder left there goes."""
        path, lock = self.drafts / name, self.lock(name)
        with lock:
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(parents=True)
            try:
                yield path
            finally:
                shutil.rmtree(path, ignore_errors=True)
                Path(lock.lock_file).unlink(missing_ok=True)  # anyone waiting sees this, and makes a new one

    def has_draft(self, name: str) -> bool:
        """Whether that scratch folder is in use, or its last user was killed."""
        return (self.drafts / name).exists()

    def discard(self, path: Path) -> None:
        """Delete a file or folder so that no part of it is ever left under its name. It needs no free space."""
        if path.is_dir():
            self.drafts.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(path.rename(self.drafts / uuid.uuid4().hex), ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
