"""Every stored table and the view over it. The reference in docs/views.md is generated from here."""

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
    file: str | None = None  # of another table, for a second view over the same rows
    once_per: tuple[str, ...] = ()  # keeps the newest fold's row for each symbol, settings, date and these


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


_SIDES = ("ask", "bid")
TIME = integer("time_ns", "Nanoseconds after midnight in New York")
DAY = Column("day", "DATE", "The trading day")
FOLD = (
    Column("fold_date", "DATE", "The fold's last day"),
    string("split_kind", "`by_day`, or `within_day` for a 60/20/20 split of under five days"),
)
SIDE = string("side", "`ask` or `bid`")
SEED = integer("seed", "The training seed")
RUN_ID = string("mlflow_run_id", "The training's MLflow run")
FILL_MODEL = string("fill_model", "`realistic` or `paper`")
_RUN = integer("run", "Rises after each halt")
_PART = string("split", "`train`, `validation` or `test`")
_SNAPSHOT = integer("snapshot", "Position among the day's snapshots, from 0")
_MODEL = (
    *FOLD,
    SIDE,
    string("model", "Such as `lobrm_decay_t` or `median`"),
    SEED,
    string("split", "`validation`, `test`, or `forward` for a day after the fold"),
)
SCORES = (
    integer("samples", "Windows scored"),
    number("l1_z", "Mean absolute error against standardized, winsorized labels"),
    number("l1_pct", "`l1_z` as a percentage of mean volume"),
    number("mae_shares", "Mean absolute error against untouched labels; compare this across folds"),
    number("r2", "1 - SSE/SST about one pooled mean"),
    number("r2_corr", "Squared correlation, the paper's R²"),
)
_FOLD_SCORES = (*_MODEL, DAY, *SCORES, number("train_seconds", "Time taken to fit"), RUN_ID)
STRATEGY = (
    *FOLD,
    string("strategy", "`ppo`, `ppo_tuned`, or a yardstick such as `imbalance`"),
    integer("state", "201, 202 or 203; null for a yardstick"),
    SEED,
    FILL_MODEL,
    DAY,
)
PROFITS = (
    number("mid_ticks", "Profit from mid to mid"),
    number("gross_ticks", "Profit after the spread, before fees"),
    number("net_ticks", "Profit after spread and fees, on one share"),
    integer("burst_fills", "Fills inside a burst of rows that share a timestamp"),
)
_DAILY_PNL = (
    *STRATEGY,
    integer("trades", "Round trips"),
    integer("wins", "Round trips with a net profit"),
    *PROFITS,
    *(integer(f"{action}_actions", f"Decisions to {action}") for action in ("sell", "stay", "buy", "stop")),
    flag("ends_in_halt", "Trading never resumed, so an open position was marked at the last quote"),
    RUN_ID,
)


VOLUME_STATS = (
    string("volumes", "`top`, `trade`, or the deep levels of `ask` or `bid`"),
    number("mean", "Time-weighted (trades: plain) mean, in shares"),
    number("std", "Standard deviation, likewise"),
    number("low", "Lower winsorizing bound, in shares"),
    number("high", "Upper winsorizing bound, in shares"),
)


def ladder(kind: str, text: str) -> list[Column]:
    return [
        Column(f"{side}_size_{level}", kind, f"{text} {level - 1} ticks behind the best {side}")
        for side in _SIDES
        for level in range(1, 6)
    ]


