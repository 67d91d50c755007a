"""A stored fold as a Gymnasium environment, for agents other than ours."""

from typing import TYPE_CHECKING

from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.folds import PARTS
from lob_pipeline.stages.days import TICKS
from lob_pipeline.stages.folds import timeline
from lob_pipeline.stages.pipeline import Pipeline
from lob_pipeline.stages.segments import SEGMENTS, read_ticks, scaling_of, segment_pool, trading_facts
from lob_pipeline.trading.segments import draw_segments
from lob_pipeline.trading.tape import make_tape

if TYPE_CHECKING:
    from lob_pipeline.trading.environment import TradingEnv


def fold_environment(pipeline: Pipeline, symbol: str, part: str, state: int) -> "TradingEnv":
    """Of the symbol's latest fold. Training episodes are its segments; the others are whole days."""
    from lob_pipeline.trading.environment import TradingEnv

    if part not in PARTS:
        raise LobError(f"There is no split {part!r}. {suggestion(part, PARTS)}")
    pipeline.settle([symbol])
    plan = pipeline.plan(symbol)
    line, settings = timeline(plan, "trading"), plan.settings.trading
    if not line.days:
        raise NotEnoughData(f"{symbol} has no day to trade on: {next(iter(line.unusable.values()))}")
    fold = line.fold(max(line.days))
    segments = pipeline.engine.start(plan.step(SEGMENTS, fold.date)).result()
    if segments.skipped:
        raise NotEnoughData(f"{symbol}: {segments.skipped}.")
    spans = draw_segments(segment_pool(segments), settings.segments.count, 0) if part == "train" else fold.parts()[part]
    scaling, facts, tapes = scaling_of(segments), trading_facts(plan, fold, fold.parts()), []
    for span in spans:
        ticks = read_ticks(pipeline.engine.start(plan.step(TICKS, span.date)).result(), span, settings, facts)
        tapes.append(make_tape(ticks, scaling, settings.ppo.fill_model, settings.rules))
    return TradingEnv(tapes, state)
