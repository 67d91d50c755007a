"""The exchange beside hftbacktest's level-3 backtest: its speed, and the times at which orders fill.

hftbacktest needs an environment of its own, whose Python BENCH_RIVALS names: see docs/databento.md.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import limit_rivals
from benchmarks.days import Day
from benchmarks.dbn_files import as_mbo
from benchmarks.known_quotes import SETTINGS, exchange_day
from benchmarks.measuring import Measure, measure
from lob_pipeline.market.clock import MINUTE, SECOND
from lob_pipeline.market.schema import CENT, MESSAGE_COLUMNS
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.trading.exchange.feed import ASK, BID, PRICE
from lob_pipeline.trading.exchange.replaying import replay
from lob_pipeline.trading.ppo.agent import make_ppo
from lob_pipeline.trading.strategies import days
from lob_pipeline.trading.strategies.join import Join
from lob_pipeline.trading.strategies.quoting import Quoting

MOST_ROWS = 1_000_000  # converting a larger day for hftbacktest takes minutes
_ORDERS = 1000
_TRAINING_STEPS = 400_000


def _tables(day: Day) -> tuple[pa.Table, pa.Table]:
    slot = day.result("ticks").slot
    imported = Imports(day.folder).days(slot.symbol)[slot.date]
    messages, book = (day.folder.imported_file(slot.symbol, each) for each in (imported.message, imported.orderbook))
    return pq.read_table(messages, columns=list(MESSAGE_COLUMNS)), pq.read_table(book)


def _whole_day(day: Day) -> days.Day:
    """With no margins, since hftbacktest must play every row."""
    return exchange_day(*_tables(day), day.result("ticks").slot.date, open_margin_minutes=0, close_margin_minutes=0)


@functools.lru_cache(1)
def _records(day: Day) -> np.ndarray:
    messages, book = (np.column_stack(table.columns) for table in _tables(day))
    return as_mbo(messages, book, midnight_ns=0)


def _rival(work: str, day: Day, orders: Any = ()) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "day.npz")
        np.savez(path, records=_records(day), orders=orders)
        command = [os.environ.get("BENCH_RIVALS", sys.executable), "-P", limit_rivals.__file__, work, path]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def join(day: Day, compiled: bool) -> Callable:
    whole = _whole_day(day)
    rule = Join(enter=limit_rivals.ENTER, leave=limit_rivals.LEAVE, compiled=compiled)
    rule.trade(whole)
    rows = day.result("ticks").info["rows"]
    return lambda: (rows, int(rule.trade(whole).fills["is_maker"].sum()))


def race(day: Day) -> tuple[Measure, Measure] | None:
    """Each is timed from its own prepared arrays to the day's end."""
    rows = day.result("ticks").info["rows"]
    rival = _rival("join", day) if rows <= MOST_ROWS else None
    if not rival:
        reason = "hftbacktest is not installed: see docs/databento.md" if rows <= MOST_ROWS else "the day is too large"
        print(f"  left out, since {reason}", file=sys.stderr)
        return None
    ours = measure(join, day, True, repeats=20)
    if abs(ours.outcome - rival["fills"]) > 0.1 * ours.outcome + 2:
        raise AssertionError(f"{day.name}: join has {ours.outcome} fills here, and {rival['fills']} in hftbacktest.")
    return Measure(rows / rival["seconds"], 0.0, rival["fills"]), ours


def random_orders(day: days.Day, count: int = _ORDERS) -> pd.DataFrame:
    """One share each, at the best price or up to two ticks behind it, and cancelled within five minutes."""
    random = np.random.default_rng(0)
    feed = day.feed
    time_ns = np.sort(random.integers(feed.time_ns[0] + 5 * MINUTE, feed.time_ns[-1] - 6 * MINUTE, count))
    side = random.choice([1, -1], count)
    best = feed.book[0, feed.moment_at(time_ns), np.where(side > 0, BID, ASK), PRICE]
    price = feed.units.price(best - side * random.integers(0, 3, count) * CENT)
    cancel_ns = time_ns + random.integers(SECOND, 5 * MINUTE, count)
    return pd.DataFrame({"time_ns": time_ns, "side": side, "price": price, "size": 1, "cancel_time_ns": cancel_ns})


def fill_times(day: Day) -> pd.DataFrame | None:
    """Random orders, with when each fills here and in hftbacktest; 0 if it does not."""
    whole = _whole_day(day)
    orders = random_orders(whole)
    in_ticks = orders.assign(price=(orders.price / limit_rivals.TICK).round()).drop(columns="size")
    if (theirs := _rival("fill_times", day, in_ticks.to_numpy(np.int64))) is None:
        return None
    ours = replay(orders, whole.feed, SETTINGS).set_index("order").time_ns
    return orders.assign(ours=ours.reindex(orders.index, fill_value=0), theirs=theirs)


def quoting_training(day: Day) -> Callable:
    """Rollouts and PPO's updates, with the agent's own settings."""
    agent = Quoting()
    settings = agent.training_settings(SETTINGS)
    ppo = make_ppo(agent.training_envs([_whole_day(day)], settings), settings.ppo, seed=0)
    ppo.learn(1)
    return lambda: (ppo.learn(_TRAINING_STEPS).num_timesteps, None)


def figures(day: Day) -> dict[str, Any] | None:
    """Those that have no baseline."""
    rows = day.result("ticks").info["rows"]
    if rows > MOST_ROWS:
        return None
    times = fill_times(day)
    return {
        "day": day.name,
        "plain Python join, seconds": rows / measure(join, day, False).rate,
        "quoting agent, steps a second": round(measure(quoting_training, day).rate),
        "random orders that fill": None if times is None else int((times.ours > 0).sum()),
        f"of {_ORDERS:,}, as in hftbacktest": None if times is None else int((times.ours == times.theirs).sum()),
    }
