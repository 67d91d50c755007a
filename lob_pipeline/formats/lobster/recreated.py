"""The files of a recreated book: Parquet in the currency, and a LOBSTER pair if that can hold it."""

import datetime as dt
import glob
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster.names import RECREATED, Hours
from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.market.clock import DAY, MINUTE
from lob_pipeline.market.schema import FEWEST_PRICE_DECIMALS, SIDES, Event
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.market.units import Units

_DERIVED_COLUMNS = np.array([1, 3, 4, 5])  # a message's type, size, price and direction
_MODEL_COLUMNS = ["ask_model", "bid_model", "fold_date"]


def in_currency(book: pa.Table, units: Units) -> pa.Table:
    for name in ("ask_price", "bid_price"):
        book = book.set_column(book.column_names.index(name), name, pa.array(units.price(book[name].to_numpy())))
    return book


def fits_lobster(taq: Taq) -> bool:
    """Its files hold one calendar day, whole sizes, and prices to four decimals."""
    is_one_day = taq.time_ns[0] >= 0 and taq.time_ns[-1] < DAY
    return bool(is_one_day and taq.units.price_decimals == FEWEST_PRICE_DECIMALS and not taq.units.size_decimals)


def _messages(taq: Taq) -> np.ndarray:
    """An execution, or the addition or removal at the top that explains a quote change. Order ids are unknown."""
    messages = np.zeros((len(taq), 6), np.int64)
    for direction, price, size in ((1, taq.bid_price, taq.bid_size), (-1, taq.ask_price, taq.ask_size)):
        old_price, old_size = np.append(0, price[:-1]), np.append(0, size[:-1])
        same, retreated = price == old_price, (direction * price < direction * old_price) & (old_price > 0)
        change = np.where(same, size - old_size, np.where(retreated, -old_size, size))
        event = np.where(change > 0, Event.ADD, np.where(retreated, Event.DELETE, Event.CANCEL))
        explained = [event, np.abs(change), np.where(retreated, old_price, price), np.full(len(taq), direction)]
        messages[np.ix_(change != 0, _DERIVED_COLUMNS)] = np.column_stack(explained)[change != 0]
    executions = [np.full(len(taq), Event.EXECUTION), taq.trade_size, taq.trade_price, taq.trade_direction]
    messages[np.ix_(taq.trade_size > 0, _DERIVED_COLUMNS)] = np.column_stack(executions)[taq.trade_size > 0]
    messages[:, 0] = taq.time_ns
    return messages


def _hours(time_ns: np.ndarray) -> Hours:
    """The whole minutes that hold the rows."""
    return Hours(int(time_ns[0] // MINUTE) * 60_000, int(time_ns[-1] // MINUTE + 1) * 60_000)


def _write_pair(folder: Path, symbol: str, date: dt.date, taq: Taq, book: pa.Table) -> list[Path]:
    """Levels lie one tick apart, so a level that is recreated as empty keeps its price and has size 0."""
    rows = taq if len(book) == len(taq) else taq.snapshots
    prices = {side: taq.grid.ladder(book[f"{side}_price"].to_numpy(), side, LEVELS) for side in SIDES}
    columns = [
        column
        for level in range(LEVELS)
        for side in SIDES
        for column in (prices[side][level], book[f"{side}_size_{level + 1}"].to_numpy())
    ]
    hours = _hours(taq.time_ns)
    return write_pair(folder, symbol, date, _messages(rows), np.column_stack(columns), f"_{RECREATED}", hours)


def _models_of(book: pa.Table) -> str:
    ask, bid, fold = (book[name][0] for name in _MODEL_COLUMNS)
    return f"{ask if ask == bid else f'{ask} and {bid}'}" + (f", fold {fold}" if fold.is_valid else "")


class RecreatedFiles:
    """The files of one symbol and day in an output folder. Their names do not say which models made them."""

    def __init__(self, folder: Path, symbol: str, date: dt.date) -> None:
        self._folder = folder
        self._symbol = symbol
        self._date = date
        self._parquet = folder / f"{symbol}_{date}_{RECREATED}.parquet"

    def existing(self) -> list[Path]:
        pair = self._folder.glob(f"{glob.escape(self._symbol)}_{self._date}_*_{RECREATED}.csv")
        return [path for path in (self._parquet, *sorted(pair)) if path.exists()]

    def check_same_models(self, book: pa.Table) -> None:
        """Raise if writing `book` would replace the output of other models, or of another fold."""
        if not (existing := self.existing()):
            return
        try:
            earlier = _models_of(pq.ParquetFile(self._parquet).read(_MODEL_COLUMNS))
        except FileNotFoundError, pa.ArrowInvalid, KeyError:
            earlier = "an unknown model"
        if earlier != _models_of(book):
            raise LobError(
                f"{existing[0]} was made by {earlier}, and this book by {_models_of(book)}. "
                "Give another --out, or add --replace."
            )

    def write(self, taq: Taq, book: pa.Table) -> list[Path]:
        """The Parquet file goes first, so that even after an interruption it names the models of any pair beside it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = self._parquet.with_suffix(".part")
        pq.write_table(in_currency(book, taq.units), unfinished)
        for path in reversed(self.existing()):  # an earlier pair may be named for other hours
            path.unlink()
        unfinished.replace(self._parquet)
        pair = _write_pair(self._folder, self._symbol, self._date, taq, book) if fits_lobster(taq) else []
        return [self._parquet, *pair]
