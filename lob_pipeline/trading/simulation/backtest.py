"""Playing a whole day, and the record of every trade."""

from dataclasses import dataclass

import numpy as np

from lob_pipeline.market.clock import MINUTE
from lob_pipeline.trading.ppo.play import Network, Record, play
from lob_pipeline.trading.simulation import rules
from lob_pipeline.trading.simulation.book_rows import BookRows
from lob_pipeline.trading.simulation.tape import Tape, ends_burst


@dataclass(frozen=True)
class Played:
    episode: rules.Episode
    actions: np.ndarray


def play_policy(tape: Tape, network: Network, sampling_seed: int | None = None) -> Played:
    """With no `sampling_seed`, the likeliest action is taken."""
    episode = rules.Episode(tape)
    decisions = len(tape.decision_rows)
    draws = np.empty(0) if sampling_seed is None else np.random.default_rng(sampling_seed).random(decisions)
    record = Record.empty((decisions,), inputs=0)
    steps = play(tape, episode.account, episode.trade_log, network, draws, record, 0)
    return Played(episode, record.actions[:steps].astype(np.int64))


def trade_columns(played: Played, book: BookRows) -> dict[str, np.ndarray]:
    """One entry a trade. Prices and `net_cash` are in the instrument's currency."""
    trades = played.episode.trades
    side = trades["side"]
    opened = trades["entry_row"]
    closed = trades["exit_row"]
    entry = np.where(side > 0, book.ask[opened], book.bid[opened])
    leave = np.where(side > 0, book.bid[closed], book.ask[closed])
    gross = side * (leave - entry)
    mid = book.mid
    inside_burst = ~ends_burst(book.time_ns)
    net = gross - trades["fees"]
    return {
        "side": np.where(side > 0, "long", "short"),
        "entry_time_ns": book.time_ns[opened],
        "exit_time_ns": book.time_ns[closed],
        "entry_price": book.in_price(entry),
        "exit_price": book.in_price(leave),
        "mid_ticks": side * (mid[closed] - mid[opened]),
        "gross_ticks": gross,
        "net_ticks": net,
        "net_cash": book.in_cash(net),
        "closed_by": np.array(rules.CLOSED_BY)[trades["closed_by"]],
        "burst_fills": inside_burst[opened].astype(np.int64) + inside_burst[closed],
    }


def intraday_columns(played: Played, book: BookRows, trades: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The day's net profit so far at the end of each minute in session, with an open position marked to the mid."""
    time_ns = np.arange(book.time_ns[0] // MINUTE + 1, book.time_ns[-1] // MINUTE + 2) * MINUTE
    time_ns = time_ns[~(book.in_break(time_ns - MINUTE) & book.in_break(time_ns - 1))]
    rows = np.searchsorted(book.time_ns, time_ns) - 1
    log = played.episode.trades
    opened, closed = (np.searchsorted(log[name], rows, "right") for name in ("entry_row", "exit_row"))
    profit = np.append(0, trades["net_ticks"].cumsum())[closed]
    holding = opened > closed
    trade = closed[opened > closed]
    entry = book.in_ticks(trades["entry_price"][trade])
    entry_fees = [rules.fee_at(played.episode.tape, price) for price in entry]
    profit[holding] += log["side"][trade] * (book.mid[rows[holding]] - entry) - entry_fees
    return {"time_ns": time_ns, "net_ticks": profit, "net_cash": book.in_cash(profit)}


def day_totals(played: Played, book: BookRows, trades: dict[str, np.ndarray]) -> dict[str, float]:
    """The net profit is the account's own running total, which that of the trades must add up to."""
    net = float(played.episode.account["profit"])
    counts = np.bincount(played.actions, minlength=len(rules.ACTIONS)).tolist()
    return {
        "trades": len(trades["side"]),
        "wins": int((trades["net_ticks"] > 0).sum()),
        **{name: trades[name].sum().item() for name in ("mid_ticks", "gross_ticks", "burst_fills")},
        "net_ticks": net,
        "net_cash": book.in_cash(net),
        **{f"{name}_actions": count for name, count in zip(rules.ACTIONS, counts, strict=True)},
    }
