"""Lets a long training go on from where an interrupted attempt stopped, to exactly the same result."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

State = dict[str, Any]  # tensors, and plain Python values


class SavedProgress:
    """A training's state in `path`, written at most every `seconds`. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, seconds: float = 0) -> None:
        self._path = path
        self._seconds = seconds
        self._started = self._saved = time.perf_counter()
        self.earlier_seconds = 0.0  # of training by the attempts before this one

    def load(self) -> State | None:
        self._started = self._saved = time.perf_counter()
        if not self._path or not self._path.exists():
            return None
        import torch

        self.earlier_seconds, state = torch.load(self._path, map_location="cpu", weights_only=True)
        return state

    def save(self, state: Callable[[], State]) -> None:
        if not self._path or time.perf_counter() - self._saved < self._seconds:
            return
        import torch

        self._path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self._path.with_suffix(".part")
        seconds = time.perf_counter() - self._started
        with unfinished.open("wb") as file:
            torch.save((self.earlier_seconds + seconds, state()), file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._path)
        self._saved = time.perf_counter()

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
