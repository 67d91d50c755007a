"""Strategies that play by the paper's one-share rules, under both of its fill models."""

from lob_pipeline.settings.trading import FillModel
from lob_pipeline.trading.one_share.backtest import Played, outcome_of, play_policy
from lob_pipeline.trading.one_share.book_rows import UNSCALED, BookRows, Scaling
from lob_pipeline.trading.one_share.tape import FILL_MODELS, Tape, make_tape
from lob_pipeline.trading.outcomes import Outcome
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Day


class OneShare(Strategy):
    """Write `act`, in place of `on_book`."""

    fill_models = FILL_MODELS

    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        raise NotImplementedError

    def tape(self, day: Day, fill_model: FillModel) -> Tape:
        return make_tape(day.rows, UNSCALED, fill_model, day.settings.rules)

    def play(self, day: Day, fill_model: FillModel = "realistic") -> Outcome:
        return outcome_of(self.act(day.rows, self.tape(day, fill_model), fill_model), day.rows)

    def net_cash(self, day: Day) -> float:
        played = self.act(day.rows, self.tape(day, "realistic"), "realistic")
        return day.rows.in_cash(float(played.episode.account["profit"]))


class Policy(OneShare):
    """A trained PPO policy."""

    def __init__(self, network: Network, scaling: Scaling, sampling_seed: int | None) -> None:
        super().__init__()
        self.network = network
        self.scaling = scaling
        self.sampling_seed = sampling_seed

    def tape(self, day: Day, fill_model: FillModel) -> Tape:
        return make_tape(day.rows, self.scaling, fill_model, day.settings.rules)

    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        return play_policy(tape, self.network, self.sampling_seed)
