"""Consecutive rows of one symbol-day in fixed point, and their change from one number of decimals to another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lob_pipeline.formats.rows import EVENT_COLUMNS, SEQUENCE
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import FEWEST_PRICE_DECIMALS, Event, book_columns

TOP_COLUMNS = book_columns(1)
_OF_EVENTS = ("time_ns", *EVENT_COLUMNS, SEQUENCE)


class Decimals(NamedTuple):
    price: int = FEWEST_PRICE_DECIMALS
    size: int = 0


def finest(decimals: Iterable[Decimals]) -> Decimals:
    return Decimals(*map(max, zip(Decimals(), *decimals, strict=True)))


@dataclass(frozen=True)
class Block:
    """A price beside a size of 0 or less is a mark, such as that of an empty level, and is never scaled."""

    columns: dict[str, np.ndarray]
    decimals: Decimals

    def __len__(self) -> int:
        return len(self.columns["time_ns"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def event_names(self) -> list[str]:
        return [name for name in _OF_EVENTS if name in self.columns]

    @property
    def book_names(self) -> list[str]:
        return book_columns((len(self.columns) - len(self.event_names)) // 4)

    def select(self, rows: slice | np.ndarray) -> Block:
        return Block({name: values[rows] for name, values in self.columns.items()}, self.decimals)

    def without(self, unwanted: str) -> Block:
        return Block({name: values for name, values in self.columns.items() if name != unwanted}, self.decimals)

    def fewest_decimals(self, at_least: Decimals) -> Decimals:
        """The fewest that keep every number exact."""
        price, size = at_least
        for price_name, size_name in self._pairs():
            while price < self.decimals.price and self._is_finer(price_name, size_name, self.decimals.price - price):
                price += 1
            while size < self.decimals.size and self._is_finer(size_name, size_name, self.decimals.size - size):
                size += 1
        return Decimals(price, size)

    def at(self, decimals: Decimals) -> Block:
        """The same numbers with other decimals, which must keep them exact."""
        columns = dict(self.columns)
        for price_name, size_name in self._pairs():
            columns[price_name] = _scaled(self[price_name], self[size_name], decimals.price - self.decimals.price)
            columns[size_name] = _scaled(self[size_name], self[size_name], decimals.size - self.decimals.size)
        return Block(columns, decimals)

    def _pairs(self) -> Iterator[tuple[str, str]]:
        return ((name, name.replace("price", "size")) for name in self.columns if "price" in name)

    def _is_finer(self, name: str, size_name: str, digits: int) -> bool:
        unit = 10**digits
        # NumPy vectorizes division by a constant, but not the remainder.
        return bool(((self[name] // unit * unit != self[name]) & (self[size_name] > 0)).any())


def _scaled(values: np.ndarray, sizes: np.ndarray, digits: int) -> np.ndarray:
    if not digits:
        return values
    if digits < 0:
        return np.where(sizes > 0, values // 10**-digits, values)
    if np.abs(values).max(initial=0, where=sizes > 0) >= 2**62 // 10**digits:
        raise DataError("its prices or sizes span more than 18 digits. Round them, or give them in a larger unit.")
    return np.where(sizes > 0, values * 10**digits, values)


def concatenate(blocks: Sequence[Block]) -> Block:
    """Of blocks with the same columns and decimals."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    return Block({name: np.concatenate([block[name] for block in blocks]) for name in first.columns}, first.decimals)


def is_unsigned(block: Block) -> np.ndarray:
    """The trades whose side is unknown."""
    return (block["type"] == Event.EXECUTION) & (block["direction"] == 0)
