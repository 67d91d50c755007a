"""What the quotes so far say about each deep price: the features of the ladder model.

When the best price steps back it reveals a queue that was deep, and when it steps in it covers one. One pass over a
day's quote changes remembers what was seen at each price, and keeps running means of what was seen anywhere. Sizes are
logarithms, less a running scale, so that one model serves any stock and follows drift.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lob_pipeline.compiled import kernel, kernel_leaf
from lob_pipeline.market.calendar import SECOND
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation.windows import run_starts

FEATURES = 57
PRICE_FEATURES = [*range(12), *range(32, 48)]  # of the price and level itself; the rest are of the whole book
_OWN, _FACING, _BOTH = range(3)
_TOP_SECONDS = (15.0, 100.0, 600.0)  # memories of the running means of the best size
_REVEALS = (2.0, 6.0, 20.0, 80.0)  # and, in numbers of reveals, of revealed sizes
_CHANGES = (1000.0, 4000.0, 15_000.0)  # in numbers of quote changes, of the mean of both best sizes
_COVERS = (6.0, 25.0)  # and in numbers of covers, of covered sizes
_USUAL = 2  # which memory of reveals a price's own sizes are measured against
_SURPRISE = 0.6  # the most, in log size, that one reveal counts for: single huge orders are common
_PRICE_SECONDS = 900.0
_NEVER = -1e6
_NEIGHBOURS = 2

# What is known of a price. Sizes are relative to the usual revealed size at the time that they were seen.
_PRICE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("last", "peak", "seen_at", "stood_sum", "stood_seconds"),
            *("revealed", "revealed_at", "revealed_sum", "revealed_weight", "covered_sum", "covered_weight"),
            "emptied_at",
        )
    ]
)
Price = Any  # one record of _PRICE


class _Memory(NamedTuple):
    prices: np.ndarray  # [side, price], with each side's prices signed so that deeper is higher
    tops: np.ndarray  # [side, memory]
    reveals: np.ndarray  # [side or both, memory]
    reveal_weights: np.ndarray


@kernel_leaf
def _fade(since: float, now: float, seconds: float) -> float:
    return math.exp((since - now) / seconds)


@kernel_leaf
def _pass_time(memory: _Memory, side: int, price: int, size: float, elapsed: float, so_far: float) -> None:
    for k in range(len(_TOP_SECONDS)):
        share = max(-math.expm1(-elapsed / _TOP_SECONDS[k]), elapsed / so_far)
        memory.tops[side, k] += share * (size - memory.tops[side, k])
    known, keep = memory.prices[side, price], math.exp(-elapsed / 60)
    known["stood_sum"] = keep * known["stood_sum"] + elapsed * (size - memory.reveals[_BOTH, _USUAL])
    known["stood_seconds"] = keep * known["stood_seconds"] + elapsed


@kernel_leaf
def _move(memory: _Memory, side: int, before: int, best: int, size: float, now: float) -> None:
    known, left = memory.prices[side, best], memory.prices[side, before]
    for price in range(min(before, best), max(before, best)):
        memory.prices[side, price]["emptied_at"] = now
    absence = _fade(known["seen_at"], now, _PRICE_SECONDS)
    known["stood_sum"] *= absence
    known["stood_seconds"] *= absence
    known["peak"] = -9.0
    if best < before:
        left["covered_sum"] = 0.6 * left["covered_sum"] + left["last"]
        left["covered_weight"] = 0.6 * left["covered_weight"] + 1
        return
    # A queue that was covered, or born, only a moment ago has had no time to become a deep one.
    news = (1 - _fade(known["seen_at"], now, 5.0)) * (1 - _fade(known["emptied_at"], now, 20.0))
    keep = _fade(known["revealed_at"], now, _PRICE_SECONDS) * (1 - news / 2)
    known["revealed"], known["revealed_at"] = size - memory.reveals[_BOTH, _USUAL], now
    known["revealed_sum"] = keep * known["revealed_sum"] + news * known["revealed"]
    known["revealed_weight"] = keep * known["revealed_weight"] + news
    for group in (side, _BOTH):
        for k in range(len(_REVEALS)):
            weight = memory.reveal_weights[group, k] = min(memory.reveal_weights[group, k] + news, _REVEALS[k])
            surprise, limit = size - memory.reveals[group, k], _SURPRISE * (1 + 5 / weight**2)
            memory.reveals[group, k] += news / weight * min(max(surprise, -limit), limit)


@kernel_leaf
def _describe_price(prices: np.ndarray, at: int, now: float, x: np.ndarray) -> None:
    own = prices[_OWN, at]
    seen, recent = _fade(own["seen_at"], now, 1500.0), _fade(own["seen_at"], now, 200.0)
    fresh, instant = _fade(own["seen_at"], now, 30.0), _fade(own["seen_at"], now, 3.0)
    shown = _fade(own["revealed_at"], now, _PRICE_SECONDS)
    x[0], x[1], x[2], x[3] = seen * own["last"], fresh * own["last"], instant * own["last"], seen * max(own["last"], 0)
    x[4], x[5], x[6] = seen * own["peak"], fresh * own["peak"], seen * max(own["peak"] - 0.5, 0)
    x[7] = shown * own["revealed"]
    x[8] = shown * own["revealed_sum"] / (own["revealed_weight"] + 0.3)
    x[9] = seen * own["stood_sum"] / (own["stood_seconds"] + 3)
    x[10] = seen * own["covered_sum"] / (own["covered_weight"] + 0.3)
    near_sum = near_weight = 0.0
    for other in range(at - _NEIGHBOURS, at + _NEIGHBOURS + 1):
        keep = _fade(prices[_OWN, other]["revealed_at"], now, _PRICE_SECONDS) * (other != at)
        near_sum += keep * prices[_OWN, other]["revealed_sum"]
        near_weight += keep * prices[_OWN, other]["revealed_weight"]
    x[11] = near_sum / (near_weight + 1)
    x[32], x[33], x[34], x[35], x[36] = seen, recent, fresh, instant, shown
    x[37], x[38] = _fade(own["emptied_at"], now, 20.0), _fade(own["emptied_at"], now, 300.0)
    x[39] = _fade(own["emptied_at"], now, 3000.0)
    x[40] = seen * own["stood_seconds"] / (own["stood_seconds"] + 10)


@kernel
def _remember(
    seconds: np.ndarray,
    prices: np.ndarray,
    sizes: np.ndarray,
    lowest: np.ndarray,
    rows: np.ndarray,
    memory: _Memory,
    out: np.ndarray,
    scales: np.ndarray,
) -> None:
    """`prices` are [row, side], in ticks above `lowest`; `sizes` are logarithms; `rows` ascend."""
    memory.tops[:] = memory.reveals[:] = sizes[0].mean()
    both_tops, covers = np.full(len(_CHANGES), sizes[0].mean()), np.full(len(_COVERS), sizes[0].mean())
    moves, moved_at, last_move, covered, changes, wanted = 0.0, _NEVER, 0.0, 1, 0, 0
    for row in range(len(seconds)):
        now, before = seconds[row], row - (row > 0)
        elapsed = now - seconds[before]
        # A trade that comes as a row of its own, beside the quote that it left, is not a second change.
        if row == 0 or sizes[row, _OWN] != sizes[before, _OWN] or sizes[row, _FACING] != sizes[before, _FACING]:
            changes += 1
            mean_size = math.log((math.exp(sizes[row, _OWN]) + math.exp(sizes[row, _FACING])) / 2)
            for k in range(len(_CHANGES)):
                both_tops[k] += (mean_size - both_tops[k]) / min(changes, _CHANGES[k])
        for side in range(2):
            if prices[row, side] < prices[before, side]:
                covered += 1
                for k in range(len(_COVERS)):
                    covers[k] += (sizes[before, side] - covers[k]) / min(covered, _COVERS[k])
            if elapsed > 0:
                _pass_time(memory, side, prices[before, side], sizes[before, side], elapsed, now - seconds[0])
            if prices[row, side] != prices[before, side]:
                _move(memory, side, prices[before, side], prices[row, side], sizes[row, side], now)
            known = memory.prices[side, prices[row, side]]
            known["last"], known["seen_at"] = sizes[row, side] - memory.reveals[_BOTH, _USUAL], now
            known["peak"] = max(known["peak"], known["last"])
        if prices[row, _OWN] != prices[before, _OWN]:
            moves = moves * _fade(moved_at, now, 120.0) + 1
            moved_at, last_move = now, 1.0 if prices[row, _OWN] > prices[before, _OWN] else -1.0

        while wanted < len(rows) and rows[wanted] == row:
            scale = scales[wanted] = (memory.reveals[_BOTH, 1] + both_tops[0] + covers[0]) / 3
            for level in range(DEEP_LEVELS):
                at, x = prices[row, _OWN] + level + 1, out[wanted, level]
                _describe_price(memory.prices, at, now, x)
                for top in range(2):
                    x[12 + top] = sizes[row, top] - scale
                    for k in range(3):
                        x[14 + 3 * top + k] = memory.tops[top, k] - scale
                for group in range(3):
                    for k in range(4):
                        x[20 + 4 * group + k] = memory.reveals[group, k] - scale
                ticks = at + lowest[_OWN]
                x[41], x[42], x[43] = level == 0, level == 1, level / 3
                x[44], x[45], x[46], x[47] = ticks % 5 == 0, ticks % 10 == 0, ticks % 25 == 0, ticks % 50 == 0
                x[48] = math.log1p(moves * _fade(moved_at, now, 120.0)) / 3
                x[49], x[50] = last_move * _fade(moved_at, now, 5.0), last_move * _fade(moved_at, now, 60.0)
                x[51] = math.log(prices[row].sum() + lowest.sum())  # the spread
                x[52], x[53], x[54] = both_tops[0] - scale, both_tops[1] - scale, both_tops[2] - scale
                x[55], x[56] = covers[0] - scale, covers[1] - scale
            wanted += 1


def ladder_features(taq: Taq, side: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features at [row, level], and each row's scale in shares. `rows` ascend. A halt clears the memory."""
    own, facing = taq.quotes(side), taq.quotes("bid" if side == "ask" else "ask")
    prices, sizes = np.column_stack([own[0], facing[0]]), np.log(np.column_stack([own[1], facing[1]]))
    features, scales = np.empty((len(rows), DEEP_LEVELS, FEATURES), np.float32), np.empty(len(rows))
    starts = run_starts(taq.run)[rows]
    for start in np.unique(starts):
        chosen = np.flatnonzero(starts == start)
        span, out = slice(start, rows[chosen[-1]] + 1), slice(chosen[0], chosen[-1] + 1)
        lowest = prices[span].min(axis=0) - _NEIGHBOURS
        known = np.zeros((2, (prices[span] - lowest).max() + DEEP_LEVELS + _NEIGHBOURS + 1), _PRICE)
        for name in ("seen_at", "revealed_at", "emptied_at"):
            known[name] = _NEVER
        memory = _Memory(known, np.empty((2, 3)), np.empty((3, 4)), np.ones((3, 4)))
        quotes = taq.time_ns[span] / SECOND, prices[span] - lowest, sizes[span]
        _remember(*quotes, lowest, rows[out] - start, memory, features[out], scales[out])
    return features, np.exp(scales)
