"""The type of the views' size columns. A column has one type for all days, and most folders need only BIGINT."""

from lob_pipeline.store.folder import DataFolder, write_atomically

_MARKER = ".fractional_sizes"


def note_fractional_sizes(folder: DataFolder) -> None:
    """Call it before a day with fractional sizes is published, or the views would round them."""
    if not (folder.results / _MARKER).exists():
        write_atomically(folder.results / _MARKER, "")


def size_type(folder: DataFolder) -> str:
    if (folder.results / _MARKER).exists():
        return "DOUBLE"
    return size_type(folder.base) if folder.base else "BIGINT"
