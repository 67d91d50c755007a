"""A day's bursts, pauses and minutes, for the one-share rules and the exchange alike."""

from collections.abc import Iterable, Sequence

import numpy as np

from lob_pipeline.market.clock import MINUTE


def ends_burst(time_ns: np.ndarray) -> np.ndarray:
    """Whether each row is the last of its timestamp."""
    return np.append(time_ns[1:] != time_ns[:-1], True)


def pause_starts(halts_ns: Iterable[int], breaks_ns: Iterable[Sequence[int]]) -> np.ndarray:
    """When each halt or break began."""
    return np.sort(np.array([*halts_ns, *(start for start, _ in breaks_ns)], np.int64))


def within(spans_ns: np.ndarray, time_ns: np.ndarray) -> np.ndarray:
    """Whether each time lies in one of the ordered [span, start and end]."""
    return np.searchsorted(spans_ns.ravel(), time_ns, "right") % 2 == 1


def minute_ends(time_ns: np.ndarray, breaks_ns: np.ndarray) -> np.ndarray:
    """The end of each minute in session, from that of the first time to that of the last."""
    ends = np.arange(time_ns[0] // MINUTE + 1, time_ns[-1] // MINUTE + 2) * MINUTE
    return ends[~(within(breaks_ns, ends - MINUTE) & within(breaks_ns, ends - 1))]
