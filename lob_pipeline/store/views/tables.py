"""Every stored table, each of which is also a view."""

from lob_pipeline.store.views.market_tables import MARKET_TABLES
from lob_pipeline.store.views.recreation_tables import RECREATION_TABLES
from lob_pipeline.store.views.study_tables import STUDY_TABLES
from lob_pipeline.store.views.trading_tables import TRADING_TABLES
from lob_pipeline.store.views.walk_forward_tables import WALK_FORWARD_TABLES

CHAIN_TABLES = (*MARKET_TABLES, *RECREATION_TABLES, *TRADING_TABLES, *WALK_FORWARD_TABLES)
TABLES = {table.name: table for table in (*CHAIN_TABLES, *STUDY_TABLES)}
