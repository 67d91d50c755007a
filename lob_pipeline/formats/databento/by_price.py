"""Neutral rows from the schemas that have no orders: MBP-10, MBP-1, TBBO and trades."""

from collections.abc import Iterator

import numpy as np

from lob_pipeline.formats.databento.records import (
    AFTER_GAP,
    ASK,
    BID,
    END_OF_EVENT,
    NO_PRICE,
    PRICE_DECIMALS,
    TRADE,
    has_flag,
)
from lob_pipeline.formats.databento.streams import Stretch
from lob_pipeline.formats.rows import Rows
from lob_pipeline.market.schema import EMPTY_PRICE, TICK_LEVELS, Event

_LEVELS = {"mbp-10": TICK_LEVELS, "mbp-1": 1, "tbbo": 1, "trades": 0}


class ByPrice:
    """Reads one book."""

    def __init__(self, schema: str) -> None:
        self._schema = schema
        self._levels = _LEVELS[schema]
        self._previous: np.ndarray | None = None  # the last record of the previous stretch

    def rows(self, stretch: Stretch) -> Iterator[Rows]:
        records = stretch.records
        levels = min(self._levels, 1) if stretch.is_top_only else self._levels
        is_trade = records["action"] == TRADE
        no_price = is_trade & (records["price"] == NO_PRICE)
        no_size = is_trade & ~no_price & (records["size"] == 0)
        for reason, is_bad in {"no_price": no_price, "no_size": no_size}.items():
            if is_bad.any():
                yield Rows("", stretch.time_ns[is_bad], dropped=reason)

        kept = np.flatnonzero(~no_price & ~no_size)
        columns = {name: values[kept] for name, values in self._events(stretch, is_trade).items()}
        if levels:
            columns |= self._book(records, self._records_with_book(stretch, is_trade)[kept], levels)
        self._previous = records[-1:].copy()
        if len(kept):
            yield Rows(
                "",
                stretch.time_ns[kept],
                columns,
                PRICE_DECIMALS,
                content="book" if levels else "trades",
                is_partial_book=levels > 1 and bool(has_flag(records, AFTER_GAP).any()),
            )

    def _events(self, stretch: Stretch, is_trade: np.ndarray) -> dict[str, np.ndarray]:
        records = stretch.records
        # A trade's side is the aggressor's, and a neutral direction is the resting order's.
        direction = (records["side"] == ASK).astype(np.int64) - (records["side"] == BID)
        # A feed of orders gives no side for hidden and auction trades. A feed of best quotes may give none at all.
        is_hidden = (direction == 0) & (not stretch.is_top_only)
        event = np.where(is_hidden, Event.HIDDEN_EXECUTION, Event.EXECUTION)
        return {
            "type": np.where(is_trade, event, Event.BOOK_UPDATE),
            "order_id": np.zeros(len(records), np.int64),
            "size": records["size"].astype(np.int64) * is_trade,
            "price": records["price"] * is_trade,
            "direction": direction * is_trade,
        }

    def _records_with_book(self, stretch: Stretch, is_trade: np.ndarray) -> np.ndarray:
        """For each record, the one that has the book after it.

        A trade's record has the book before the trade, and the next change at the same time has its effect. Other
        records wait for the end of their event, since the book can be half changed until then.
        """
        records = stretch.records
        is_last_of_time = np.append(np.diff(stretch.time_ns) > 0, True)
        follows_trade = np.append(False, is_trade[:-1])
        is_settled = is_last_of_time | (~is_trade & (has_flag(records, END_OF_EVENT) | follows_trade))
        if self._schema == "tbbo":
            return np.arange(len(records))
        is_settled |= is_trade & self._best_changed(records)
        settled = np.flatnonzero(is_settled)
        return np.repeat(settled, np.diff(settled, prepend=-1))

    def _best_changed(self, records: np.ndarray) -> np.ndarray:
        """Tools other than Databento's write a trade and its effect as one record."""
        previous = records[:1] if self._previous is None else self._previous
        fields = ("ask_px_00", "ask_sz_00", "bid_px_00", "bid_sz_00")
        return np.logical_or.reduce([records[name] != np.append(previous[name], records[name][:-1]) for name in fields])

    def _book(self, records: np.ndarray, chosen: np.ndarray, levels: int) -> dict[str, np.ndarray]:
        columns = {}
        for depth in range(levels):
            for side, empty in {"ask": EMPTY_PRICE, "bid": -EMPTY_PRICE}.items():
                price = records[f"{side}_px_{depth:02}"][chosen]
                size = records[f"{side}_sz_{depth:02}"][chosen].astype(np.int64)
                is_empty = (price == NO_PRICE) | (size == 0)
                price[is_empty] = empty
                size[is_empty] = 0
                columns[f"{side}_price_{depth + 1}"] = price
                columns[f"{side}_size_{depth + 1}"] = size
        return columns
