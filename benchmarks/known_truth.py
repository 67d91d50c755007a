"""PPO on simulated markets whose truth is known: a planted signal, none, and none with a leaked feature.

Run it with `python -m benchmarks.known_truth`. The markets and seeds are fixed, and no default was chosen on them.
"""

import dataclasses

import numpy as np
import pyarrow as pa

from lob_pipeline.cli.display import print_table
from lob_pipeline.market.cleaning import Cleaner
from lob_pipeline.market.schema import MESSAGE_COLUMNS, TICK_LEVELS, book_columns
from lob_pipeline.market.simulator import SIGNAL_LEVEL, SimulatedDay, simulate
from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.one_share.backtest import Played, play_policy, trade_columns
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling, fit_scaling, rows_from_table
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import Tape, make_tape
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.ppo.segments import draw_segments, select_segments
from lob_pipeline.trading.ppo.training import Checkpoint, choose_checkpoint, train_checkpoints, training_envs
from lob_pipeline.trading.strategies.yardsticks import Thresholds, imbalance

SEEDS = range(5)
_LEAKED_TICKS = 2000


def play_planted_rule(book: BookRows, tape: Tape) -> Played:
    """The policy that knows what the simulator's signal is."""
    signal = imbalance(book, tape.decision_rows, SIGNAL_LEVEL, TICK_LEVELS)
    return Thresholds(enter=0.2, leave=-0.2).play(tape, signal)


def environments(days: list[BookRows], scaling: Scaling, settings: TradingSettings, seed: int) -> list[TradingEnv]:
    random, length = np.random.default_rng(0), settings.segments.length
    pool = [day.cut(start, start + length) for day in days for start in select_segments(day, settings.segments, random)]
    return training_envs(draw_segments(pool, settings.segments.count, seed), scaling, 202, settings)


def _ticks(day: SimulatedDay, leak: bool) -> BookRows:
    cleaner = Cleaner(pa.table(list(day.messages.T), names=MESSAGE_COLUMNS), day.date, MarketSettings())
    book = pa.table(list(day.book.T), names=book_columns(10))
    ticks = rows_from_table(pa.Table.from_batches(cleaner.ticks(book.to_batches())), 100)
    future_move = ticks.mid.take(np.arange(len(ticks)) + _LEAKED_TICKS, mode="clip") - ticks.mid
    return dataclasses.replace(ticks, features=np.float32(future_move[:, None])) if leak else ticks


class Market:
    """Simulated training, validation and test days, and the standard preset's PPO on them."""

    def __init__(self, signal: bool, days: tuple[int, int, int] = (15, 6, 20), leak: bool = False, **ppo: int) -> None:
        self.settings = TradingSettings(ppo=ppo)
        ticks = [_ticks(day, leak) for day in simulate("CHECK", sum(days), signal=signal)]
        self._train, self._scaling = ticks[: days[0]], fit_scaling(ticks[: days[0]])
        later = [(day, make_tape(day, self._scaling, "realistic", self.settings.rules)) for day in ticks[days[0] :]]
        self._validation, self._test = later[: days[1]], later[days[1] :]

    def environments(self, seed: int) -> list[TradingEnv]:
        return environments(self._train, self._scaling, self.settings, seed)

    def train(self, seed: int) -> list[Checkpoint]:
        return train_checkpoints(self.environments(seed), self.settings, seed)

    def test_profit(self, checkpoints: list[Checkpoint]) -> float:
        best = choose_checkpoint(checkpoints, (tape for _, tape in self._validation), None)
        network = Network.from_weights(best.weights)
        return sum(play_policy(tape, network).episode.account["profit"] for _, tape in self._test)

    def share_of_knowing_rule(self, seed: int) -> float:
        knowing = sum(play_planted_rule(*day).episode.account["profit"] for day in self._test)
        return self.test_profit(self.train(seed)) / knowing

    def mid_profit(self, seed: int) -> tuple[int, float]:
        """Test trades, and the t-statistic of their profit from mid to mid.

        Validation would pick a checkpoint that never trades, which proves nothing. So this samples the last one.
        """
        network = Network.from_weights(self.train(seed)[-1].weights)
        days = (trade_columns(play_policy(tape, network, seed), day)["mid_ticks"] for day, tape in self._test)
        profits = np.concatenate(list(days))
        return len(profits), float(profits.sum() / np.sqrt((profits**2).sum()))


def main() -> None:
    market = Market(signal=True)
    rows = [{"seed": seed, "share of the knowing rule's profit": market.share_of_knowing_rule(seed)} for seed in SEEDS]
    for name, leak in (("no signal", False), ("leaked feature", True)):
        market = Market(signal=False, leak=leak)
        for row, (trades, t_statistic) in zip(rows, map(market.mid_profit, SEEDS), strict=True):
            row |= {f"{name}: trades": trades, f"{name}: t": t_statistic}
    print_table("PPO on 20 unseen simulated days", rows, digits=2)


if __name__ == "__main__":
    main()
