"""A file as the view `source`, on a DuckDB connection that can read that file and touch no other."""

import collections
import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.errors import is_disk_full
from lob_pipeline.formats.tables import cells
from lob_pipeline.formats.tables.header import Header, read_header
from lob_pipeline.formats.tables.macros import CREATE_MACROS
from lob_pipeline.formats.tables.tolerance import BadRows, is_tolerable
from lob_pipeline.market.faults import DataError

MEMORY_LIMIT = "1GB"  # beyond it, a layout that sorts or joins works on disk
SAMPLE_ROWS = 200
_MOST_THREADS = 4
_MOST_REJECTS = 100_000
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Source:
    """In a CSV file every column is text, until `infer_types`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, link: Path) -> None:
        self.connection = connection
        self.link = link
        self.header = None if link.suffix == ".parquet" else read_header(link)  # only a CSV file has one
        connection.execute(f"CREATE VIEW file AS {_csv(link, self.header) if self.header else _parquet(link)}")
        self.columns = connection.sql("FROM file").columns
        self._types: dict[str, str] = {}
        self.show_as_saved()

    def show_as_saved(self) -> None:
        self._define("*", "true")

    def infer_types(self) -> None:
        """From the first rows, which is enough to tell whether a layout fits."""
        if not self.header:
            return
        rows = self.connection.sql(f"FROM file LIMIT {SAMPLE_ROWS}").fetchall()
        for place, column in enumerate(self.columns):
            sample = [row[place] for row in rows]
            is_code = any(re.match(r"\s*0\d+\s*$", cell or "") for cell in sample)  # such as the symbol 000001
            self._types[column] = "VARCHAR" if is_code else cells.type_of(sample)
        self._define_typed([])

    def confirm_types(self, bad_rows: BadRows) -> int:
        """Check them against the whole file, and leave out the few rows that do not fit. Returns how many are left."""
        typed = [column for column, kind in self._types.items() if kind != "VARCHAR"]
        checks = []
        for column in typed:
            cell = cells.name(column)
            has_decimals = f"bool_or(regexp_matches({cell}, '[.eE]') AND {cells.cast(cell, 'DOUBLE')} IS NOT NULL)"
            checks.append(
                f"(count_if({self._is_bad(column)}), min({cell}) FILTER {self._is_bad(column)}, {has_decimals})"
            )
        ((rows, *found),) = self.connection.sql(
            f"SELECT {', '.join(['count(*)', *checks])} FROM source_rows"
        ).fetchall()
        spoiled = []
        for column, (bad, example, has_decimals) in zip(typed, found, strict=True):
            if bad and (not is_tolerable(bad, rows) or re.fullmatch(cells.GROUPED, example.strip())):
                self._types[column] = "VARCHAR"
                continue
            if bad:
                spoiled.append(column)
            if has_decimals and self._types[column] == "BIGINT":
                self._types[column] = "DOUBLE"
        if self._types:
            self._define_typed(spoiled)
        if not spoiled:
            return rows
        ((left,),) = self.connection.sql("SELECT count(*) FROM source").fetchall()
        bad_rows.add(rows - left, f"{spoiled[0]} has cells that are not written like the others")
        return left

    def malformed_lines(self) -> tuple[int, str]:
        """How many do not split into the header's columns, and the first one's fault. Ask once all rows are read."""
        if not self.header or not self.connection.sql("FROM duckdb_tables() WHERE table_name = 'reject_errors'"):
            return 0, ""
        found = "count(DISTINCT line), min(line), arg_min(error_type, line), list(DISTINCT error_type)"
        ((count, line, kind, kinds),) = self.connection.sql(f"SELECT {found} FROM reject_errors").fetchall()
        if "INVALID ENCODING" in (kinds or ()):
            raise DataError("it is not UTF-8 text. Save it as UTF-8 CSV.")
        cause = f"line {line} does not match the header ({kind.lower()})" if count else ""
        if count >= _MOST_REJECTS:  # DuckDB has stopped counting
            raise DataError(f"{cause}. Correct it.")
        return count, cause

    def _is_bad(self, column: str) -> str:
        cell = cells.name(column)
        kind = "DOUBLE" if self._types[column] == "BIGINT" else self._types[column]
        return f"({cells.cast(cell, kind)} IS NULL AND NOT {cells.is_missing(cell)})"

    def _define_typed(self, spoiled: list[str]) -> None:
        casts = (f"{cells.cast(cells.name(each), kind)} AS {cells.name(each)}" for each, kind in self._types.items())
        self._define(", ".join(casts), " AND ".join(["true", *(f"NOT {self._is_bad(each)}" for each in spoiled)]))

    def _define(self, columns: str, condition: str) -> None:
        is_not_blank = " OR ".join(f"{cells.name(column)} IS NOT NULL" for column in self.columns)
        self.connection.execute(f"CREATE VIEW IF NOT EXISTS source_rows AS FROM file WHERE {is_not_blank}")
        self.connection.execute(f"CREATE OR REPLACE VIEW source AS SELECT {columns} FROM source_rows WHERE {condition}")


def _csv(link: Path, header: Header) -> str:
    _check_distinct(header.names)
    columns = ", ".join(f"{cells.text(column)}: 'VARCHAR'" for column in header.names)
    scan = f"""read_csv({cells.text(str(link))}, auto_detect = false, header = true, skip = {header.lines_before},
        delim = {cells.text(header.delimiter)}, quote = '"', escape = '"', columns = {{{columns}}},
        strict_mode = {not header.mixes_line_ends},
        max_line_size = 500000, buffer_size = 4000000, store_rejects = true, rejects_limit = {_MOST_REJECTS})"""
    if not header.has_decimal_commas:
        return f"FROM {scan}"
    ambiguous = "'it has decimal commas, so ' || COLUMNS(*) || ' seems to have a thousands separator. Remove those'"
    return rf"""SELECT CASE WHEN regexp_full_match(COLUMNS(*), '-?\d{{1,3}}(\.\d{{3}})+(,\d+)?') THEN error({ambiguous})
        ELSE regexp_replace(COLUMNS(*), '(\d),(\d+)\s*$', '\1.\2') END FROM {scan}"""


def _parquet(link: Path) -> str:
    """DuckDB would read a duration, such as a pandas time of day, as a plain number."""
    columns = []
    schema = pq.read_schema(link)
    _check_distinct(schema.names)
    for field in schema:
        column = cells.name(field.name)
        if pa.types.is_duration(field.type):
            column = f"make_timestamp_ns({column} * {_NANOSECONDS[field.type.unit]})::TIME_NS AS {column}"
        columns.append(column)
    return f"SELECT {', '.join(columns)} FROM read_parquet({cells.text(str(link))}, hive_partitioning = false)"


def _check_distinct(names: list[str]) -> None:
    if twice := [column for column, count in collections.Counter(map(str.lower, names)).items() if count > 1]:
        raise DataError(f"it has two columns named {twice[0]}. Drop one.")


@contextlib.contextmanager
def open_source(path: Path, scratch: Path) -> Iterator[Source]:
    """A failure of DuckDB's, then or later, is raised as a `DataError`."""
    config = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": str(scratch / "duckdb"),
        "threads": min(os.cpu_count() or 1, _MOST_THREADS),
    }
    with tempfile.TemporaryDirectory() as links, duckdb.connect(config=config) as connection:  # type: ignore[arg-type]
        # DuckDB takes a path for a pattern, so it is given one that has none of the user's characters.
        link = Path(links, f"source{path.suffix.lower()}")
        link.symlink_to(path.resolve())
        try:
            connection.execute("SET TimeZone = 'UTC'")
            connection.execute("SET VARIABLE file_name = ?", [path.name])
            connection.execute(CREATE_MACROS)
            connection.execute("SET allowed_paths = ?", [[str(link)]])
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            yield Source(connection, link)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if is_disk_full(error) or getattr(error, "errno", None):
                raise
            raise DataError(_explained(error).replace(str(link), path.name)) from None


def _explained(error: BaseException) -> str:
    cause = first_line(error)
    if "state machine" in cause:
        return "its line ends are mixed, or a quotation mark is not closed. Save it again as CSV."
    if isinstance(error, duckdb.IOException) or re.search("(?i)parquet|gzip|zstd|zlib|compress", cause):
        return f"it is damaged or incomplete ({cause}). Download it again."
    return f"{cause}."


def first_line(error: BaseException) -> str:
    """DuckDB's message, without the kind of error before it or the query after it."""
    return re.sub(r"^([A-Z][A-Za-z ]+ Error: )+", "", str(error).strip().split("\n")[0]).rstrip(".!")
