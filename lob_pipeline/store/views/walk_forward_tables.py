"""The tables that hold each day once, as the model or policy in force gave it."""

from lob_pipeline.store.views.columns import Table
from lob_pipeline.store.views.recreation_tables import FOLD_SCORES
from lob_pipeline.store.views.trading_tables import DAILY_PNL

WALK_FORWARD_TABLES = (
    Table(
        "walk_forward_scores",
        "evaluations",
        "date, side, model and seed, scored by the newest model that had not seen it",
        FOLD_SCORES,
        where="split <> 'validation'",
        file="recreation_scores",
        once_per=("side", "model", "seed"),
    ),
    Table(
        "walk_forward_pnl",
        "backtests",
        "date, strategy, state, seed and fill model, traded by the newest policy that had not seen it",
        DAILY_PNL,
        file="daily_pnl",
        once_per=("strategy", "state", "seed", "fill_model"),
    ),
)
