"""How a stored table is declared, and the columns that several share. docs/views.md is generated from the tables."""

from dataclasses import dataclass
from typing import NamedTuple

from lob_pipeline.market.schema import EMPTY_PRICE, SIDES


class Column(NamedTuple):
    name: str
    type: str  # DuckDB's name for it
    text: str
    shown: str | None = None  # an expression for the view, where it differs from what is stored
    is_size: bool = False  # a file with fractional sizes holds it as a DOUBLE
    is_price: bool = False  # stored as a whole number, which the view divides by the file's `PRICE_SCALE`
    is_optional: bool = False  # null where a row, or a file of data format 1, lacks it


@dataclass(frozen=True)
class Table:
    """The file `name`.parquet in each result of `stage`.

    Symbol and settings come from the path. So does the date, unless the table stores `day` or `fold_date`.
    """

    name: str
    stage: str
    grain: str
    columns: tuple[Column, ...]
    where: str = "true"
    is_large: bool = False  # it has a row for each market event, order or minute, and so gets no summary

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        return (*self.columns, PRICE_SCALE) if any(column.is_price for column in self.columns) else self.columns


def integer(name: str, text: str) -> Column:
    return Column(name, "BIGINT", text)


def number(name: str, text: str) -> Column:
    return Column(name, "DOUBLE", text)


def string(name: str, text: str) -> Column:
    return Column(name, "VARCHAR", text)


def flag(name: str, text: str) -> Column:
    return Column(name, "BOOLEAN", text)


def optional(*columns: Column) -> tuple[Column, ...]:
    return tuple(column._replace(is_optional=True) for column in columns)


def price(name: str, text: str) -> Column:
    shown = f"CASE WHEN abs({name}) <> {EMPTY_PRICE} THEN {name} / {PRICE_SCALE.name} END"
    return Column(name, "BIGINT", f"{text}, in the currency", shown, is_price=True)


def size(name: str, text: str) -> Column:
    return Column(name, "BIGINT", text, is_size=True)


PRICE_SCALE = integer("price_scale", "A price of 1, as stored. A file without the column has the usual one")
CURRENCY = string("currency", "The instrument's `market.currency`")
TIME = integer(
    "time_ns", "Nanoseconds from the local midnight that starts the trading date; negative in an evening session"
)
DAY = Column("day", "DATE", "The trading day")
HOUR = integer("hour", "On the instrument's clock, from 0 to 23")
FOLD = (
    Column("fold_date", "DATE", "The fold's last day"),
    string("split_kind", "`by_day`, or `within_day` for a 60/20/20 split of under five days"),
)
SIDE = string("side", "`ask` or `bid`")
SEED = integer("seed", "The training seed")
RUN_ID = string("mlflow_run_id", "The training's MLflow run")
PART = string("split", "`train`, `validation` or `test`")


def ladder(kind: str, text: str) -> list[Column]:
    return [
        Column(
            f"{side}_size_{level}", kind, f"{text} {level - 1} ticks behind the best {side}", is_size=kind == "BIGINT"
        )
        for side in SIDES
        for level in range(1, 6)
    ]
