"""Telling a sound SQLite file from one that is missing, empty or cut short."""

import contextlib
import sqlite3
from pathlib import Path


def read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=600))


def is_sound(path: Path) -> bool:
    """SQLite refuses a file that is shorter than its header says, so this need not read all of it."""
    try:
        with read_only(path) as connection:
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
            has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone() is not None
            return has_tables and path.stat().st_size % page_size == 0
    except sqlite3.OperationalError as error:
        # A killed writer's journal, which the next writer rolls back.
        return error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK
    except sqlite3.DatabaseError:
        return False
