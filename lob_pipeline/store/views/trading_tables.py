"""The tables of trading."""

from lob_pipeline.store.views.columns import (
    CURRENCY,
    DAY,
    FOLD,
    RUN_ID,
    SEED,
    TIME,
    Column,
    Table,
    flag,
    integer,
    number,
    optional,
    string,
)
from lob_pipeline.trading.outcomes import MARKOUTS_NS

FILL_MODEL = string("fill_model", "`realistic` or `paper`")
QUEUE_MODEL = string(
    "queue_model", "How places in the queue were found: `exact`, or an estimate. Null under the one-share rules"
)
_NAME = string("strategy", "`ppo`, `ppo_tuned`, a built-in strategy such as `join`, or `module:Class`")
STRATEGY = (
    *FOLD,
    _NAME,
    integer("state", "201, 202 or 203 for PPO; else null"),
    SEED,
    FILL_MODEL,
    DAY,
)
NET_PROFITS = (
    number("net_ticks", "Profit after spread and fees, in that day's ticks times the size, which is 1 for PPO"),
    number("net_cash", "The same in `currency`, with the multiplier: the one to add up, since ticks may differ"),
    CURRENCY,
)
PROFITS = (
    number("mid_ticks", "Profit from mid to mid"),
    number("gross_ticks", "Profit after the spread, before fees"),
    *NET_PROFITS,
)
(_BURST_FILLS,) = optional(
    integer("burst_fills", "Fills inside a burst of rows that share a timestamp, under the one-share rules")
)
CASH_PARTS = (
    number("spread_cash", "Gained by filling on the good side of the mid; negative for crossing the spread"),
    number("move_cash", "Gained from moves of the mid while holding"),
    number("fee_cash", "Fees less rebates. `net_cash` = `spread_cash` + `move_cash` - `fee_cash`"),
)
FILL_RATE = number("fill_rate", "The share of resting orders that traded, in whole or in part")
QUEUE_SECONDS = number("queue_seconds", "Their mean time from joining the queue to the first fill")
_SIDE = integer("side", "+1 buys, and -1 sells")


def markouts(text: str) -> tuple[Column, ...]:
    return optional(*(number(name, text.format(name.removeprefix("markout_"))) for name in MARKOUTS_NS))


DAILY_PNL = (
    *STRATEGY,
    integer("trades", "Round trips, from flat to flat"),
    integer("wins", "Round trips with a net profit"),
    *PROFITS,
    _BURST_FILLS,
    *optional(
        *(
            integer(f"{action}_actions", f"Decisions to {action}, under the one-share rules")
            for action in ("sell", "stay", "buy", "stop")
        )
    ),
    flag("ends_in_halt", "Trading never resumed, so an open position was marked at the last quote"),
    RUN_ID,
    *optional(
        QUEUE_MODEL,
        *CASH_PARTS,
        number("high_cash", "The highest profit during the day, with an open position marked to the mid"),
        number("low_cash", "The lowest"),
        number("drawdown_cash", "The largest fall from an earlier high of the day"),
        integer("fills", "Fills"),
        number("volume", "Their total size"),
        number("maker_volume", "The part of it that rested"),
        integer("resting_orders", "Orders that joined a queue"),
        integer("filled_orders", "Those that then traded"),
        FILL_RATE,
        QUEUE_SECONDS,
    ),
    *markouts("The mean of the fills' markouts at {}, weighted by size"),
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
        is_large=True,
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
            number("entry_price", "In `currency`; the mean, if there were several fills"),
            number("exit_price", "Likewise"),
            *PROFITS,
            _BURST_FILLS,
            string("closed_by", "`order`, `stop`, or the `end` of the day"),
        ),
        is_large=True,
    ),
    Table(
        "orders",
        "backtests",
        "order that a strategy sent; the one-share rules record only fills",
        (
            *STRATEGY,
            QUEUE_MODEL,
            integer("order", "Its number that day, from 0"),
            TIME._replace(text="When it was sent"),
            string("kind", "`limit`, `post_only`, `immediate_or_cancel`, `market`, or the day's `close`"),
            _SIDE,
            *optional(number("price", "Its limit, in the currency")),
            number("size", "As sent"),
            *optional(integer("cancel_time_ns", "When a cancel was sent")),
            integer("end_time_ns", "When it ended"),
            string("status", "[How it ended](strategies.md#orders)"),
            number("filled", "The size that traded"),
            *optional(
                number("ahead", "The size before it on joining its queue; null if it never rested, or out of view"),
                number("queue_seconds", "From then to its first fill"),
            ),
        ),
        is_large=True,
    ),
    Table(
        "fills",
        "backtests",
        "fill in a backtest",
        (
            *STRATEGY,
            *optional(QUEUE_MODEL, integer("order", "As in `orders`")),
            TIME,
            _SIDE,
            number("price", "In `currency`"),
            number("size", "In the instrument's own unit"),
            flag("is_maker", "Whether the order was resting"),
            number("mid", "The mid just before"),
            number("fee_cash", "Negative for a rebate"),
            CURRENCY,
            *markouts("Cash gained on a size of 1 from the price to the mid {} later, before fees"),
        ),
        is_large=True,
    ),
    Table(
        "strategy_trials",
        "strategies",
        "fold, strategy, seed and combination of settings tried on validation data",
        (
            *FOLD,
            _NAME,
            SEED,
            integer("trial", "From 0"),
            string("settings", "Those of the strategy's `grid`, as JSON"),
            number("validation_net_cash", "Profit on the validation part"),
            flag("chosen", "Whether the strategy plays with these"),
        ),
    ),
)
