"""Every format but LOBSTER, whose files are already one symbol-day each. A new format is one more line here."""

from pathlib import Path

from lob_pipeline.formats.databento import reader as databento
from lob_pipeline.formats.rows import Reader
from lob_pipeline.formats.tables import reader as tables

# A file goes to the first that takes it, so the reader of any table comes last.
READERS: list[Reader] = [*databento.READERS, tables.TABLES]


def readers_of(path: Path) -> list[Reader]:
    """Those that the file's name allows."""
    return [reader for reader in READERS if path.name.lower().endswith(reader.suffixes)]
