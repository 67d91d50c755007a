"""A seeded, queue-based market that writes valid LOBSTER days. Its scale follows a large-tick Nasdaq stock.

Each price has a first-in, first-out queue whose size reverts to a target of its own. The price moves only
when a burst sweeps a best queue, and when the gap that this leaves is filled. Both directions are coin flips
that ignore the book, so without the signal the mid price is a martingale.

The planted signal is a hidden regime: up, none or down. It loads both coins, and tilts the targets of the
levels from `SIGNAL_LEVEL` outwards towards the side that the price is moving away from.
"""

import datetime as dt
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel, kernel_leaf
from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.schema import CENT
from lob_pipeline.market.symbols import SIMULATED
from lob_pipeline.settings.market import MarketSettings

SIGNAL_LEVEL = 4
_LEVELS = 10
_PRICES = 8192  # one-cent ticks
_START_PRICE = 2100
_QUEUE_ORDERS = 256
_ADD = 1
_CANCEL = 2
_DELETE = 3
_EXECUTE = 4
_HIDDEN = 5
_ASK = 0
_BID = 1

_MEAN_DEPTH = 20_000
_ORDER_SIZES = np.array([100, 100, 100, 200, 300, 500, 500, 600, 800, 1000, 1400, 3000])
_ROWS_PER_TIMESTAMP = 3.6
_TRADE_CHANCE = 0.02  # for each timestamp
_SWEEP_CHANCE = 0.005
_REFILL_CHANCE = 0.3
_REGIME_SWEEPS = 4.0  # a regime's mean length
_SIGNAL_BIAS = 0.3  # added to a fair coin
_SIGNAL_TILT = 0.35  # in log volume


class _Book(NamedTuple):
    order_id: np.ndarray  # [price, place in the queue]
    order_size: np.ndarray
    orders: np.ndarray  # [price]
    volume: np.ndarray
    target: np.ndarray
    best: np.ndarray  # [side]
    clock: np.ndarray  # time, rows written, last order id
    messages: np.ndarray
    rows: np.ndarray


@kernel
def _outwards(side: int) -> int:
    return 1 if side == _ASK else -1


@kernel_leaf
def _enqueue(book: _Book, price: int, size: int) -> None:
    book.clock[2] += 1
    book.order_id[price, book.orders[price]] = book.clock[2]
    book.order_size[price, book.orders[price]] = size
    book.orders[price] += 1
    book.volume[price] += size


@kernel_leaf
def _record(book: _Book, event: int, order_id: int, size: int, price: int, side: int) -> None:
    row = book.clock[1]
    book.clock[1] += 1
    for column, value in enumerate((book.clock[0], event, order_id, size, price, -_outwards(side))):
        book.messages[row, column] = value
    for shown in (_ASK, _BID):
        for level in range(_LEVELS):
            at = book.best[shown] + level * _outwards(shown)
            book.rows[row, 4 * level + 2 * shown] = at * CENT
            book.rows[row, 4 * level + 2 * shown + 1] = book.volume[at]


@kernel
def _order_size(random: np.random.Generator) -> int:
    return _ORDER_SIZES[int(random.random() * len(_ORDER_SIZES))]


@kernel_leaf
def _add(book: _Book, side: int, price: int, size: int) -> None:
    if book.orders[price] < _QUEUE_ORDERS:
        _enqueue(book, price, size)
        _record(book, _ADD, book.clock[2], size, price * CENT, side)


@kernel_leaf
def _reduce(book: _Book, event: int, side: int, price: int, place: int, size: int) -> None:
    order_id = book.order_id[price, place]
    book.order_size[price, place] -= size
    book.volume[price] -= size
    if book.order_size[price, place] == 0:
        book.orders[price] -= 1
        for later in range(place, book.orders[price]):
            book.order_id[price, later] = book.order_id[price, later + 1]
            book.order_size[price, later] = book.order_size[price, later + 1]
        if book.orders[price] == 0:
            book.best[side] += _outwards(side)
    _record(book, event, order_id, size, price * CENT, side)


@kernel
def _seed_hidden_levels(book: _Book, first: int, random: np.random.Generator) -> None:
    """Orders beyond the tenth level arrive unseen, as in a real ten-level file."""
    for side in (_ASK, _BID):
        for level in range(first, _LEVELS + 2):
            price = book.best[side] + level * _outwards(side)
            if book.orders[price] == 0:
                while book.volume[price] < book.target[price] and book.orders[price] < _QUEUE_ORDERS:
                    _enqueue(book, price, _order_size(random))


@kernel
def _quote_event(book: _Book, tilt: float, random: np.random.Generator) -> None:
    """One order joins or leaves a queue, pulling it towards its target. No queue empties this way."""
    side = int(random.random() * 2)
    level = 0 if random.random() < 0.55 else 1 + int(random.random() * (_LEVELS - 1))
    price = book.best[side] + level * _outwards(side)
    target = book.target[price]
    if level + 1 >= SIGNAL_LEVEL:
        target *= np.exp(-tilt * _outwards(side))
    pull = (book.volume[price] / target) ** (0.5 if level == 0 else 8.0)
    if book.orders[price] < 2 or random.random() < 1 / (1 + pull):
        _add(book, side, price, _order_size(random))
        return
    place = int(random.random() * book.orders[price])
    size = book.order_size[price, place]
    if size > 100 and random.random() < 0.07:
        _reduce(book, _CANCEL, side, price, place, 100)
    else:
        _reduce(book, _DELETE, side, price, place, size)


