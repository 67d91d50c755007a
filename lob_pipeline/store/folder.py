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

FORMAT_VERSION = 2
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
    # Set for a temporary folder that shows the base's imports and results, and keeps all new work to itself.
    base: DataFolder | None = None
    stands_in: bool = False  # for a read-only folder of an earlier format, so it is read-only too

    @classmethod
    def at(cls, path: Path | str | None = None) -> DataFolder:
        """`path` defaults to $LOB_DATA_DIR, and then to ./data."""
        return cls(Path(path or os.environ.get(DATA_DIR_VARIABLE) or "data").expanduser().resolve())

    @classmethod
    def open(cls, path: Path | str | None = None, create: bool = True) -> DataFolder:
        """As `at`, but made if it is new. A folder that a user names is opened by `upgrade.open_folder`."""
        folder = cls.at(path)
        if folder.format_version is None:
            if not create:
                demo = cls(folder.root / "demo")
                hint = f" The demo's is {demo.root}." if demo.format_version else ""
                raise LobError(
                    f"{folder.root} holds no results. Run `lob run` first, or name a folder with --data.{hint}"
                )
            folder.mark_format()
        elif folder.format_version > FORMAT_VERSION:
            raise LobError(
                f"{folder.root} has data format {folder.format_version}, and this release reads up to format "
                f"{FORMAT_VERSION}. Upgrade lob_pipeline, or choose another folder with --data."
            )
        if create and folder.is_writable:
            folder.raw.mkdir(exist_ok=True)
        return folder

    @property
    def format_version(self) -> int | None:
        """None for a new folder. Data that has lost its marker counts as the oldest, since upgrades can be repeated."""
        try:
            return int(json.loads((self.root / "format.json").read_bytes())["format_version"])
        except FileNotFoundError, ValueError:
            return 1 if self.imported.exists() else None

    def mark_format(self) -> None:
        write_atomically(self.root / "format.json", json.dumps({"format_version": FORMAT_VERSION}))

    @property
    def is_writable(self) -> bool:
        return not self.stands_in and os.access(self.root, os.W_OK)

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def settings_file(self) -> Path:
        return self.root / "lob.toml"

    @property
    def imported(self) -> Path:
        return (self.base or self).root / "imported"

    def imported_file(self, symbol: str, digest: str | None) -> Path:
        return self.imported / symbol / f"{digest}.parquet"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def summaries(self) -> Path:
        return self.root / "summaries"

    @property
    def behind(self) -> Path:
        """It has a file STAGE/SYMBOL for each summary that may lack a change."""
        return self.summaries / ".behind"

    @property
    def variants(self) -> Path:
        return self.root / "variants"

    def status_note(self, symbol: str) -> Path:
        return self.work / "status" / symbol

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
    def mlflow_database(self) -> Path:
        return self.mlflow / "mlflow.db"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    def lock(self, name: str) -> BaseFileLock:
        """Held across processes, and released by the system if its holder dies."""
        return FileLock(self.locks / name, poll_interval=0.005)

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
