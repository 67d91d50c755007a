"""A user's table of trades or of quotes: reading it, choosing its rows, and parsing its columns."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.formats.lobster.parsing import delimiter_of
from lob_pipeline.market import calendar

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet")
_MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"]


def _plain(name: object) -> str:
    return str(name).strip().lower().replace(" ", "_")


def _read_file(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path)
        options = {"sep": delimiter_of(",".join(pd.read_csv(path, nrows=0).columns)), "skipinitialspace": True}
        names = pd.read_csv(path, nrows=0, **options).columns
        as_text = {name: str for name in names if _plain(name) in ("symbol", "venue")}  # NA is a symbol, 01 a venue
        missing = {name: [""] if name in as_text else _MISSING for name in names}
        return pd.read_csv(path, dtype=as_text, na_values=missing, keep_default_na=False, **options)
    except (ValueError, EOFError, pa.ArrowException) as error:
        raise LobError(
            f"{path}: {str(error).strip()}. Save it as Parquet, or as UTF-8 CSV with one header row."
        ) from None


@dataclass(frozen=True)
class Sheet:
    rows: pd.DataFrame  # indexed by place in what the user gave
    source: str
    zoned: bool = False  # whether its times named their zone

    @classmethod
    def of(cls, given: Any, role: str = "table") -> "Sheet":
        """From a path, pandas or Arrow."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | Path):
            given, role = _read_file(Path(given).expanduser()), str(given)
        elif isinstance(given, pa.Table):
            given = given.to_pandas()
        elif not isinstance(given, pd.DataFrame):
            raise LobError(f"{role}: it is a {type(given).__name__}. Give a pandas or Arrow table, or a file's path.")
        in_index = [name for name in given.index.names if name is not None and name not in given]
        rows = given.reset_index(in_index).reset_index(drop=True).rename(columns=_plain).dropna(how="all")
        if rows.columns.has_duplicates:
            raise LobError(f"{role}: it has two columns named {rows.columns[rows.columns.duplicated()][0]}. Drop one.")
        return cls(rows, role)

    def refuse(self, column: str, faulty: Any, wanted: str, remedy: str = "Correct it") -> None:
        if faulty.any():
            row = self.rows.index[np.argmax(faulty)]
            shown = "empty" if pd.isna(cell := self.rows[column][row]) else repr(str(cell))
            raise LobError(f"{self.source}: row {row + 1}: {column} is {shown}, not {wanted}. {remedy}.")

    def numbers(self, column: str, may_be_empty: bool = False) -> np.ndarray:
        if column not in self.rows:
            found = ", ".join(map(repr, self.rows.columns[:12]))
            raise LobError(
                f"{self.source}: its header, the first row, has no column {column!r}, only {found}. Rename or add it."
            )
        values = pd.to_numeric(self.rows[column], errors="coerce").astype(float)
        self.refuse(column, ~np.isfinite(values) & ~(self.rows[column].isna() & may_be_empty), "a number")
        return values.fillna(0).to_numpy()

    def only(self, column: str, wanted: str | dt.date | None) -> "Sheet":
        """The rows of one symbol, venue or date, if the table has that column."""
        if column not in self.rows or self.rows.empty:
            return self
        codes, values = pd.factorize(self.rows[column])
        self.refuse(column, codes < 0, f"a {column}")
        labels = [str(value).removesuffix(" 00:00:00").strip().upper() for value in values]
        if wanted is None:
            if len(found := sorted(set(labels))) > 1:
                raise LobError(
                    f"{self.source}: it mixes the {column}s {', '.join(found[:12])}. Name one with --{column}."
                )
            return self
        if (label := str(wanted).upper()) not in labels:
            raise LobError(f"{self.source}: it has no rows of {column} {wanted}. {suggestion(label, set(labels))}")
        return replace(self, rows=self.rows[(np.array(labels) == label)[codes]])

    def timed(self) -> "Sheet":
        """With `time_ns`, after midnight in New York, and any `date`, parsed. The first row sets the form."""
        rows = self.rows
        dates = self._moments("date", "2024-03-04").dt.tz_localize(None).dt.normalize() if "date" in rows else None
        column = "time_ns" if "time_ns" in rows else "time"
        first = str(rows[column].iloc[0]).strip() if column in rows and len(rows) else ""
        zoned = False
        if ":" not in first:
            clock = np.rint(self.numbers(column) * (1 if column == "time_ns" else calendar.SECOND))
        elif re.fullmatch(r"(0 days )?\d?\d:\d\d:\d\d(\.\d+)?", first):
            spans = rows[column] if pd.api.types.is_timedelta64_dtype(rows[column]) else rows[column].astype(str)
            spans = pd.to_timedelta(spans, errors="coerce").dt.as_unit("ns")
            self.refuse(column, spans.isna(), "written like 10:00:00.123")
            clock = spans.astype("int64").to_numpy()
        else:
            moments = self._moments(column, "2024-03-04 10:00:00.123")
            if zoned := moments.dt.tz is not None:
                moments = moments.dt.tz_convert(calendar.TIMEZONE).dt.tz_localize(None)
            midnight = moments.dt.normalize()
            if dates is not None and not zoned:
                self.refuse("date", dates != midnight, f"the day of its {column}")
            dates, clock = midnight, (moments - midnight).astype("int64").to_numpy()
        outside = (clock < 0) | (clock >= 24 * calendar.HOUR)
        unit = "nanoseconds" if column == "time_ns" else "seconds"
        self.refuse(column, outside, f"{unit} after midnight", "Give times since 1970 as timestamps with their zone")
        rows = rows.assign(time_ns=clock.astype(np.int64))
        return replace(self, rows=rows if dates is None else rows.assign(date=dates), zoned=zoned)

    def _moments(self, column: str, example: str) -> pd.Series:
        cells = self.rows[column]
        try:
            cells = cells.astype(str) if pd.api.types.is_numeric_dtype(cells) else cells
            moments = pd.to_datetime(cells, format="ISO8601", errors="coerce").dt.as_unit("ns")
        except ValueError:
            raise LobError(f"{self.source}: its {column} column mixes time zones. Give them all in one.") from None
        self.refuse(column, moments.isna(), f"written like {example}")
        return moments

    def in_order(self) -> "Sheet":
        """Of a `timed` sheet. Without a sequence, only the table's own order can settle a timestamp's rows."""
        time_ns = self.rows["time_ns"].to_numpy()
        if "sequence" in self.rows:
            return replace(self, rows=self.rows.iloc[np.lexsort((self.numbers("sequence"), time_ns))])
        if not (backwards := np.diff(time_ns) < 0).any():
            return self
        if self.rows["time_ns"].duplicated().any():
            raise LobError(
                f"{self.source}: row {self.rows.index[backwards.argmax() + 1] + 1}: time runs backwards, so the order "
                "of rows that share a timestamp is unknown. Put the rows as they happened, or add a sequence column."
            )
        return replace(self, rows=self.rows.sort_values("time_ns"))
