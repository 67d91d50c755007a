"""From a table's floats to exact fixed point, with empty levels marked as the neutral schema has them."""

from collections.abc import Iterable, Mapping

import numpy as np

from lob_pipeline.formats.days.blocks import Decimals
from lob_pipeline.formats.memory import empty_integers
from lob_pipeline.formats.rows import NOT_GIVEN
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import EMPTY_PRICE, MOST_DECIMALS, SIDES, Event

_NOISE = 1e-14  # relative; arithmetic on floats, such as 0.1 + 0.2, leaves about this much
_FEWEST_SWITCHES = 0.01


def gives_one_side_a_row(floats: Mapping[str, np.ndarray]) -> bool:
    """A blank side may be empty or unchanged. It is unchanged if rows keep switching from one side to the other."""
    if "ask_price_1" not in floats:
        return False
    side = _is_blank(floats, "ask").astype(int) - _is_blank(floats, "bid")
    switches = np.count_nonzero(side[1:] * side[:-1] < 0)
    return bool(switches > _FEWEST_SWITCHES * len(side) and np.count_nonzero(side) > len(side) / 4)


def _is_blank(floats: Mapping[str, np.ndarray], side: str) -> np.ndarray:
    return np.isnan(floats[f"{side}_price_1"]) & np.isnan(floats[f"{side}_size_1"])


def fixed_point(
    floats: Mapping[str, np.ndarray], rows: int, levels: int, is_one_side_a_row: bool
) -> tuple[dict[str, np.ndarray], Decimals]:
    """`floats` are the table's prices, sizes and directions, with NaN for an empty cell."""
    marks = {"price": 0} if "price" in floats else {}  # the price that stands where there is none
    for level in range(1, levels + 1):
        marks |= {f"ask_price_{level}": EMPTY_PRICE, f"bid_price_{level}": -EMPTY_PRICE}
    prices = {}
    sizes = {}
    is_there = {}
    for name in marks:
        size_name = name.replace("price", "size")
        is_there[name] = (floats[size_name] > 0) & (np.abs(floats[name]) > 0)
        prices[name] = _where(is_there[name], floats[name], 0)
        sizes[size_name] = _where(is_there[name], floats[size_name], 0)
    price_decimals = _decimals((prices[name] for name in prices if name != "price" or not levels), Decimals().price)
    # A mean price, as in a snapshot's trade, may have no end. It is then rounded like the book's.
    if "price" in prices and (exact := _fewest(prices["price"], price_decimals)) is not None:
        price_decimals = exact
    decimals = Decimals(price_decimals, _decimals(sizes.values(), 0))

    columns = {name: np.zeros(rows, np.int64) for name in ("order_id", "size", "price", "direction")}
    columns |= {name: _where(is_there[name], _whole(prices[name], decimals.price), marks[name]) for name in marks}
    columns |= {name: _whole(size, decimals.size) for name, size in sizes.items()}
    is_trade = columns["size"] > 0
    columns["type"] = np.where(is_trade, Event.EXECUTION, Event.BOOK_UPDATE)
    if "direction" in floats:
        columns["direction"] = is_trade * ((floats["direction"] == 1).astype(np.int64) - (floats["direction"] == -1))
    if levels:
        # A row that has a trade and nothing of the book says nothing about either side.
        only_trades = is_trade & _is_blank(floats, "ask") & _is_blank(floats, "bid")
        for side in SIDES:
            columns[f"{side}_size_1"][_is_blank(floats, side) if is_one_side_a_row else only_trades] = NOT_GIVEN
    return columns, decimals


def _where(is_there: np.ndarray, values: np.ndarray, otherwise: int) -> np.ndarray:
    return values if is_there.all() else np.where(is_there, values, otherwise)


def _decimals(columns: Iterable[np.ndarray], at_least: int) -> int:
    for values in columns:
        exact = _fewest(values, at_least)
        at_least = MOST_DECIMALS if exact is None else exact
    return at_least


def _fewest(values: np.ndarray, at_least: int) -> int | None:
    """The fewest decimals that keep them exact, or None if even the most that are stored do not."""
    for decimals in range(at_least, MOST_DECIMALS + 1):
        scaled = values * 10.0**decimals
        inexact = scaled[scaled != np.rint(scaled)]
        if (np.abs(inexact - np.rint(inexact)) <= _NOISE * np.abs(inexact)).all():
            return decimals
    # Numbers that were once 32-bit floats are exact only to that precision.
    if (values.astype(np.float32) == values).all():
        for decimals in range(at_least, MOST_DECIMALS + 1):
            if (values.round(decimals).astype(np.float32) == values).all():
                return decimals
    return None


def _whole(values: np.ndarray, decimals: int) -> np.ndarray:
    scale = 10.0**decimals
    if (largest := max(values.max(initial=0), -values.min(initial=0))) * scale >= 2**62:
        raise DataError(f"{largest:g} is too large to keep with {decimals} decimals. Use a larger unit.")
    return np.rint(values * scale if decimals else values, out=empty_integers(len(values)), casting="unsafe")
