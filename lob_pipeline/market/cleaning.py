"""From a day's uncleaned rows to ticks: regular hours, no halts, and a two-sided, uncrossed book."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from lob_pipeline.errors import LobError
from lob_pipeline.market import calendar
from lob_pipeline.market.schema import CENT, EMPTY_PRICE, PRICE_UNITS, TICK_LEVELS, TRADING_RESUMES, Event, book_columns
from lob_pipeline.settings import MarketSettings

DROP_REASONS = ("outside_hours", "halt", "one_sided", "crossed", "locked")
KEPT_MESSAGE_COLUMNS = ["time_ns", "type", "size", "price", "direction"]
# A row shift makes nearly every message disagree with the book; feeds have at most stray exceptions.
_AGREEMENT_WINDOW = 20
SHIFTED = "rows are shifted, or the files are not a pair"


def tick_schema(levels: int) -> pa.Schema:
    """Ticks always have ten levels' columns; those that the file lacks are null."""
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
    ticks: int = 0
    levels: int = 0
    tick_size: int = 0
    first_mid: float = 0.0
    last_mid: float = 0.0
    dropped: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))
    one_tick_spread: float | None = None  # share of the kept time
    halts_ns: list[int] = field(default_factory=list)  # when each halt began
    ends_in_halt: bool = False
    disagreements: int = 0  # messages at the best price that the book's change does not match


class Cleaner:
    """Cleans one day in batches. `summary` is complete once `ticks` has been exhausted."""

    def __init__(self, messages: pa.Table, date: dt.date, settings: MarketSettings, paired: bool = True) -> None:
        """`paired` says that each book row is the result of its message, as in LOBSTER, which is then checked."""
        self._paired = paired
        if date not in calendar.closes():
            raise LobError(f"Nasdaq did not trade on {date}. Correct the date in the file names.")
        self._settings = settings
        self._message = {name: messages[name].to_numpy() for name in KEPT_MESSAGE_COLUMNS}
        time_ns = self._message["time_ns"]
        start = calendar.OPEN_NS + round(settings.open_margin_minutes * calendar.MINUTE)
        end = calendar.closes()[date] - round(settings.close_margin_minutes * calendar.MINUTE)
        self._outside = (time_ns < start) | (time_ns >= end)
        self._halted, halt_rows = _halts(self._message["type"], self._message["price"])
        self._halt_rows = halt_rows
        self._end, self._kept_ns, self._one_tick_ns = end, 0, 0
        before_end = int(np.searchsorted(time_ns, end))
        self.summary = DaySummary(
            rows=len(messages),
            halts_ns=time_ns[halt_rows].tolist(),
            ends_in_halt=bool(before_end and _still_halted(self._message, self._halted, before_end - 1)),
        )
        self.summary.dropped["outside_hours"] = int(self._outside.sum())
        self.rows_needed = range(max(int(np.searchsorted(time_ns, start)) - 1, 0), before_end)

    def ticks(self, book_batches: Iterable[pa.RecordBatch], start: int = 0) -> Iterator[pa.RecordBatch]:
        """`book_batches` start at row `start`, and need cover no more than `rows_needed`."""
        previous = None
        for book in book_batches:
            rows = slice(start, start + len(book))
            top = np.stack([book.column(index).to_numpy() for index in range(4)])
            before = np.concatenate([top[:, :1] if previous is None else previous, top[:, :-1]], axis=1)
            if self._paired:
                self._check_agreement(rows, top, before, previous is not None)
            kept = self._keep(rows, top)
            if len(kept):
                self._note_prices(top[0, kept], top[2, kept], start + kept)
                changed = (top != before).any(axis=0)
                changed[0] |= previous is None
                yield self._assemble(book, rows, kept, changed)
            start, previous = rows.stop, top[:, -1:]

    def _keep(self, rows: slice, top: np.ndarray) -> np.ndarray:
        ask, ask_size, bid, bid_size = top
        one_sided = (ask >= EMPTY_PRICE) | (bid <= 0) | (ask_size <= 0) | (bid_size <= 0)
        faults = (self._halted[rows], one_sided, ask < bid, ask == bid)
        keep = ~self._outside[rows]
        for reason, fault in zip(DROP_REASONS[1:], faults, strict=True):
            self.summary.dropped[reason] += int(np.count_nonzero(keep & fault))
            keep &= ~fault
        return np.flatnonzero(keep)

    def _assemble(self, book: pa.RecordBatch, rows: slice, kept: np.ndarray, changed: np.ndarray) -> pa.RecordBatch:
        self.summary.levels = levels = book.num_columns // 4
        row = np.arange(rows.start, rows.stop)
        columns = [changed, *(values[rows] for values in self._message.values())]
        columns += [row, np.searchsorted(self._halt_rows, row), *book.columns]
        columns += [pa.nulls(len(book), pa.int64())] * 4 * (TICK_LEVELS - levels)
        batch = pa.record_batch(columns, schema=tick_schema(levels))
        contiguous = kept[-1] - kept[0] + 1 == len(kept)
        return batch.slice(kept[0], len(kept)) if contiguous else batch.take(kept)

    def _note_prices(self, ask: np.ndarray, bid: np.ndarray, rows: np.ndarray) -> None:
        summary, time_ns = self.summary, self._message["time_ns"]
        if not summary.ticks:
            summary.first_mid = float(ask[0] + bid[0]) / 2
            usual = CENT if bid[0] >= PRICE_UNITS else 1
            summary.tick_size = round((self._settings.tick_size or 0) * PRICE_UNITS) or usual
        summary.ticks += len(rows)
        summary.last_mid = float(ask[-1] + bid[-1]) / 2
        stood = np.minimum(time_ns.take(rows + 1, mode="clip"), self._end) - time_ns[rows]
        self._kept_ns += int(stood.sum())
        self._one_tick_ns += int(stood @ (ask - bid == summary.tick_size))
        summary.one_tick_spread = self._one_tick_ns / self._kept_ns if self._kept_ns else None
        off_grid = ((ask % summary.tick_size != 0) | (bid % summary.tick_size != 0)) & (bid >= PRICE_UNITS)
        if off_grid.any():
            at = off_grid.argmax()
            raise LobError(
                f"row {rows[at] + 1}: the quotes ${bid[at] / PRICE_UNITS} and ${ask[at] / PRICE_UNITS} are "
                f"not multiples of the ${summary.tick_size / PRICE_UNITS} tick. "
                "Set market.tick_size for this symbol in lob.toml."
            )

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
            raise LobError(
                f"from row {rows.start + at[shifted.argmax()] + 1} the book does not follow the messages; "
                f"{SHIFTED}. Use the files as they were delivered."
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
