"""Databento's records as NumPy arrays, which is how both DBN and CSV reach the code that interprets them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import databento_dbn as dbn
import numpy as np

PRICE_DECIMALS = 9
NO_PRICE = dbn.UNDEF_PRICE

# A record's action and side are each one letter.
ADD, CANCEL, MODIFY, CLEAR, TRADE, FILL, NO_ACTION = b"ACMRTFN"
BID, ASK, NO_SIDE = b"BAN"

END_OF_EVENT = dbn.F_LAST
TOP_OF_BOOK = dbn.F_TOB
SNAPSHOT = dbn.F_SNAPSHOT
AFTER_GAP = dbn.F_MAYBE_BAD_BOOK


def _layout(message: Any) -> np.dtype:
    """Letters become numbers, which compiled code can compare."""
    return np.dtype([(name, "u1" if kind == "S1" else kind) for name, kind in message._dtypes])


LAYOUTS = {
    "mbo": _layout(dbn.MBOMsg),
    "mbp-10": _layout(dbn.MBP10Msg),
    "mbp-1": _layout(dbn.MBP1Msg),
    "tbbo": _layout(dbn.MBP1Msg),
    "trades": _layout(dbn.TradeMsg),
}
RECORD_TYPES = {"mbo": 0xA0, "mbp-10": 0x0A, "mbp-1": 0x01, "tbbo": 0x01, "trades": 0x00}


class Block(NamedTuple):
    """Consecutive records of a file, of any instruments and publishers."""

    schema: str
    records: np.ndarray
    symbol_of: Callable[[int, int], str]  # of an instrument id on a UTC day since 1970; empty if it is not known


def has_flag(records: np.ndarray, flag: int) -> np.ndarray:
    return records["flags"] & flag != 0


def as_bytes(records: np.ndarray) -> np.ndarray:
    """A view without fields. NumPy copies records field by field, which is several times slower."""
    return records.view(f"V{records.itemsize}")


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Always a contiguous copy."""
    return np.concatenate([as_bytes(part) for part in parts]).view(parts[0].dtype)
