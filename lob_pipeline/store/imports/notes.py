"""What a user should know of the days that were just imported from tables and feeds."""

import collections
import datetime as dt
from collections.abc import Iterator, Mapping

from lob_pipeline.formats.days.files import read_format
from lob_pipeline.formats.days.joining import AFTER_QUOTES, counts_in_words
from lob_pipeline.market.schema import CONSOLIDATED
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.copies import is_stored
from lob_pipeline.store.imports.records import DayRecord


def left_out(counts: Mapping[str, int]) -> str:
    return f"rows left out: {counts_in_words(sorted(counts.items()))}."


def symbol_notes(folder: DataFolder, symbol: str, records: Mapping[dt.date, DayRecord]) -> Iterator[str]:
    dropped: collections.Counter[str] = collections.Counter()
    remarks = collections.defaultdict(list)
    for date, record in records.items():
        if record.error or not record.held or not record.parts or not is_stored(folder, symbol, *record.held):
            continue
        day = read_format(folder.imported / symbol, str(record.held.message.digest))
        dropped.update(day.dropped)
        if day.venue == CONSOLIDATED:
            remarks["the quotes are the consolidated best of all venues, not one venue's book"].append(date)
        if AFTER_QUOTES in day.dropped:
            remarks["the quotes end before the trades do, so the book ends with the quotes"].append(date)
        if all(part.content == "quotes" for part in record.parts if part.stored):
            remarks["there are quotes but no trades. If they are in another file, add it"].append(date)
    if dropped:
        yield f"{symbol}: {left_out(dropped)}"
    for remark, dates in remarks.items():
        more = f" and {len(dates) - 1:,} more" if len(dates) > 1 else ""
        yield f"{symbol} {dates[0]}{more}: {remark}."
