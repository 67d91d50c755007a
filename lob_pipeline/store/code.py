"""The users' code behind a data folder's results: where it is looked for, and which revision was seen last."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lob_pipeline.errors import LobError
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.user_code import MissingCode, Source, find_source, load_class, module_of


def code_source(folder: DataFolder, name: str) -> Source:
    root = (folder.base or folder).root
    return find_source(module_of(name), [root / "code", root])


def _notes(folder: DataFolder) -> Path:
    return (folder.base or folder).root / ".code-revisions"


def code_revision(folder: DataFolder, name: str) -> str:
    """A digest of the source of `module:Class`, for a recipe's facts.

    A module that is missing today has the revision that was seen last. Its results so keep their keys, and only
    work that must run it fails.
    """
    note = _notes(folder) / module_of(name)
    seen = note.read_text("utf-8") if note.is_file() else None
    try:
        revision = code_source(folder, name).digest
    except MissingCode:
        if seen is None:
            raise
        return seen
    if revision != seen and folder.is_writable and not folder.base:
        write_atomically(note, revision)
    return revision


def code_revisions(folder: DataFolder) -> dict[str, str]:
    """Of every module that the folder's results have used."""
    return {note.name: code_revision(folder, note.name) for note in _notes(folder).glob("[!.]*")}


def code_files(folder: DataFolder) -> Iterator[Path]:
    """The files of every module that the folder's results have used, of those that are there."""
    for note in _notes(folder).glob("[!.]*"):
        with contextlib.suppress(MissingCode):
            yield from code_source(folder, note.name).files


def load_code(folder: DataFolder, name: str, base: type, revision: str | None = None) -> Any:
    """The class `module:Class`. Work passes the `revision` in its key, so that no other code fills that key."""
    source = code_source(folder, name)
    if revision not in (None, source.digest):
        raise LobError(f"{name} was edited while the command ran, or differs between its hosts. Run it again.")
    return load_class(name, source, base)
