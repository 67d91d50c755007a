"""The trading fold in force on a symbol's latest day as Gymnasium environments, and the policy trained on it."""

from typing import TYPE_CHECKING

from lob_pipeline.api.backtesting import check_split, latest_fold, new_strategy, part_of_fold
from lob_pipeline.api.folder import Data, opened
from lob_pipeline.configuration import Flat
from lob_pipeline.errors import LobError, NotEnoughData
from lob_pipeline.stages.market.days import TICKS
from lob_pipeline.stages.trading.days import read_rows, trading_facts
from lob_pipeline.stages.trading.policies import POLICIES, stored_weights
from lob_pipeline.stages.trading.segments import SEGMENTS, scaling_of, segment_pool
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.segments import draw_segments

if TYPE_CHECKING:
    from lob_pipeline.trading.one_share.environment import TradingEnv
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy
    from lob_pipeline.trading.ppo.quoting_env import QuotingEnv


def trading_env(
    symbol: str,
    split: str = "train",
    state: int = 202,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "TradingEnv":
    """A Gymnasium environment on one part of the fold in force on the symbol's latest day.

    Training episodes are its segments; the others are whole days. `settings` are overrides, by dotted name.
    """
    from lob_pipeline.trading.one_share.environment import TradingEnv

    check_split(split)
    with opened(symbol, preset, settings, data) as (pipeline, known):
        fold = latest_fold(pipeline, known)
        plan = pipeline.plan(known)
        trading = plan.settings.trading
        segments = pipeline.engine.start(plan.task(SEGMENTS, fold.date)).result()
        if segments.skipped:
            raise NotEnoughData(f"{known}: {segments.skipped}.")
        parts = fold.parts()
        spans = draw_segments(segment_pool(segments), trading.segments.count, 0) if split == "train" else parts[split]
        scaling = scaling_of(segments)
        facts = trading_facts(plan, fold, parts)
        tapes = []
        for span in spans:
            ticks = read_rows(pipeline.engine.start(plan.task(TICKS, span.date)).result(), span, trading, facts)
            tapes.append(make_tape(ticks, scaling, trading.ppo.fill_model, trading.rules))
        return TradingEnv(tapes, state)


def quoting_env(
    symbol: str, split: str = "train", *, preset: str | None = None, settings: Flat | None = None, data: Data = None
) -> "QuotingEnv":
    """As `trading_env`, for resting orders. It follows the quoting agent's `trading.parameters.quoting`."""
    from lob_pipeline.trading.ppo.quoting_env import QuotingEnv
    from lob_pipeline.trading.strategies.quoting import Quoting

    with opened(symbol, preset, settings, data) as (pipeline, known):
        agent = new_strategy(pipeline, known, "quoting")
        assert isinstance(agent, Quoting)
        days = part_of_fold(pipeline, known, split)
        stretches = agent.training_stretches(days) if split == "train" else list(map(agent.stretch, days))
        return QuotingEnv(stretches, pipeline.plan(known).settings.trading)


def trading_policy(
    symbol: str,
    state: int = 202,
    seed: int = 0,
    *,
    preset: str | None = None,
    settings: Flat | None = None,
    data: Data = None,
) -> "SharedTrunkPolicy":
    """The PPO policy that `lob run` trained for `trading_env`'s fold, with Stable-Baselines3's `predict`.

    Another fold's would expect other scaling, so none stands in for it.
    """
    from lob_pipeline.trading.ppo.agent import SharedTrunkPolicy

    with opened(symbol, preset, settings, data) as (pipeline, known):
        date = latest_fold(pipeline, known).date
        task = pipeline.plan(known).task(POLICIES, date, strategy="ppo", state=state, seed=seed)
        policy = pipeline.results.intact(task.slot, task.key)
    if not policy:
        raise LobError(
            f"{known} has no policy of state {state} and seed {seed} for its fold of {date} under the settings "
            f"{task.slot.settings_id!r}. Pass the `preset` and `settings` that it was trained with, or train it: "
            f"`lob run --only trading --set trading.states={state} --set trading.seeds={seed}`."
        )
    if policy.skipped:
        raise NotEnoughData(f"{known}: {policy.skipped}.")
    return SharedTrunkPolicy.from_weights(stored_weights(policy))
