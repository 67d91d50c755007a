"""Playing a whole day, and the record of every trade."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lob_pipeline.trading.one_share import rules
from lob_pipeline.trading.one_share.book_rows import BookRows
from lob_pipeline.trading.one_share.tape import Tape
from lob_pipeline.trading.outcomes import Fills, Mids, Outcome
from lob_pipeline.trading.ppo.network import Network, Record
from lob_pipeline.trading.ppo.play import play
from lob_pipeline.trading.times import ends_burst, minute_ends

_MOST_AHEAD = 1024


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


def play_any_policy(tape: Tape, state: int, policy: Any) -> Played:
    """For a Stable-Baselines3 policy, whose `predict` costs about as much for one decision as for a hundred.

    It is asked about many decisions ahead, and its answers hold until one of them sends an order.
    """
    episode = rules.Episode(tape)
    observations = np.empty((_MOST_AHEAD, rules.state_size(tape, state)), np.float32)
    actions = np.empty(len(tape.decision_rows), np.int64)
    done = 0
    ahead = 1
    while not episode.finished:
        count = min(ahead, len(actions) - episode.account["decision"])
        rules.observe_ahead(tape, episode.account, observations[:count])
        actions[done : done + count] = policy.predict(observations[:count], deterministic=True)[0]
        taken = rules.step_until_order(tape, episode.account, actions[done : done + count], episode.trade_log)
        done += taken
        ahead = min(2 * taken + 8, _MOST_AHEAD)
    return Played(episode, actions[:done])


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
    time_ns = minute_ends(book.time_ns, book.breaks_ns)
    rows = np.searchsorted(book.time_ns, time_ns) - 1
    log = played.episode.trades
    opened, closed = (np.searchsorted(log[name], rows, "right") for name in ("entry_row", "exit_row"))
    profit = np.append(0, trades["net_ticks"].cumsum())[closed]
    holding = opened > closed
    trade = closed[holding]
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


def _fills(played: Played, book: BookRows) -> Fills:
    trades = played.episode.trades
    rows = np.column_stack([trades["entry_row"], trades["exit_row"]]).ravel()
    side = np.column_stack([trades["side"], -trades["side"]]).ravel()
    price = np.where(side > 0, book.ask[rows], book.bid[rows])
    distinct, places = np.unique(price, return_inverse=True)
    fees = np.array([rules.fee_at(played.episode.tape, each) for each in distinct], float)[places]
    return Fills(
        time_ns=book.time_ns[rows],
        side=side,
        price=book.in_price(price),
        size=np.ones(len(rows)),
        is_maker=np.zeros(len(rows), bool),
        mid=book.in_price(book.mid[rows]),
        fee_cash=book.in_cash(fees),
        multiplier=book.units.multiplier,
    )


def outcome_of(played: Played, book: BookRows) -> Outcome:
    """These rules keep no record of orders."""
    trades = trade_columns(played, book)
    fills = _fills(played, book)
    mids = Mids(book.time_ns, book.in_price(book.mid))
    daily = day_totals(played, book, trades) | fills.totals(mids)
    return Outcome(daily, intraday_columns(played, book, trades), trades, {}, fills.columns(mids))
