"""`lob report`."""

from collections.abc import Sequence

from lob_pipeline.cli.stock_defaults import has_a_stocks_fee
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.market.symbols import chosen_symbols
from lob_pipeline.pipeline.staleness import stale_slots
from lob_pipeline.report.page import render_report
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Slot
from lob_pipeline.store.variants import settings_ids_named


def report_page(folder: DataFolder, configuration: Configuration, asked: Sequence[str], variant: str | None) -> str:
    plans = Plans(folder)
    symbols = chosen_symbols(asked, plans.symbols())
    stale: set[Slot] = set()
    for symbol in symbols or plans.symbols():
        stale |= stale_slots(plans.of(symbol, configuration))
        plans.release()
    settings_ids = settings_ids_named(folder, variant) if variant else []
    unset_fees = [symbol for symbol in symbols or plans.symbols() if has_a_stocks_fee(configuration.settings(symbol))]
    return render_report(folder, symbols, settings_ids, configuration.own_preset, stale, unset_fees)