@kernel
def _small_trade(book: _Book, random: np.random.Generator) -> None:
    side = int(random.random() * 2)
    price = book.best[side]
    wanted = _order_size(random)
    if random.random() < 0.25:
        _record(book, _HIDDEN, 0, wanted, (book.best[_ASK] + book.best[_BID]) * CENT // 2, _BID)
        return
    while wanted > 0 and book.orders[price] > 1:
        size = min(wanted, book.order_size[price, 0])
        _reduce(book, _EXECUTE, side, price, 0, size)
        wanted -= size


@kernel
def _sweep(book: _Book, side: int, random: np.random.Generator) -> None:
    price = book.best[side]
    while book.orders[price] > 0:
        _reduce(book, _EXECUTE if random.random() < 0.4 else _DELETE, side, price, 0, book.order_size[price, 0])
    _seed_hidden_levels(book, _LEVELS, random)


@kernel
def _trade_day(book: _Book, close_ns: int, timestamps: float, signal: float, random: np.random.Generator) -> None:
    _seed_hidden_levels(book, 0, random)
    mean_gap_ms = (close_ns - book.clock[0]) / timestamps / 1e6
    regime = 0
    while book.clock[1] < len(book.rows) - 2 * _QUEUE_ORDERS:
        book.clock[0] += int(1 + random.exponential(max(mean_gap_ms - 0.5, 0.0))) * 1_000_000
        if book.clock[0] >= close_ns:
            return
        if random.random() < _SWEEP_CHANCE / _REGIME_SWEEPS:
            regime = 0 if regime else 2 * int(random.random() * 2) - 1
        up = random.random() < 0.5 + signal * _SIGNAL_BIAS * regime
        draw = random.random()
        if book.best[_ASK] - book.best[_BID] > 1 and draw < _REFILL_CHANCE:
            side = _BID if up else _ASK
            book.best[side] -= _outwards(side)
            for _ in range(4 + int(random.random() * 12)):
                _add(book, side, book.best[side], _order_size(random))
        elif book.best[_ASK] - book.best[_BID] == 1 and draw < _SWEEP_CHANCE:
            if not 10 * _LEVELS < book.best[_ASK] < _PRICES - 10 * _LEVELS:
                up = book.best[_ASK] < _START_PRICE
            _sweep(book, _ASK if up else _BID, random)
        elif draw > 1 - _TRADE_CHANCE:
            _small_trade(book, random)
        else:
            for _ in range(min(random.geometric(1 / _ROWS_PER_TIMESTAMP), _QUEUE_ORDERS)):
                _quote_event(book, signal * _SIGNAL_TILT * regime, random)


@dataclass(frozen=True)
class SimulatedDay:
    symbol: str
    date: dt.date
    messages: np.ndarray
    book: np.ndarray

    def write(self, folder: Path) -> list[Path]:
        return write_pair(folder, self.symbol, self.date, self.messages, self.book)


def simulate(
    name: str,
    days: int,
    first_date: dt.date = dt.date(2024, 3, 4),
    rows: int = 350_000,
    signal: bool = True,
    seed: int = 0,
) -> Iterator[SimulatedDay]:
    """Consecutive trading days of about `rows` rows. The symbol is SIMULATED-`name`, so the label travels."""
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    ask = _START_PRICE
    stock = Instrument(MarketSettings())
    for date in stock.trading_days(first_date, first_date + dt.timedelta(2 * days + 7))[:days]:
        ((open_ns, close_ns),) = stock.sessions_on(date)
        capacity = int(rows * 1.3) + 4 * _QUEUE_ORDERS
        # Neighbouring prices attract similar depth, and round prices more.
        drift = np.convolve(random.normal(size=_PRICES), np.ones(9) / 3, "same")
        round_price = np.arange(_PRICES) % 5 == 0
        target = _MEAN_DEPTH * np.exp(0.12 * drift + random.normal(0, 0.15, _PRICES) + 0.15 * round_price - 0.05)
        book = _Book(
            order_id=np.zeros((_PRICES, _QUEUE_ORDERS), np.int64),
            order_size=np.zeros((_PRICES, _QUEUE_ORDERS), np.int64),
            orders=np.zeros(_PRICES, np.int64),
            volume=np.zeros(_PRICES, np.int64),
            target=target,
            best=np.array([ask, ask - 1]),
            clock=np.array([open_ns, 0, 0]),
            messages=np.empty((capacity, 6), np.int64),
            rows=np.empty((capacity, 4 * _LEVELS), np.int64),
        )
        _trade_day(book, close_ns, rows / (_ROWS_PER_TIMESTAMP + 0.2), float(signal), random)
        ask = int(book.best[_ASK])
        written = book.clock[1]
        yield SimulatedDay(SIMULATED + name, date, book.messages[:written], book.rows[:written])
