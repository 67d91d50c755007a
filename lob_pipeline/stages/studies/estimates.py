"""A rough forecast of how long planned work will take, from the rates in docs/performance.md."""

from collections.abc import Iterable

from lob_pipeline.configuration import build_settings
from lob_pipeline.engine.tasks import Task
from lob_pipeline.recreation.windows import thinned
from lob_pipeline.store.results import Results

_WINDOWS_A_SECOND = 4000
_ODE_WINDOWS_A_SECOND = 250
_QUOTING_STEPS = 2_000_000
_QUOTING_STEPS_A_SECOND = 130_000
_USUAL_EPOCHS = 25  # with early stopping
_ROLLOUT_STEPS_A_SECOND = 1_000_000
_UPDATE_STEPS_A_SECOND = 700_000
_MINIBATCH_SECONDS = 0.0008


def _seconds(task: Task) -> float:
    settings = build_settings(task.values)
    if task.stage.name in ("policies", "trials"):
        trading = settings.trading
        ppo = settings.trading.ppo
        steps = (task.stage.name == "trials" and trading.tuning.trial_steps) or trading.training_steps
        update = ppo.epochs * (1 / _UPDATE_STEPS_A_SECOND + _MINIBATCH_SECONDS / ppo.batch_size)
        return 0.5 + steps * (1 / _ROLLOUT_STEPS_A_SECOND + update)
    if task.stage.name == "strategies" and task.arguments["strategy"] == "quoting":
        return 2 + task.values.get("trading.parameters.quoting.steps", _QUOTING_STEPS) / _QUOTING_STEPS_A_SECOND
    if "recreation.lobrm.epochs" in task.values:
        lobrm = settings.recreation.lobrm
        samples = settings.recreation.samples
        epochs = min(lobrm.epochs, _USUAL_EPOCHS) if lobrm.patience else lobrm.epochs
        windows = sum(len(thinned(span.stop - span.start, samples)) for span in task.facts["parts"]["train"])
        return (
            epochs
            * lobrm.windows_of_an_epoch(windows)
            / (_ODE_WINDOWS_A_SECOND if "lobrm_ode" in task.slot.name else _WINDOWS_A_SECOND)
        )
    return 0.3


def core_seconds(tasks: Iterable[Task], results: Results) -> float:
    """For these tasks and all that they need, less what is stored already."""
    pending = {}
    waiting = list(tasks)
    while waiting:
        task = waiting.pop()
        if task.key not in pending and not results.current(task.slot, task.key):
            pending[task.key] = _seconds(task)
            waiting += [need for needs in task.needs.values() for need in needs]
    return sum(pending.values())
