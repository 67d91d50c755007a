"""The papers' experiments. They run on demand, on the fold that ends on a symbol's latest day."""

from lob_pipeline.defs.factory import chain_asset
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.store.views.tables import TABLES

studies = [
    chain_asset(study.table, ["snapshots"], {"duckdb", "mlflow"}, f"One row per {TABLES[study.table].grain}.")
    for study in STUDIES.values()
]
