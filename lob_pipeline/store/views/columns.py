"""How a stored table is declared, and the columns that several share. docs/views.md is generated from the tables."""

from dataclasses import dataclass
from typing import NamedTuple


class Column(NamedTuple):
    name: str
    type: str  # DuckDB's name for it
    text: str
    shown: str | None = None  # an expression for the view, where it differs from what is stored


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


def integer(name: str, text: str) -> Column:
    return Column(name, "BIGINT", text)


def number(name: str, text: str) -> Column:
    return Column(name, "DOUBLE", text)


def string(name: str, text: str) -> Column:
    return Column(name, "VARCHAR", text)


def flag(name: str, text: str) -> Column:
    return Column(name, "BOOLEAN", text)


def price(name: str, text: str) -> Column:
    return Column(name, "BIGINT", f"{text}, in dollars", f"CASE WHEN abs({name}) < 9999999999 THEN {name} / 1e4 END")


SIDES = ("ask", "bid")
TIME = integer("time_ns", "Nanoseconds after midnight in New York")
DAY = Column("day", "DATE", "The trading day")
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
        Column(f"{side}_size_{level}", kind, f"{text} {level - 1} ticks behind the best {side}")
        for side in SIDES
        for level in range(1, 6)
    ]
