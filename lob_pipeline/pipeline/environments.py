"""For a notebook: the trading fold in force on the latest day, as a Gymnasium environment, and our policy for it."""

from typing import TYPE_CHECKING

from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.folds import PARTS, Fold
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.market.days import TICKS
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.trading.days import read_ticks, trading_facts
from lob_pipeline.stages.trading.policies import POLICIES, stored_weights
from lob_pipeline.stages.trading.segments import SEGMENTS, scaling_of, segment_pool
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.segments import draw_segments

if TYPE_CHECKING:
    from lob_pipeline.trading.one_share.environment import TradingEnv
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy


def latest_fold(pipeline: Pipeline, symbol: str) -> Fold:
    pipeline.settle([symbol])
    line = timeline(pipeline.plan(symbol), "trading")
    if not line.days:
        raise NotEnoughData(f"{symbol} has no day to trade on: {next(iter(line.unusable.values()))}")
    return line.fold(line.in_force(max(line.days)))


def fold_policy(pipeline: Pipeline, symbol: str, state: int, seed: int) -> "SharedTrunkPolicy":
    """That of the environment's own fold, since another fold's would expect other scaling."""
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy

    date = latest_fold(pipeline, symbol).date
    task = pipeline.plan(symbol).task(POLICIES, date, strategy="ppo", state=state, seed=seed)
    if not (policy := pipeline.results.intact(task.slot, task.key)):
        raise LobError(
            f"{symbol} has no policy of state {state} and seed {seed} for its fold of {date} under the settings "
            f"{task.slot.settings_id!r}. Pass the `preset` and `settings` that it was trained with, or train it: "
            f"`lob run --only trading --set trading.states={state} --set trading.seeds={seed}`."
        )
    if policy.skipped:
        raise NotEnoughData(f"{symbol}: {policy.skipped}.")
    return SharedTrunkPolicy.from_weights(stored_weights(policy))


def fold_environment(pipeline: Pipeline, symbol: str, part: str, state: int) -> "TradingEnv":
    """Training episodes are its segments; the others are whole days."""
    from lob_pipeline.trading.one_share.environment import TradingEnv

    if part not in PARTS:
        raise LobError(f"There is no split {part!r}. {suggestion(part, PARTS)}")
    fold, plan = latest_fold(pipeline, symbol), pipeline.plan(symbol)
    settings = plan.settings.trading
    segments = pipeline.engine.start(plan.task(SEGMENTS, fold.date)).result()
    if segments.skipped:
        raise NotEnoughData(f"{symbol}: {segments.skipped}.")
    spans = draw_segments(segment_pool(segments), settings.segments.count, 0) if part == "train" else fold.parts()[part]
    scaling, facts, tapes = scaling_of(segments), trading_facts(plan, fold, fold.parts()), []
    for span in spans:
        ticks = read_ticks(pipeline.engine.start(plan.task(TICKS, span.date)).result(), span, settings, facts)
        tapes.append(make_tape(ticks, scaling, settings.ppo.fill_model, settings.rules))
    return TradingEnv(tapes, state)
