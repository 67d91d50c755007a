"""The tables of book recreation."""

from lob_pipeline.market.schema import SIDES
from lob_pipeline.store.views.columns import (
    DAY,
    FOLD,
    HOUR,
    PART,
    RUN_ID,
    SEED,
    SIDE,
    TIME,
    Column,
    Table,
    flag,
    integer,
    ladder,
    number,
    price,
    size,
    string,
)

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
FOLD_SCORES = (*_MODEL, DAY, *SCORES, number("train_seconds", "Time taken to fit"), RUN_ID)
VOLUME_STATS = (
    string("volumes", "`top`, `trade`, or the deep levels of `ask` or `bid`"),
    number("mean", "Time-weighted (trades: plain) mean size"),
    number("std", "Standard deviation, likewise"),
    number("low", "Lower winsorizing bound of the size"),
    number("high", "Upper winsorizing bound of the size"),
)
DEPTH_SCORES = (
    string("times", "`trade`, or `clock` for every five seconds, where a model of trade times keeps its last sizes"),
    integer("samples", "Moments scored"),
    number("mae_shares", "Mean absolute error of a level"),
    number("cumulative_mae_shares", "Mean absolute error of the sum of levels 2 to 5"),
    number("sweep_shares", "The size of a sweep: three times the training part's mean deep queue"),
    number("sweep_ticks", "Its true mean cost for each unit, in ticks beyond the best price"),
    number("sweep_mae_ticks", "Mean absolute error of that cost"),
    number("pinball_shares", "Mean pinball loss of the 80% interval's ends, as the 10% and 90% quantiles"),
    number("coverage", "Share of the true sizes inside the interval"),
    *(
        number(f"coverage_{third}", f"The same in the {third} third of the intervals, by width")
        for third in ("narrow", "middle", "wide")
    ),
)

RECREATION_TABLES = (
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
            PART,
            DAY,
            _SNAPSHOT,
            TIME,
            *ladder("FLOAT", "Z-score of the volume"),
            Column("trade_size", "FLOAT", "Z-score of the trade's size"),
        ),
        is_large=True,
    ),
    Table(
        "windows",
        "windows",
        "fold and window, named by its last snapshot",
        (*FOLD, PART, DAY, _SNAPSHOT, TIME),
        is_large=True,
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
        FOLD_SCORES,
        where="split <> 'forward'",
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
            HOUR,
            *SCORES,
            number("volume_std_shares", "Standard deviation of the true deep volumes"),
        ),
    ),
    Table("depth_scores", "evaluations", "model, split and kind of moment", (*_MODEL, DAY, *DEPTH_SCORES)),
    Table(
        "predictions",
        "evaluations",
        "model and sample",
        (
            *_MODEL,
            DAY,
            TIME,
            *(number(f"predicted_{level}", f"The recreated size at level {level}") for level in range(2, 6)),
            *(size(f"actual_{level}", f"The true size at level {level}") for level in range(2, 6)),
            number("l1_z", "This sample's mean absolute error, standardized"),
        ),
        is_large=True,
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
            *ladder("BIGINT", "The size, quoted at level 1 and recreated beyond it,"),
            *(
                size(f"{side}_size_{level}_{end}", f"The {end} end of the 80% interval")
                for side in SIDES
                for level in range(2, 6)
                for end in ("low", "high")
            ),
            flag("is_warm", "Whether enough of the day had been seen to trust these sizes"),
            *(string(f"{side}_model", f"The model of the {side} side") for side in SIDES),
            FOLD[0],
            flag("look_ahead", "Whether the models have seen this day or a later one"),
        ),
        is_large=True,
    ),
)
