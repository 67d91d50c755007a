"""Choosing the stretches of each training day that the agent practises on."""

from collections.abc import Sequence

import numpy as np

from lob_pipeline.settings.trading import SegmentSettings
from lob_pipeline.trading.one_share.book_rows import BookRows


def select_segments(day: BookRows, settings: SegmentSettings, random: np.random.Generator) -> list[int]:
    """First rows of non-overlapping segments, greedily by |last mid - first mid|; the earliest wins a tie."""
    span = settings.length - 1
    if len(day) <= span:
        return []
    mid = day.mid
    moves = np.abs(mid[span:] - mid[:-span])
    merit = moves if settings.selection == "largest_move" else random.random(len(moves))
    merit[day.run[span:] != day.run[:-span]] = -1
    starts: list[int] = []
    while len(starts) < settings.per_day and merit.max() >= 0:
        starts.append(int(merit.argmax()))
        merit[max(starts[-1] - span, 0) : starts[-1] + settings.length] = -1
    return starts


def no_segment(settings: SegmentSettings) -> str:
    return f"no training day has {settings.length:,} book rows without a halt or break; lower trading.segments.length"


def draw_segments[Item](pool: Sequence[Item], count: int, seed: int) -> list[Item]:
    """`count` segments, one for each environment. A smaller pool is cycled."""
    order = np.random.default_rng(seed).permutation(len(pool))
    return [pool[order[index % len(pool)]] for index in range(count)]
