"""Gathers the book, the trades and a strategy's orders around one moment."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.clock import DAY, SECOND, clock, midnight_ns, to_utc
from lob_pipeline.market.instruments import LONGEST_CLOSURE_DAYS
from lob_pipeline.market.schema import SIDES, Event
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.report.book_figure import DrawnBook, Moment
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS
from lob_pipeline.stages.recreation.recreating import read_taq, recreate_day
from lob_pipeline.store.results import Result
from lob_pipeline.store.views.querying import query_frame

_LONGEST_SECONDS = 86_400
# The strategy's rows of the fold that was in force on the day.
_IN_FORCE = """
FROM {view} AS own SEMI JOIN walk_forward_pnl AS walked
    ON (own.settings_id, own.fold_date, own.strategy, own.state, own.seed)
    IS NOT DISTINCT FROM (walked.settings_id, walked.fold_date, walked.strategy, walked.state, walked.seed)
    AND walked.symbol = $symbol AND walked.date = $date
WHERE own.symbol = $symbol AND own.date = $date AND own.settings_id = $settings_id AND own.fill_model = 'realistic'
    AND concat_ws(' ', own.strategy, own.state) = $strategy AND own.seed = $seed
"""
_TRADED = """SELECT concat_ws(' ', strategy, state) AS strategy, min(seed) AS seed FROM walk_forward_pnl
WHERE symbol = $symbol AND date = $date AND settings_id = $settings_id GROUP BY ALL ORDER BY ALL"""


@dataclass(frozen=True)
class OrdersAndFills:
    """A strategy's orders and fills on the day, with the columns of those views."""

    name: str
    orders: pd.DataFrame
    fills: pd.DataFrame


def stored_play(pipeline: Pipeline, symbol: str, date: dt.date, strategy: str) -> OrdersAndFills:
    """Of its first seed. `ppo` stands for the first state."""
    day = {"symbol": symbol, "date": date, "settings_id": pipeline.plan(symbol).settings_id("trading")}
    folder = pipeline.folder.base or pipeline.folder
    traded = query_frame(folder, _TRADED, day)
    found = next((row for row in traded.itertuples() if strategy in (row.strategy, row.strategy.split()[0])), None)
    if not found:
        hint = suggestion(strategy, list(traded.strategy)) if len(traded) else "`lob run` trades the test days."
        raise LobError(f"{strategy!r} has not traded {symbol} on {date}. {hint}")
    chosen = day | {"strategy": found.strategy, "seed": int(found.seed)}
    return OrdersAndFills(
        found.strategy, *(query_frame(folder, _IN_FORCE.format(view=view), chosen) for view in ("orders", "fills"))
    )


def find_moment(
    pipeline: Pipeline,
    symbol: str,
    date: dt.date,
    time: str | int,
    seconds: float,
    recreated: bool,
    played: OrdersAndFills | None,
) -> Moment:
    """`time` is on the local clock, or a `time_ns`. A day without depth is always recreated."""
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise LobError(f"The picture can span over 0 and up to {_LONGEST_SECONDS:,} seconds, not {seconds:g}.")
    day, ticks = _cleaned(pipeline, symbol, date)
    taq = read_taq(ticks)
    centre_ns, shift_ns = (time, 0) if isinstance(time, int) else _on_the_day(time, date, taq)
    start_ns = centre_ns - round(seconds * SECOND / 2)
    end_ns = centre_ns + round(seconds * SECOND / 2)
    rows = _rows_between(ticks, start_ns, end_ns)
    if not rows.time_ns.between(start_ns, end_ns).any():
        hours = f"{clock(taq.time_ns[0])} to {clock(taq.time_ns[-1])}"
        raise LobError(f"{symbol} {date} has no row in those {seconds:g} seconds. Its kept rows run from {hours}.")
    has_depth = day.info["levels"] >= LEVELS
    books = [_true_book(rows, taq, day.info["levels"])] if has_depth else []
    if recreated or not has_depth:
        books.append(_recreated_book(pipeline, symbol, date, taq))
    trades = rows[(rows.type == Event.EXECUTION) & (rows.time_ns >= start_ns)]
    no_rows = pd.DataFrame(columns=["time_ns", "end_time_ns", "side", "price"])
    orders, fills = (played.orders, played.fills) if played else (no_rows, no_rows)
    return Moment(
        title=f"{symbol} {date}" + (f", with {played.name}" if played else ""),
        start_ns=start_ns,
        end_ns=end_ns,
        clock_shift_ns=shift_ns,
        tick_size=taq.units.price(day.info["tick_size"]),
        currency=taq.units.currency,
        books=books,
        trades=trades.assign(price=taq.units.price(trades.price.to_numpy())),
        orders=orders[(orders.time_ns <= end_ns) & (orders.end_time_ns >= start_ns) & orders.price.notna()],
        fills=fills[fills.time_ns.between(start_ns, end_ns)],
    )


