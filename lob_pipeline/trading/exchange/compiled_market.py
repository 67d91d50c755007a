"""The `Market`'s methods, for compiled code."""

import numpy as np

from lob_pipeline.compiled.objects import cast_to, record_class
from lob_pipeline.trading.exchange.market import Market

as_market = cast_to(
    record_class("Market", np.dtype(Market), vars(Market), forceinline=True, _nrt=True, error_model="numpy")
)