CHAIN_TABLES = (
    Table(
        "days",
        "snapshots",
        "symbol and date",
        (
            string("status", "`ok` when usable, `empty` when no row survives cleaning, or `error`"),
            string("reason", "The file, cause and remedy, unless `ok`"),
            integer("rows", "Rows in the files"),
            integer("ticks", "Rows kept"),
            integer("snapshots", "Trade times"),
            integer("levels", "Levels kept, at most 10"),
            price("tick_size", "The tick"),
            number("one_tick_spread", "Share of the time with a spread of one tick"),
            integer("halts", "Trading halts"),
            flag("ends_in_halt", "Halted at the end of the kept hours"),
            integer("disagreements", "Messages at the best price that the book's change does not match"),
            *(
                integer(f"dropped_{reason}", f"Rows dropped: {reason.replace('_', ' ')}")
                for reason in ("outside_hours", "halt", "one_sided", "crossed", "locked")
            ),
        ),
    ),
    Table(
        "ticks",
        "ticks",
        "cleaned book row",
        (
            TIME,
            integer("row", "Row in the LOBSTER files, from 0"),
            _RUN,
            integer("type", "LOBSTER's event type"),
            integer("size", "The message's size"),
            price("price", "The message's price"),
            integer("direction", "The resting order's side: +1 bid, -1 ask"),
            flag("top_changed", "The best quotes differ from the file's row before"),
            *(
                column(f"{side}_{field}_{level}", f"The {side} {field} at occupied level {level}")
                for level in range(1, 11)
                for side in _SIDES
                for column, field in ((price, "price"), (integer, "size"))
            ),
        ),
    ),
    Table(
        "snapshots",
        "snapshots",
        "trade time",
        (
            TIME,
            _RUN,
            price("ask_price", "The best ask after the last execution"),
            price("bid_price", "The best bid after the last execution"),
            *ladder("BIGINT", "Shares"),
            price("trade_price", "The size-weighted mean price, rounded to a tick"),
            integer("trade_size", "Shares executed"),
            integer("trade_direction", "+1 if most of the volume hit the bid, else -1"),
        ),
    ),
    Table(
        "folds",
        "folds",
        "fold, branch, part and date",
        (
            *FOLD,
            string("branch", "`recreation` or `trading`"),
            _PART,
            DAY,
            integer("start", "The part's first snapshot (recreation) or tick (trading) that day, from 0"),
            integer("stop", "One past its last"),
        ),
    ),
    Table(
        "volume_stats",
        "standardized",
        "fold and group of volumes, from the training part",
        (
            *FOLD,
            *VOLUME_STATS,
        ),
    ),
    Table(
        "standardized",
        "standardized",
        "fold and snapshot",
        (
            *FOLD,
            _PART,
            DAY,
            _SNAPSHOT,
            TIME,
            *ladder("FLOAT", "Z-score of the volume"),
            Column("trade_size", "FLOAT", "Z-score of the trade's size"),
        ),
    ),
    Table(
        "windows",
        "windows",
        "fold and window, named by its last snapshot",
        (*FOLD, _PART, DAY, _SNAPSHOT, TIME),
    ),
    Table(
        "training_curves",
        "models",
        "model and epoch",
        (
            *_MODEL[:-1],
            integer("epoch", "From 1"),
            number("train_loss", "Mean L1 loss over the epoch"),
            number("validation_loss", "L1 loss after it"),
        ),
    ),
    Table(
        "recreation_scores",
        "evaluations",
        "symbol, fold, side, model, split and seed",
        _FOLD_SCORES,
        where="split <> 'forward'",
    ),
    Table(
        "walk_forward_scores",
        "evaluations",
        "date, side, model and seed, scored by the newest model that had not seen it",
        _FOLD_SCORES,
        where="split <> 'validation'",
        file="recreation_scores",
        once_per=("side", "model", "seed"),
    ),
    Table(
        "level_scores",
        "evaluations",
        "model, split and level",
        (*_MODEL, DAY, integer("level", "2 to 5"), *SCORES),
    ),
    Table(
        "hourly_scores",
        "evaluations",
        "model, split, date and hour",
        (
            *_MODEL,
            DAY,
            integer("hour", "In New York"),
            *SCORES,
            number("volume_std_shares", "Standard deviation of the true deep volumes"),
        ),
    ),
    Table(
        "predictions",
        "evaluations",
        "model and sample",
        (
            *_MODEL,
            DAY,
            TIME,
            *(number(f"predicted_{level}", f"Recreated shares at level {level}") for level in range(2, 6)),
            *(integer(f"actual_{level}", f"True shares at level {level}") for level in range(2, 6)),
            number("l1_z", "This sample's mean absolute error, standardized"),
        ),
    ),
    Table(
        "recreated_book",
        "recreated_books",
        "quote change, or trade time for models that know only those, of a day without depth",
        (
            DAY,
            TIME,
            flag("is_trade", "Whether this is a trade time"),
            price("ask_price", "The best ask"),
            price("bid_price", "The best bid"),
            *ladder("BIGINT", "Shares, quoted at level 1 and recreated beyond it,"),
            *(
                integer(f"{side}_size_{level}_{end}", f"The {end} end of the 80% interval")
                for side in _SIDES
                for level in range(2, 6)
                for end in ("low", "high")
            ),
            *(string(f"{side}_model", f"The model of the {side} side") for side in _SIDES),
            FOLD[0],
            flag("look_ahead", "Whether the models have seen this day or a later one"),
        ),
    ),
    Table(
        "segments",
        "segments",
        "fold and segment in the training pool",
        (
            *FOLD,
            DAY,
            integer("start", "Its first tick that day, from 0"),
            integer("stop", "One past its last"),
            integer("start_time_ns", "Time of its first tick"),
            integer("end_time_ns", "Time of its last tick"),
            number("move_ticks", "Last mid less first mid"),
        ),
    ),
    Table("daily_pnl", "backtests", "symbol, fold, strategy, state, seed, fill model and test date", _DAILY_PNL),
    Table(
        "walk_forward_pnl",
        "backtests",
        "date, strategy, state, seed and fill model, traded by the newest policy that had not seen it",
        _DAILY_PNL,
        file="daily_pnl",
        once_per=("strategy", "state", "seed", "fill_model"),
    ),
    Table(
        "intraday_pnl",
        "backtests",
        "backtest and minute",
        (*STRATEGY, TIME, number("net_ticks", "The day's profit so far, with an open position marked to the mid")),
    ),
    Table(
        "trades",
        "backtests",
        "round trip in a backtest",
        (
            *STRATEGY,
            string("side", "`long` or `short`"),
            integer("entry_time_ns", "Time of the book row that the entry filled against"),
            integer("exit_time_ns", "Likewise for the exit"),
            number("entry_price", "In dollars"),
            number("exit_price", "In dollars"),
            *PROFITS,
            string("closed_by", "`order`, `stop`, or the `end` of the day"),
        ),
    ),
)
