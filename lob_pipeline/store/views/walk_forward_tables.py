"""The tables that hold each day once, as the model or policy in force gave it."""

from lob_pipeline.store.views.columns import Table
from lob_pipeline.store.views.recreation_tables import FOLD_SCORES
from lob_pipeline.store.views.trading_tables import DAILY_PNL

WALK_FORWARD_TABLES = (
    Table(
        "walk_forward_scores",
        "walk_forward_scores",
        "date, side, model and seed, scored by the model that was in force on that date",
        FOLD_SCORES,
    ),
    Table(
        "walk_forward_pnl",
        "walk_forward_pnl",
        "date, strategy, state, seed and fill model, traded by the policy or strategy that was in force on that date",
        DAILY_PNL,
    ),
)
