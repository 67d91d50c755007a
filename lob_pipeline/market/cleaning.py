"""From a day's delivered rows to its cleaned ones: regular hours, no halts, and quotes that one could trade on."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from lob_pipeline.market import calendar
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.quotes import QUOTE_FAULTS, TICK_EVIDENCE, QuoteTally, quote_faults
from lob_pipeline.market.schema import TICK_LEVELS, TRADING_RESUMES, Event, book_columns
from lob_pipeline.settings import MarketSettings

DROP_REASONS = ("outside_hours", "halt", *QUOTE_FAULTS)  # a row counts under the first that applies
KEPT_MESSAGE_COLUMNS = ["time_ns", "type", "size", "price", "direction"]
# A row shift makes nearly every message disagree with the book; feeds have at most stray exceptions.
_AGREEMENT_WINDOW = 20


def cleaned_schema(levels: int) -> pa.Schema:
    """Cleaned rows always have ten levels' columns; those that the file lacks are null."""
    present = [*KEPT_MESSAGE_COLUMNS, "row", "run", *book_columns(levels)]
    absent = book_columns(TICK_LEVELS)[4 * levels :]
    return pa.schema(
        [pa.field("top_changed", pa.bool_(), nullable=False)]
        + [pa.field(name, pa.int64(), nullable=name in absent) for name in present + absent]
    )


@dataclass
class DaySummary:
    """What cleaning found. Prices are in 1/10,000 dollar."""

    rows: int = 0
    ticks: int = 0  # rows kept
    levels: int = 0
    tick_size: int = 0
    first_mid: float = 0.0
    last_mid: float = 0.0
    dropped: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))
    kept_ns: int = 0  # how long the kept rows stood
    lost_ns: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))  # within regular hours
    one_tick_spread: float | None = None  # share of the kept time
    halts_ns: list[int] = field(default_factory=list)  # when each halt began
    ends_in_halt: bool = False
    outages: int = 0  # see `Cleaner.outages_ns`
    disagreements: int = 0  # messages at the best price that the book's change does not match


class Cleaner:
    """Cleans one day in batches. `summary` is complete once `ticks` has been exhausted."""

    def __init__(self, messages: pa.Table, date: dt.date, settings: MarketSettings, paired: bool = True) -> None:
        """`paired` says that each book row is the result of its message, as in LOBSTER, which is then checked."""
        if date not in calendar.closes():
            message = f"Nasdaq did not trade on {date}. Correct the date in the file names."
            raise DataError(message, Fault.NOT_A_TRADING_DAY)
        self._paired = paired
        self._settings = settings
        self._message = {name: messages[name].to_numpy() for name in KEPT_MESSAGE_COLUMNS}
        time_ns = self._message["time_ns"]
        close = calendar.closes()[date]
        start = calendar.OPEN_NS + round(settings.open_margin_minutes * calendar.MINUTE)
        end = close - round(settings.close_margin_minutes * calendar.MINUTE)
        self._outside = (time_ns < start) | (time_ns >= end)
        self._halted, self._halt_rows = _halts(self._message["type"], self._message["price"])
        # Row i is the book in force from `_since[i]` until `_since[i + 1]`, counting only the kept hours.
        self._since = np.append(time_ns, end).clip(start, end)
        self._faulty = np.zeros(len(time_ns), bool)
        self._quotes = QuoteTally()
        before_end = int(np.searchsorted(time_ns, end))
        self.summary = DaySummary(
            rows=len(messages),
            halts_ns=time_ns[self._halt_rows].tolist(),
            ends_in_halt=bool(before_end and _still_halted(self._message, self._halted, before_end - 1)),
        )
        self.summary.dropped["outside_hours"] = int(self._outside.sum())
        if len(time_ns):
            span = time_ns[[0, -1]]
            in_margins = np.ptp(span.clip(calendar.OPEN_NS, close)) - np.ptp(span.clip(start, end))
            self.summary.lost_ns["outside_hours"] = int(in_margins)
        self.rows_needed = range(max(int(np.searchsorted(time_ns, start)) - 1, 0), before_end)

    def ticks(self, book_batches: Iterable[pa.RecordBatch], start: int = 0) -> Iterator[pa.RecordBatch]:
        """The cleaned rows. `book_batches` start at row `start`, and need cover no more than `rows_needed`."""
        previous = None
        for book in book_batches:
            rows = slice(start, start + len(book))
            top = np.stack([book.column(index).to_numpy() for index in range(4)])
            before = np.concatenate([top[:, :1] if previous is None else previous, top[:, :-1]], axis=1)
            if self._paired:
                self._check_agreement(rows, top, before, previous is not None)
            kept = self._keep(rows, top)
            if len(kept):
                changed = (top != before).any(axis=0)
                changed[0] |= previous is None
                cleaned = self._assemble(book, rows, kept, changed)
                self._note_prices(cleaned)
                yield cleaned
            start = rows.stop
            previous = top[:, -1:]
        self.summary.outages = len(self.outages_ns())
        if self.summary.ticks:
            self.summary.tick_size = self._quotes.tick_size(self._settings.tick_size)
            self.summary.one_tick_spread = self._quotes.one_tick_share(self.summary.tick_size)

    def outages_ns(self) -> np.ndarray:
        """The start and end of each outage: a time in which the book had one of `QUOTE_FAULTS`, so nothing fills."""
        edges = np.flatnonzero(np.diff(self._faulty, prepend=False, append=False))
        outages = self._since[edges].reshape(-1, 2)
        return outages[outages[:, 0] < outages[:, 1]]

    def _keep(self, rows: slice, top: np.ndarray) -> np.ndarray:
        inside = ~self._outside[rows]
        stood_ns = np.diff(self._since[rows.start : rows.stop + 1])
        usable = np.ones(len(inside), bool)
        for reason, fault in zip(DROP_REASONS[1:], (self._halted[rows], *quote_faults(*top)), strict=True):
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
        columns += [row, np.searchsorted(self._halt_rows, row), *book.columns]
        columns += [pa.nulls(len(book), pa.int64())] * 4 * (TICK_LEVELS - levels)
        batch = pa.record_batch(columns, schema=cleaned_schema(levels))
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
        stood_ns = self._since[:-1].take(rows + 1, mode="clip") - self._since[rows]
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
