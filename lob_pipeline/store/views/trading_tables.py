"""The tables of trading."""

from lob_pipeline.store.views.columns import (
    CURRENCY,
    DAY,
    FOLD,
    RUN_ID,
    SEED,
    TIME,
    Table,
    flag,
    integer,
    number,
    string,
)

FILL_MODEL = string("fill_model", "`realistic` or `paper`")
STRATEGY = (
    *FOLD,
    string("strategy", "`ppo`, `ppo_tuned`, or a yardstick such as `imbalance`"),
    integer("state", "201, 202 or 203; null for a yardstick"),
    SEED,
    FILL_MODEL,
    DAY,
)
NET_PROFITS = (
    number("net_ticks", "Profit after spread and fees, on a size of 1, in that day's ticks"),
    number("net_cash", "The same in `currency`, with the multiplier: the one to add up, since ticks may differ"),
    CURRENCY,
)
PROFITS = (
    number("mid_ticks", "Profit from mid to mid"),
    number("gross_ticks", "Profit after the spread, before fees"),
    *NET_PROFITS,
)
_BURST_FILLS = integer("burst_fills", "Fills inside a burst of rows that share a timestamp")
DAILY_PNL = (
    *STRATEGY,
    integer("trades", "Round trips"),
    integer("wins", "Round trips with a net profit"),
    *PROFITS,
    _BURST_FILLS,
    *(integer(f"{action}_actions", f"Decisions to {action}") for action in ("sell", "stay", "buy", "stop")),
    flag("ends_in_halt", "Trading never resumed, so an open position was marked at the last quote"),
    RUN_ID,
)

TRADING_TABLES = (
    Table(
        "segments",
        "segments",
        "fold and segment in the training pool",
        (
            *FOLD,
            DAY,
            integer("start", "Its first book row that day, from 0"),
            integer("stop", "One past its last"),
            integer("start_time_ns", "Time of its first book row"),
            integer("end_time_ns", "Time of its last book row"),
            number("move_ticks", "Last mid less first mid"),
        ),
    ),
    Table("daily_pnl", "backtests", "symbol, fold, strategy, state, seed, fill model and test date", DAILY_PNL),
    Table(
        "intraday_pnl",
        "backtests",
        "backtest and minute of the sessions",
        (
            *STRATEGY,
            TIME,
            number("net_ticks", "The day's profit so far, with an open position marked to the mid"),
            number("net_cash", "The same in `currency`"),
            CURRENCY,
        ),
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
            number("entry_price", "In `currency`"),
            number("exit_price", "In `currency`"),
            *PROFITS,
            _BURST_FILLS,
            string("closed_by", "`order`, `stop`, or the `end` of the day"),
        ),
    ),
)
