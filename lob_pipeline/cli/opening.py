"""How every command opens its data folder."""

import sys
from pathlib import Path

from lob_pipeline.errors import LobError
from lob_pipeline.store.folder import FORMAT_VERSION, DataFolder
from lob_pipeline.store.views.catalog import refresh_catalog
from lob_pipeline.upgrade.opening import dagster_is_behind, open_folder


def open_data(path: Path | str | None, create: bool = True) -> DataFolder:
    """Upgraded if it is of an earlier format, and repointed if it has moved."""
    found = DataFolder.at(path).format_version
    folder = open_folder(path, create)
    if found and found < FORMAT_VERSION and not folder.stands_in:
        print(
            f"Upgraded {folder.root} from data format {found} to {FORMAT_VERSION}, which earlier releases cannot open.",
            file=sys.stderr,
        )
    refresh_catalog(folder)
    if dagster_is_behind(folder) and folder.is_writable:
        from lob_pipeline.defs.instance import open_instance

        open_instance(folder).dispose()
    return folder


def check_writable(folder: DataFolder) -> None:
    if not folder.is_writable:
        raise LobError(f"{folder.root} is read-only. Copy it to a place where you can write.")
