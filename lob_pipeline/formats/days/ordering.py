"""Mends that need a whole piece at once: rows that are out of order, and rows that give only one side."""

import numpy as np

from lob_pipeline.formats.days.blocks import Block
from lob_pipeline.formats.rows import NOT_GIVEN, SEQUENCE
from lob_pipeline.market.clock import clock
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.schema import SIDES

_MOST_STRAYS = 0.001  # the share of rows that may be out of place and dropped


def is_ordered(block: Block) -> bool:
    steps = np.diff(block["time_ns"])
    if SEQUENCE in block.columns:
        steps = np.where(steps == 0, np.diff(block[SEQUENCE]), steps)
    return not (steps < 0).any()


def in_order(block: Block) -> np.ndarray:
    """The rows to keep, in the order in which they happened."""
    time_ns = block["time_ns"]
    if SEQUENCE in block.columns:
        return np.lexsort((block[SEQUENCE], time_ns))
    order = np.argsort(time_ns, kind="stable")
    # The order of one timestamp's trades changes no book.
    if not block.book_names or np.diff(time_ns[order]).all():
        return order
    late = time_ns < np.maximum.accumulate(time_ns)
    early = time_ns > np.minimum.accumulate(time_ns[::-1])[::-1]
    strays = min(late, early, key=np.count_nonzero)
    if strays.mean() > _MOST_STRAYS:
        raise DataError(
            f"time runs backwards at {clock(time_ns[late.argmax()])}, so the order of rows that share a "
            "timestamp is unknown. Put the rows as they happened, or add a sequence column.",
            Fault.TIME_BACKWARDS,
        )
    return np.flatnonzero(~strays)


def lacks_a_side(block: Block) -> bool:
    return any((block[f"{side}_size_1"] == NOT_GIVEN).any() for side in SIDES if block.book_names)


def with_both_sides(block: Block) -> Block:
    """A side that a row does not give stays as it was, and is empty until it is first given."""
    columns = dict(block.columns)
    for side in SIDES if block.book_names else ():
        is_given = block[f"{side}_size_1"] != NOT_GIVEN
        last_given = np.maximum.accumulate(np.arange(len(block)) * is_given)
        columns |= {name: block[name][last_given] for name in block.book_names if name.startswith(side)}
        columns[f"{side}_size_1"] = columns[f"{side}_size_1"].clip(0)
    return Block(columns, block.decimals)
