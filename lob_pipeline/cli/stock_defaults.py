"""The default settings are a US stock's. Left so, another instrument gets plausible, wrong results."""

from collections.abc import Collection

from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.schema import DayFormat
from lob_pipeline.settings import Settings

_FUTURES_VENUES = {"GLBX", "IFEU", "IFLL", "IFUS", "NDEX", "XCBF", "XEEE", "XEUR"}  # as Databento names them


def _is_us_stock(settings: Settings) -> bool:
    return Instrument(settings.market).units(DayFormat()).is_us_stock


def is_mistaken_for_a_stock(settings: Settings, venues: Collection[str]) -> bool:
    return not _FUTURES_VENUES.isdisjoint(venues) and _is_us_stock(settings)


def has_a_stocks_fee(settings: Settings) -> bool:
    """Whether another kind of instrument has been left with it."""
    return "fee" not in settings.trading.rules.model_fields_set and not _is_us_stock(settings)
