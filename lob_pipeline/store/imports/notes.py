"""What a user should know of the days that were just imported from tables and feeds."""

import collections
import datetime as dt
from collections.abc import Iterator, Mapping

from lob_pipeline.formats.days.files import read_format
from lob_pipeline.formats.days.joining import AFTER_QUOTES
from lob_pipeline.market.schema import CONSOLIDATED
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored
from lob_pipeline.store.imports.records import DayRecord


def symbol_notes(folder: DataFolder, symbol: str, records: Mapping[dt.date, DayRecord]) -> Iterator[str]:
    remarks = collections.defaultdict(list)
    for date, record in records.items():
        if record.error or not record.held or not record.parts or not is_stored(folder, symbol, *record.held):
            continue
        day = read_format(folder.imported / symbol, str(record.held.message.digest))
        if day.venue == CONSOLIDATED:
            remarks["the quotes are the consolidated best of all venues, not one venue's book"].append(date)
        if AFTER_QUOTES in day.dropped:
            remarks["the quotes end before the trades do, so the book ends with the quotes"].append(date)
        if record.lacks_trades:
            remarks["there are quotes but no trades. If they are in another file, add it"].append(date)
    for remark, dates in remarks.items():
        more = f" and {len(dates) - 1:,} more" if len(dates) > 1 else ""
        yield f"{symbol} {dates[0]}{more}: {remark}."
