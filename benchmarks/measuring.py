"""Timing and peak memory. Each contender runs in a fresh process, so that none inherits another's memory."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import loky
import psutil

from lob_pipeline.engine.workers import WORKER_ENVIRONMENT

# Sets up, and returns the work to time. The work returns how many units it did, and its outcome.
Contender = Callable[..., Callable[[], tuple[int, Any]]]


@dataclass(frozen=True)
class Measure:
    rate: float  # units a second, in the fastest repeat
    added_mb: float  # peak resident memory above that after set-up
    outcome: Any


def _measure(contender: Contender, arguments: tuple, repeats: int) -> Measure:
    work, process, stop = contender(*arguments), psutil.Process(), threading.Event()
    peak = before = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not stop.wait(0.02):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    rates = []
    for _ in range(repeats):
        started = time.perf_counter()
        units, outcome = work()
        rates.append(units / (time.perf_counter() - started))
    stop.set()
    return Measure(max(rates), (max(peak, process.memory_info().rss) - before) / 1e6, outcome)


def measure(contender: Contender, *arguments: Any, repeats: int = 2, all_cores: bool = False) -> Measure:
    environment = {} if all_cores else WORKER_ENVIRONMENT
    with loky.ProcessPoolExecutor(1, env=environment) as process:
        return process.submit(_measure, contender, arguments, repeats).result()
