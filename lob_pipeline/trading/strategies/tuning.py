"""Fitting a strategy, and choosing among the settings of its `grid` on validation data."""

import copy
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lob_pipeline.errors import LobError
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.trading.strategies.base import Curves, Strategy
from lob_pipeline.trading.strategies.days import Day


@dataclass(frozen=True)
class Trial:
    values: dict[str, Any]  # of the settings that are tuned
    validation_net_cash: float

    def as_row(self) -> dict[str, Any]:
        return {"settings": json.dumps(self.values), "validation_net_cash": self.validation_net_cash}


@dataclass(frozen=True)
class Fitted:
    strategy: Strategy
    curves: Curves  # those of `fit`, or else the profit of each trial
    trials: list[Trial]
    chosen: Trial


def _open_grid(strategy: Strategy) -> dict[str, Sequence[Any]]:
    return {name: values for name, values in strategy.grid.items() if name not in strategy.given}


def needs_fitting(strategy: Strategy) -> bool:
    return not strategy.is_fitted and (bool(_open_grid(strategy)) or type(strategy).fit is not Strategy.fit)


def fit_and_tune(
    strategy: Strategy, train: Sequence[Day], validation: Sequence[Day], progress: SavedProgress | None = None
) -> Fitted:
    """`fit` runs once. Every combination of the grid then plays the validation days, and the first best is kept."""
    strategy = copy.deepcopy(strategy)
    grid = _open_grid(strategy)
    for name, values in grid.items():
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise LobError(f"{type(strategy).__name__}.grid must give {name} a list of values, not {values!r}.")
    combinations = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    strategy.with_settings(combinations[0])  # a mistyped name shows before a long fit
    strategy._saved_progress = progress
    curves = strategy.fit(train, validation)
    strategy.is_fitted = True
    candidates = list(map(strategy.with_settings, combinations))
    profits = np.zeros(len(candidates))
    for day in validation:
        profits += [candidate.net_cash(day) for candidate in candidates]
    trials = [
        Trial({name: getattr(candidate, name) for name in grid}, profit)
        for candidate, profit in zip(candidates, profits.tolist(), strict=True)
    ]
    if not isinstance(curves, list):
        curves = [{"validation_net_cash": trial.validation_net_cash} for trial in trials]
    best = int(profits.argmax())
    return Fitted(candidates[best], curves, trials, trials[best])
