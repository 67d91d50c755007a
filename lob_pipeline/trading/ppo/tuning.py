"""Bayesian optimization of PPO's hyperparameters with a Gaussian process.

A suggestion is a pure function of the trials before it, so a search resumes from its stored trials.
"""

import warnings
from collections.abc import Mapping, Sequence

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from lob_pipeline.settings.trading import PpoSettings

_SPACE: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
    "entropy": FloatDistribution(1e-3, 0.5, log=True),
    "weight_decay": FloatDistribution(1, 90, log=True),
    "shaping_horizon": IntDistribution(100, 10_000, log=True),
}


def suggest(usual: PpoSettings, number: int, earlier: Sequence[tuple[Mapping[str, float], float]]) -> dict[str, float]:
    """Trial 0 is `usual`. With no `earlier` (values, profit) pairs, the suggestion is a seeded random one."""
    # What a preset switches off stays off.
    space = {name: _SPACE[name] for name in _SPACE if name in ("learning_rate", "entropy") or getattr(usual, name)}
    if number == 0:
        return {name: getattr(usual, name) for name in space}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.GPSampler(seed=number, n_startup_trials=1)
        )
        for values, profit in earlier:
            inside = {name: min(max(values[name], span.low), span.high) for name, span in space.items()}
            study.add_trial(optuna.trial.create_trial(params=inside, distributions=space, value=profit))
        return study.ask(space).params