def _cleaned(pipeline: Pipeline, symbol: str, date: dt.date) -> tuple[Result, Result]:
    plan = pipeline.plan(symbol)
    if date not in plan.imported:
        raise LobError(
            f"{symbol} has no file for {date}. Its days run from {min(plan.imported)} to {max(plan.imported)}."
        )
    day, ticks = (pipeline.start(plan.task(stage, date)).result() for stage in (SNAPSHOTS, TICKS))
    if day.info["status"] != "ok":
        raise LobError(f"{symbol} {date}: {day.info['reason']}")
    return day, ticks


def _on_the_day(time: str, date: dt.date, taq: Taq) -> tuple[int, int]:
    """Its `time_ns`, which may lie in an earlier evening, and the shift from that to the clock."""
    try:
        clock_time = dt.time.fromisoformat(time.zfill(len(time) + (time.find(":") == 1)))
    except ValueError:
        raise LobError(f"{time!r} is not a time of day. Write it as 10:15 or 10:15:30.250.") from None
    on_the_date = np.datetime64(dt.datetime.combine(date, clock_time, None), "ns").astype(np.int64)
    local = on_the_date - DAY * np.arange(LONGEST_CLOSURE_DAYS)
    candidates = to_utc(local, taq.units.timezone) - midnight_ns(date, taq.units.timezone)
    nearest = int(np.argmin([np.abs(taq.time_ns - each).min() for each in candidates]))
    return int(candidates[nearest]), int((local[nearest] - candidates[nearest]) % DAY)


def _rows_between(ticks: Result, start_ns: int, end_ns: int) -> pd.DataFrame:
    """With the row that stood at the start."""
    path = ticks.path / "ticks.parquet"
    time_ns = pd.read_parquet(path, columns=["time_ns"]).time_ns.to_numpy()
    first_ns = time_ns[max(np.searchsorted(time_ns, start_ns) - 1, 0)]
    return pd.read_parquet(path, filters=[("time_ns", ">=", first_ns), ("time_ns", "<=", end_ns)], partitioning=None)


def _true_book(rows: pd.DataFrame, taq: Taq, levels: int) -> DrawnBook:
    def of(field: str) -> np.ndarray:
        return rows[[f"{side}_{field}_{level}" for level in range(1, levels + 1) for side in SIDES]].to_numpy(float)

    return DrawnBook("The true book", rows.time_ns.to_numpy(), taq.units.price(of("price")), of("size"))


def _recreated_book(pipeline: Pipeline, symbol: str, date: dt.date, taq: Taq) -> DrawnBook:
    packages = choose_models(pipeline.folder.base or pipeline.folder, symbol, None, pipeline.configuration.overrides)
    stored = recreate_day(taq, date, packages)
    best = np.column_stack([taq.in_ticks(stored[f"{side}_price"].to_numpy()) for side in SIDES])
    ladder = np.hstack([best + level * np.array([1, -1]) for level in range(LEVELS)])
    book = stored.to_pandas()
    sizes = book[[f"{side}_size_{level}" for level in range(1, LEVELS + 1) for side in SIDES]].to_numpy(float)
    name = f"Recreated from trades and quotes by {' and '.join(dict.fromkeys([book.ask_model[0], book.bid_model[0]]))}"
    name += ", which has seen this day or a later one" if book.look_ahead[0] else ""
    return DrawnBook(name, book.time_ns.to_numpy(), taq.units.price(taq.grid.price(ladder)), sizes)
