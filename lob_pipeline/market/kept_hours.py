"""The part of a trading day that cleaning keeps: its sessions, less a margin at each end of the day."""

import itertools

import numpy as np

from lob_pipeline.market.clock import MINUTE
from lob_pipeline.market.exchanges import Sessions
from lob_pipeline.settings.market import MarketSettings


class KeptHours:
    def __init__(self, sessions: Sessions, settings: MarketSettings) -> None:
        self._whole = sessions
        self.start = sessions[0][0] + round(settings.open_margin_minutes * MINUTE)
        self.end = max(sessions[-1][1] - round(settings.close_margin_minutes * MINUTE), self.start)
        cut = ((max(start, self.start), min(end, self.end)) for start, end in sessions)
        self.sessions = tuple((start, end) for start, end in cut if start < end)
        self.breaks = [(before[1], after[0]) for before, after in itertools.pairwise(self.sessions)]

    def outside(self, time_ns: np.ndarray) -> np.ndarray:
        """Whether each of the sorted times lies in no kept session."""
        outside = np.ones(len(time_ns), bool)
        for session in self.sessions:
            outside[slice(*np.searchsorted(time_ns, session))] = False
        return outside

    def elapsed(self, time_ns: np.ndarray) -> np.ndarray:
        """How much kept time has passed by then. It stands still during a break."""
        return _time_within(self.sessions, time_ns)

    def in_margins(self, first_ns: int, last_ns: int) -> int:
        """How much of the sessions' time between these two the margins take."""
        span = np.array([first_ns, last_ns])
        return int(np.ptp(_time_within(self._whole, span)) - np.ptp(self.elapsed(span)))


def _time_within(sessions: Sessions, time_ns: np.ndarray) -> np.ndarray:
    total = np.zeros_like(time_ns)
    for start, end in sessions:
        total += time_ns.clip(start, end)
        total -= start
    return total
