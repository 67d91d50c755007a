"""Opens a data folder of any released format."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from lob_pipeline.store.folder import FORMAT_VERSION, DataFolder, write_atomically


def open_folder(path: Path | str | None = None, create: bool = True) -> DataFolder:
    """One of an earlier format is upgraded in place. If it is read-only, a temporary stand-in is upgraded instead."""
    folder = DataFolder.open(path, create)
    if folder.format_version == FORMAT_VERSION:
        return folder
    from lob_pipeline.upgrade.format_1 import upgrade_format_1

    if not folder.is_writable:
        folder = DataFolder(Path(_stand_in(folder).name, "data"), stands_in=True)
    with folder.lock("upgrade"):
        if folder.format_version != FORMAT_VERSION:
            upgrade_format_1(folder)
            if not folder.stands_in:
                write_atomically(_dagster_marker(folder), "")
            folder.mark_format()
    return folder


@functools.cache
def _stand_in(folder: DataFolder) -> tempfile.TemporaryDirectory:
    """Its files are links. The upgrade replaces a file as a whole, so it never writes through one."""
    scratch = tempfile.TemporaryDirectory(prefix="lob-")
    unneeded = shutil.ignore_patterns(
        *(path.name for path in (folder.work, folder.dagster, folder.raw, folder.catalog))
    )
    shutil.copytree(folder.root, Path(scratch.name, "data"), ignore=unneeded, copy_function=os.symlink)
    for directory in Path(scratch.name).rglob("*/"):
        directory.chmod(0o700)
    return scratch


def _dagster_marker(folder: DataFolder) -> Path:
    return folder.root / "dagster-is-behind"


def dagster_is_behind(folder: DataFolder) -> bool:
    """Whether Dagster's record is still that of an earlier format. A notebook's upgrade does not load Dagster."""
    return _dagster_marker(folder).exists()


def note_dagster_is_upgraded(folder: DataFolder) -> None:
    _dagster_marker(folder).unlink(missing_ok=True)
