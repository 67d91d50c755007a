"""Finds the files that some reader takes, and converts each into the Parquet files of its symbol-days."""

import datetime as dt
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lob_pipeline.errors import LobError
from lob_pipeline.formats.days.pieces import Piece
from lob_pipeline.formats.days.routing import Router
from lob_pipeline.formats.days.rules import ImportRules
from lob_pipeline.formats.lobster import sources as lobster
from lob_pipeline.formats.lobster.names import EXPECTED_NAME
from lob_pipeline.formats.readers import readers_of
from lob_pipeline.formats.rows import Reading
from lob_pipeline.market.faults import DataError

KNOWN_FILES = (
    "tables in CSV or Parquet, Databento's DBN, and LOBSTER files, in their .7z or .zip or named " + EXPECTED_NAME
)
_READ_ONLY_IF_NAMED = (".txt", ".tar.gz")  # in a folder, such a file is rarely a table


@dataclass(frozen=True)
class Delivery:
    """What one source held."""

    files: list[lobster.Converted] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # members of an archive that look like data but were not read
    pieces: list[tuple[str, dt.date, Piece]] = field(default_factory=list)  # each with its symbol and date
    folder: Path = Path()  # holds the pieces' files, in a folder for each symbol
    unplaced: Mapping[str, int] = field(default_factory=dict)  # rows that belong to no day, by reason
    passed_over: list[str] = field(default_factory=list)  # the symbols that the rules do not ask for


def find_sources(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The files at or under `paths` that can be imported, and the other files there that look like data."""
    sources = []
    unread = []
    for path in paths:
        if not path.exists():
            raise LobError(f"{path}: no such file or folder. Check the path.")
        if not path.is_dir():
            if not lobster.is_source(path) and not readers_of(path):
                raise LobError(f"{path}: no reader takes a file of this name. They take {KNOWN_FILES}.")
            sources.append(path.parent.resolve() / path.name)
            continue
        for file in _files_under(path):
            if lobster.is_source(file) or (readers_of(file) and not file.name.lower().endswith(_READ_ONLY_IF_NAMED)):
                sources.append(file)
            elif lobster.looks_like_data(file.name):
                unread.append(file)
    return sorted(set(sources), key=str), sorted(unread)


def _files_under(folder: Path) -> Iterable[Path]:
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        real = Path(parent).resolve()  # however its path is spelled, a file is one source
        yield from (real / name for name in files if not name.startswith("."))


def follows_rules(source: Path) -> bool:
    """Whether its import depends on `ImportRules`. A LOBSTER file's name says which day it is."""
    if source.suffix.lower() == ".zip":  # LOBSTER's, unless a reader knows what it holds
        return any(reader.recognizes(source) for reader in readers_of(source))
    return not lobster.is_source(source)


def rules_key(source: Path, rules: ImportRules, symbols: Iterable[str]) -> str:
    """It changes when the source, which holds `symbols`, must be read again."""
    if not follows_rules(source):
        return ""
    uses_layouts = any(reader.uses_layouts for reader in readers_of(source))
    return rules.key(sorted({*symbols}), rules.layouts if uses_layouts else ())


def convert_source(source: Path, scratch: Path, rules: ImportRules | None = None) -> Delivery:
    """Write what `source` holds into `scratch`. Raises if it is unreadable as a whole."""
    if not os.access(source, os.R_OK):
        raise DataError("it cannot be read. Check its permissions.")
    if not follows_rules(source):
        return Delivery(*lobster.convert_files(source, scratch))
    rules = rules or ImportRules()
    reader = next((reader for reader in readers_of(source) if reader.recognizes(source)), None)
    if reader is None:
        raise DataError(f"no reader knows its content. They take {KNOWN_FILES}.")
    with Router(scratch, rules, reader.most_rows) as router:
        is_trades = str(source.resolve()) == rules.trades_file
        for rows in reader.read(source, Reading(router.folder, rules.layouts, rules.symbol, rules.date, is_trades)):
            router.add(rows)
        pieces = router.finish()
    return Delivery(pieces=pieces, folder=router.folder, unplaced=router.unplaced, passed_over=router.passed_over)
