"""The tables of the studies. Each study `name` has the view `study_name`."""

from lob_pipeline.store.views.columns import (
    CURRENCY,
    DAY,
    FOLD,
    HOUR,
    RUN_ID,
    SIDE,
    Column,
    Table,
    flag,
    integer,
    number,
    string,
)
from lob_pipeline.store.views.recreation_tables import DEPTH_SCORES, SCORES, VOLUME_STATS
from lob_pipeline.store.views.trading_tables import (
    CASH_PARTS,
    FILL_MODEL,
    FILL_RATE,
    NET_PROFITS,
    PROFITS,
    QUEUE_MODEL,
    QUEUE_SECONDS,
    markouts,
)

_SEEDS = integer("seeds", "Seeds averaged")
_VARIANT = string("variant", "What is compared")
_ERRORS = (
    _VARIANT,
    SIDE,
    _SEEDS,
    *SCORES[1:],
    number("l1_z_sd", "Deviation of `l1_z` over seeds"),
    number("train_seconds", "Mean time to fit, on one core"),
    number("difference_shares", "Mean absolute error less that of the first variant, on the same samples"),
    number("low", "Lower end of the difference's 95% interval"),
    number("high", "Upper end"),
    string("verdict", "`better`, `worse`, `no clear difference`, `too little data`, `reference` or `leaky`"),
)
_PROFITS = (
    _VARIANT,
    FILL_MODEL,
    integer("seed", "Null for the mean over seeds"),
    _SEEDS,
    integer("idle_seeds", "Seeds that never traded"),
    integer("days", "Test days"),
    number("trades", "Round trips"),
    *PROFITS,
    number("net_ticks_sd", "Deviation of `net_ticks` over seeds"),
    number("low", "Lower end of the 95% interval of `net_ticks`"),
    number("high", "Upper end"),
    string("verdict", "`beats not trading`, `loses money`, `no clear difference`, `never trades` or `too little data`"),
    number("validation_net_ticks", "Profit on the validation part, which chose the policy and so flatters it"),
    number("burst_share", "Share of fills inside a burst"),
    *(number(f"{action}_share", f"Share of decisions to {action}") for action in ("sell", "stay", "buy", "stop")),
    number("difference_ticks", "`net_ticks` less that of the first variant"),
    number("difference_low", "Lower end of its 95% interval"),
    number("difference_high", "Upper end"),
    string("difference_verdict", "`better`, `worse`, `no clear difference` or `too little data`"),
)


def _study(name: str, grain: str, *columns: Column) -> Table:
    return Table(f"study_{name}", f"study_{name}", grain, (*FOLD, *columns))


