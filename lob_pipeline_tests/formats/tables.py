"""Days as neutral tables, and what an import made of them."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from lob_pipeline.market.schema import DayFormat, Event, book_columns
from lob_pipeline.market.units import US_STOCK
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline_tests.helpers import DATE


def neutral_table(symbol, date, messages, book):
    """From LOBSTER's rows."""
    table = pd.DataFrame(book, columns=book_columns(book.shape[1] // 4))
    for name in table.filter(like="price"):
        table[name] = (table[name] / US_STOCK.price_scale).where(table[name.replace("price", "size")] > 0)
    return table.assign(
        time=np.datetime64(date, "ns") + messages[:, 0].astype("m8[ns]"),
        symbol=symbol,
        trade_price=messages[:, 4] / US_STOCK.price_scale,
        trade_size=messages[:, 3] * (messages[:, 1] == Event.EXECUTION),
        trade_direction=messages[:, 5],
    )


def read_day(folder, symbol, date=DATE):
    """Its events beside its book, and its format."""
    day = Imports(folder).days(symbol)[date]
    assert day.error is None
    events, book = (pq.ParquetFile(folder.imported_file(symbol, digest)) for digest in (day.message, day.orderbook))
    rows = pd.concat([events.read().to_pandas(), book.read().to_pandas()], axis=1)
    return rows, DayFormat.from_metadata(events.metadata.metadata)
