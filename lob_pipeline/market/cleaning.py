"""From a day's delivered rows to its cleaned ones: within the sessions, with no halt or unusable quote."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.kept_hours import KeptHours
from lob_pipeline.market.quotes import QUOTE_FAULTS, TICK_EVIDENCE, QuoteJudge
from lob_pipeline.market.schema import EMPTY_PRICE, TICK_LEVELS, TRADING_RESUMES, DayFormat, Event, book_columns
from lob_pipeline.market.units import US_STOCK, Units
from lob_pipeline.settings.market import MarketSettings

DROP_REASONS = ("outside_hours", "halt", *QUOTE_FAULTS)  # a row counts under the first that applies
KEPT_MESSAGE_COLUMNS = ["time_ns", "type", "size", "price", "direction"]
# A row shift makes nearly every message disagree with the book; feeds have at most stray exceptions.
_AGREEMENT_WINDOW = 20


def cleaned_schema(levels: int, units: Units = US_STOCK) -> pa.Schema:
    """Cleaned rows always have ten levels' columns; those that the file lacks are null.

    Only a day with more than the usual price decimals has the column `price_scale`, which the views divide by.
    """
    present = [*KEPT_MESSAGE_COLUMNS, "row", "run", *book_columns(levels)]
    absent = book_columns(TICK_LEVELS)[4 * levels :]
    scale = [] if units.price_scale == US_STOCK.price_scale else ["price_scale"]
    size_type = pa.float64() if units.size_decimals else pa.int64()
    return pa.schema(
        [pa.field("top_changed", pa.bool_(), nullable=False)]
        + [
            pa.field(name, size_type if "size" in name else pa.int64(), nullable=name in absent)
            for name in present + absent + scale
        ]
    )


@dataclass
class DaySummary:
    """What cleaning found. Prices are as stored: see `units`."""

    rows: int = 0
    ticks: int = 0  # rows kept
    levels: int = 0
    tick_size: int = 0
    first_mid: float = 0.0
    last_mid: float = 0.0
    dropped: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))
    kept_ns: int = 0  # how long the kept rows stood
    lost_ns: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))  # within the sessions
    one_tick_spread: float | None = None  # share of the kept time
    halts_ns: list[int] = field(default_factory=list)  # when each halt began
    breaks_ns: list[tuple[int, int]] = field(default_factory=list)  # the start and end of each break between sessions
    ends_in_halt: bool = False
    outages: int = 0  # see `Cleaner.outages_ns`
    disagreements: int = 0  # messages at the best price that the book's change does not match
    units: Units = US_STOCK
    source: DayFormat = field(default_factory=DayFormat)  # what the file's reader said of the day


class Cleaner:
    """Cleans one day in batches. `summary` is complete once `ticks` has been exhausted."""

    def __init__(self, messages: pa.Table, date: dt.date, settings: MarketSettings) -> None:
        """The metadata of `messages` gives the day's `DayFormat`."""
        instrument = Instrument(settings)
        source = DayFormat.from_metadata(messages.schema.metadata)
        self._message = {name: messages[name].to_numpy() for name in KEPT_MESSAGE_COLUMNS}
        time_ns = self._message["time_ns"]
        if not (sessions := instrument.sessions_on(date, time_ns)):
            remedy = "Correct the date in the files, or set market.calendar or market.sessions for this symbol."
            raise DataError(f"{instrument.calendar} did not trade on {date}. {remedy}", Fault.NOT_A_TRADING_DAY)
        hours = KeptHours(sessions, settings)
        self._settings = settings
        self._outside = hours.outside(time_ns)
        self._halted, halt_rows = _halts(self._message["type"], self._message["price"])
        break_rows = np.searchsorted(time_ns, [start for start, _ in hours.breaks])
        self._pause_rows = np.sort(np.concatenate([halt_rows, break_rows]))
        # Row i is the book in force from `_since[i]` until `_since[i + 1]`. `_elapsed` counts only the kept time.
        self._since = np.append(time_ns, hours.end).clip(hours.start, hours.end)
        self._elapsed = hours.elapsed(self._since) if hours.breaks else self._since
        self._faulty = np.zeros(len(time_ns), bool)
        before_end = int(np.searchsorted(time_ns, hours.end))
        self.summary = DaySummary(
            rows=len(messages),
            halts_ns=time_ns[halt_rows].tolist(),
            breaks_ns=hours.breaks,
            ends_in_halt=bool(before_end and _still_halted(self._message, self._halted, before_end - 1)),
            units=instrument.units(source),
            source=source,
        )
        self._quotes = QuoteJudge(self.summary.units, settings.tick_size)
        self._size_step = 10**source.size_decimals  # divides every best size so far, as imported
        self._message["price"] = self._in_cleaned_scale(self._message["price"])
        self.summary.dropped["outside_hours"] = int(self._outside.sum())
        if len(time_ns):
            self.summary.lost_ns["outside_hours"] = hours.in_margins(time_ns[0], time_ns[-1])
        self.rows_needed = range(max(int(np.searchsorted(time_ns, hours.start)) - 1, 0), before_end)

    def ticks(self, book_batches: Iterable[pa.RecordBatch], start: int = 0) -> Iterator[pa.RecordBatch]:
        """The cleaned rows. `book_batches` start at row `start`, and need cover no more than `rows_needed`."""
        previous = None
        for book in book_batches:
            rows = slice(start, start + len(book))
            book = self._with_cleaned_prices(book)
            top = np.stack([book.column(index).to_numpy() for index in range(4)])
            before = np.concatenate([top[:, :1] if previous is None else previous, top[:, :-1]], axis=1)
            if self.summary.source.paired:
                self._check_agreement(rows, top, before, previous is not None)
            kept = self._keep(rows, top)
            if len(kept):
                changed = (top != before).any(axis=0)
                changed[0] |= previous is None
                if self._size_step > 1:
                    self._size_step = int(np.gcd.reduce(top[1::2, kept], axis=None, initial=self._size_step))
                cleaned = self._assemble(book, rows, kept, changed)
                self._note_prices(cleaned)
                yield cleaned
            start = rows.stop
            previous = top[:, -1:]
        self.summary.outages = len(self.outages_ns())
        if self.summary.ticks:
            self.summary.tick_size = self._quotes.tick_size()
            self.summary.one_tick_spread = self._quotes.one_tick_share(self.summary.tick_size)
            if not self._settings.size_unit:
                self.summary.units = replace(self.summary.units, size_unit=self._last_decimal_place())

    def outages_ns(self) -> np.ndarray:
        """The start and end of each outage: a time in which the book had one of `QUOTE_FAULTS`, so nothing fills."""
        edges = np.flatnonzero(np.diff(self._faulty, prepend=False, append=False))
        outages = self._since[edges].reshape(-1, 2)
        return outages[outages[:, 0] < outages[:, 1]]

    def _in_cleaned_scale(self, prices: np.ndarray) -> np.ndarray:
        """A configured tick can have more decimals than any of the day's prices."""
        factor = 10 ** (self.summary.units.price_decimals - self.summary.source.price_decimals)
        return prices if factor == 1 else np.where(np.abs(prices) == EMPTY_PRICE, prices, prices * factor)

    def _with_cleaned_prices(self, book: pa.RecordBatch) -> pa.RecordBatch:
        if self.summary.units.price_decimals == self.summary.source.price_decimals:
            return book
        columns = book.columns
        columns[::2] = [self._in_cleaned_scale(prices.to_numpy()) for prices in columns[::2]]
        return pa.record_batch(columns, names=book.column_names)

    def _last_decimal_place(self) -> float:
        """Of the best sizes. A trade of a fraction of a share does not make it a stock's unit."""
        decimals = self.summary.source.size_decimals
        zeros = max(place for place in range(decimals + 1) if self._size_step % 10**place == 0)
        return 1 / 10 ** (decimals - zeros)

    def _keep(self, rows: slice, top: np.ndarray) -> np.ndarray:
        inside = ~self._outside[rows]
        stood_ns = np.diff(self._elapsed[rows.start : rows.stop + 1])
        usable = np.ones(len(inside), bool)
        for reason, fault in zip(DROP_REASONS[1:], (self._halted[rows], *self._quotes.faults(*top)), strict=True):
            found = usable & fault
            self.summary.dropped[reason] += int(np.count_nonzero(found & inside))
            self.summary.lost_ns[reason] += int(stood_ns[found].sum())
            usable &= ~fault
        self._faulty[rows] = ~usable & ~self._halted[rows]
        return np.flatnonzero(usable & inside)

    def _assemble(self, book: pa.RecordBatch, rows: slice, kept: np.ndarray, changed: np.ndarray) -> pa.RecordBatch:
        self.summary.levels = levels = book.num_columns // 4
        row = np.arange(rows.start, rows.stop)
        columns = [changed, *(values[rows] for values in self._message.values())]
        columns += [row, np.searchsorted(self._pause_rows, row, "right"), *book.columns]
        units = self.summary.units
        schema = cleaned_schema(levels, units)
        if units.size_decimals:
            per_size = 10**self.summary.source.size_decimals
            named = zip(schema.names, columns, strict=False)
            columns = [np.asarray(column) / per_size if "size" in name else column for name, column in named]
        for name in schema.names[len(columns) :]:
            is_scale = name == "price_scale"
            columns.append(
                np.full(len(book), units.price_scale) if is_scale else pa.nulls(len(book), schema.field(name).type)
            )
        batch = pa.record_batch(columns, schema=schema)
        contiguous = kept[-1] - kept[0] + 1 == len(kept)
        return batch.slice(kept[0], len(kept)) if contiguous else batch.take(kept)

    def _note_prices(self, cleaned: pa.RecordBatch) -> None:
        summary = self.summary
        rows = cleaned["row"].to_numpy()
        prices = [cleaned[name].to_numpy() for name in TICK_EVIDENCE[: 2 * summary.levels]]
        ask, bid = prices[:2]
        if not summary.ticks:
            summary.first_mid = float(ask[0] + bid[0]) / 2
        summary.last_mid = float(ask[-1] + bid[-1]) / 2
        summary.ticks += len(rows)
        # A file may stop before the close, so its last row is not taken to stand until then.
        stood_ns = self._elapsed[:-1].take(rows + 1, mode="clip") - self._elapsed[rows]
        summary.kept_ns += int(stood_ns.sum())
        self._quotes.add(prices, rows, stood_ns)

    def _check_agreement(self, rows: slice, top: np.ndarray, before: np.ndarray, continues: bool) -> None:
        """A message at an unmoved best price must change that queue by its own size."""
        event, size, price, direction = (self._message[name][rows] for name in KEPT_MESSAGE_COLUMNS[1:])
        best, queue = np.where(direction == 1, top[2:], top[:2])
        best_before, queue_before = np.where(direction == 1, before[2:], before[:2])
        checked = (event <= Event.EXECUTION) & (price == best) & (best == best_before)
        checked[0] &= continues
        wrong = checked & (queue - queue_before != np.where(event == Event.ADD, size, -size))
        if not wrong.any():
            return
        self.summary.disagreements += int(wrong.sum())
        at = np.flatnonzero(checked)
        nearby = np.convolve(wrong[at], np.ones(_AGREEMENT_WINDOW))[_AGREEMENT_WINDOW - 1 :]
        shifted = wrong[at] & (nearby > _AGREEMENT_WINDOW / 2)
        if shifted.any():
            raise DataError(
                f"from row {rows.start + at[shifted.argmax()] + 1} the book does not follow the messages; "
                "rows are shifted, or the files are not a pair. Use the files as they were delivered.",
                Fault.ROWS_DISAGREE,
            )


def _halts(event: np.ndarray, price: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows lie in a halt, its own messages included, and the rows at which halts begin."""
    halted = np.zeros(len(event), bool)
    notices = np.flatnonzero(event == Event.HALT)
    # A file that opens with a resumption was halted before its first row.
    since = 0 if len(notices) and price[notices[0]] >= 0 else None
    starts = []
    for row in notices.tolist():
        halted[row] = True
        if price[row] != TRADING_RESUMES:
            since = row if since is None else since
        elif since is not None:
            halted[since:row] = True
            starts.append(since)
            since = None
    if since is not None:
        halted[since:] = True
        starts.append(since)
    return halted, np.array(starts, np.int64)


def _still_halted(message: dict[str, np.ndarray], halted: np.ndarray, row: int) -> bool:
    resumes = message["type"][row] == Event.HALT and message["price"][row] == TRADING_RESUMES
    return bool(halted[row] and not resumes)