STUDY_TABLES = (
    _study("volume_statistics", "group of volumes in the training part (Table 1)", *VOLUME_STATS),
    _study("model_comparison", "model and side (Table 2)", *_ERRORS),
    _study(
        "hourly_loss",
        "side and test hour of LOBRM Decay-T (Fig. 3)",
        SIDE,
        DAY,
        HOUR,
        *SCORES[:3],
        number("volume_std_shares", "Standard deviation of the true deep volumes"),
        number("rho", "Correlation of that with `l1_z`, over the symbol's hours and sides"),
        number("p_value", "Of `rho`"),
        number("r2_of_hourly_means", "Squared correlation of this side's hourly mean volumes, over hours and levels"),
    ),
    _study("ablation", "combination of LOBRM's modules, and side (Table 3)", *_ERRORS),
    _study("encoding", "sparse or explicit encoding, and side (Table 4)", *_ERRORS),
    _study(
        "price_trend",
        "encoding and standardization (Table 5)",
        string("encoding", "`sparse`, `convolution_price` or `convolution_no_price`"),
        string("scaling", "`min_max` or `z_score`"),
        _SEEDS,
        *(
            number(f"{part}_{name}", f"Share of {part} labels that {who} gets right")
            for part in ("validation", "test")
            for name, who in (("accuracy", "the network"), ("majority", "the training part's majority class"))
        ),
    ),
    _study("training_size", "number of training days, and side (Table 6)", *_ERRORS),
    _study("transfer", "use of another stock's model, and side", *_ERRORS),
    _study("look_ahead", "chronological or shuffled (leaky) split, and side", *_ERRORS),
    _study("pooling", "way of training the ladder model, and side", *_ERRORS),
    _study(
        "recreated_depth",
        "side and level of the ladder model's 80% intervals",
        SIDE,
        integer("level", "2 to 5"),
        number("coverage", "Share of test labels inside the interval"),
        number("width_shares", "Its mean width"),
    ),
    _study(
        "depth_uses",
        "model and kind of moment, as a mean over both sides",
        _VARIANT,
        *DEPTH_SCORES,
        number("imbalance_mae", "Mean absolute error of (bids - asks) / (bids + asks) over levels 2 to 5"),
        number("imbalance_correlation", "Its correlation with the true one; null if either is constant"),
    ),
    _study(
        "tuning",
        "state and trial of the Bayesian optimization",
        integer("state", "201, 202 or 203"),
        integer("trial", "From 0, which tries the preset's own values"),
        *(
            number(name, f"The value of `trading.ppo.{name}`")
            for name in ("learning_rate", "entropy", "weight_decay", "shaping_horizon")
        ),
        number("validation_net_ticks", "The objective"),
        number("validation_trades", "Round trips behind it"),
        flag("chosen", "Whether `ppo_tuned` uses these values"),
        RUN_ID,
    ),
    _study("trading_states", "state or yardstick, fill model and seed", *_PROFITS),
    _study("segment_selection", "selected or random training segments, fill model and seed", *_PROFITS),
    _study("price_features", "state with or without past prices, fill model and seed", *_PROFITS),
    _study("action_imbalance", "remedy for idle actions, fill model and seed", *_PROFITS),
    _study(
        "costs",
        "strategy, latency and fee",
        _VARIANT,
        number("latency_ms", "Null for paper fills on the next row"),
        number("fee", "The value of `trading.rules.fee`; `fee_rate` is paid on top of it"),
        number("trades", "Round trips, as a mean over seeds"),
        *NET_PROFITS,
        number(
            "break_even_fee", "The uncapped fee that would take all profit at this latency; negative if there is none"
        ),
        number("break_even_latency_ms", "The least latency tried at which this fee leaves no profit"),
    ),
    _study(
        "strategies",
        "strategy and seed, set against the tuned `join` rule on the test part",
        string("strategy", "`join`, `order_flow`, `quoting`, or one that `trading.strategies` names"),
        integer("seed", "Null for the mean over seeds"),
        _SEEDS,
        integer("days", "Test days"),
        QUEUE_MODEL,
        *NET_PROFITS,
        number("net_low", "Lower end of the 95% interval of `net_cash`"),
        number("net_high", "Upper end"),
        *CASH_PARTS,
        number("sharpe", "Mean daily profit over its deviation; not annualized"),
        number("sharpe_low", "Lower end of its 95% interval, with ten days or more"),
        number("sharpe_high", "Upper end"),
        number("drawdown_cash", "The largest fall from an earlier high"),
        number("fills", "Fills"),
        FILL_RATE,
        QUEUE_SECONDS,
        *markouts("The mean of the fills' markouts at {}, weighted by size"),
        number("validation_net_ticks", "Profit on the validation part, which tuned the strategy and so flatters it"),
        number("difference_cash", "`net_cash` less that of `join`"),
        number("difference_low", "Lower end of its 95% interval"),
        number("difference_high", "Upper end"),
        string("difference_verdict", "`better`, `worse`, `no clear difference`, `too little data` or `reference`"),
        number(
            "rough_net_low", "As `net_low`, from one-minute blocks if there are under ten days. It gives no verdict"
        ),
        number("rough_net_high", "Upper end"),
        number("rough_difference_low", "Likewise for `difference_low`"),
        number("rough_difference_high", "Upper end"),
    ),
    _study(
        "cheap_data",
        "set of orders, kind of data and queue model",
        string("orders", "The set, which is the same on all data"),
        string("data", "`exact queues`, `depth without ids`, `level 1 and recreated depth` or `level 1`"),
        QUEUE_MODEL._replace(text="`exact`, `cautious`, `proportional` or `front`"),
        integer("count", "Orders"),
        number("filled", "The mean share of an order that was filled"),
        number("wrongly_filled", "Its mean absolute difference from that on exact queues"),
        number("same_time", "Of the orders filled on both, the share filled at the same time"),
        number("delay_seconds", "How much later they were filled, on average"),
        number("net_cash", "Profit after fees, with each fill valued at the mid a minute later"),
        number("error_cash", "Less that on exact queues"),
        number("low", "Lower end of the error's 95% interval"),
        number("high", "Upper end"),
        number("absolute_error_cash", "The sum of the orders' absolute errors"),
        CURRENCY,
    ),
)
