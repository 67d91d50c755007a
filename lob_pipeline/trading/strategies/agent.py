"""The paper's agent as a strategy, to which a user can add state features or give another algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lob_pipeline.errors import LobError, NotEnoughData
from lob_pipeline.settings.trading import STATES, FillModel
from lob_pipeline.trading.one_share.backtest import Played, play_any_policy, play_policy
from lob_pipeline.trading.one_share.book_rows import BookRows, Scaling, fit_scaling
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import Tape, make_tape
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.ppo.segments import draw_segments, no_segment, select_segments
from lob_pipeline.trading.ppo.training import training_envs
from lob_pipeline.trading.strategies.base import Curves
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.strategies.learning import Learner
from lob_pipeline.trading.strategies.one_share import OneShare


class Agent(Learner, OneShare):
    """It trains as `trading.segments` and `trading.ppo` say, and plays by the one-share rules.

    It is judged on whole validation days and takes its likeliest action, as every algorithm can, so
    `trading.ppo.validate_on` and `sample_actions` do not apply.
    """

    state = 202
    steps = 0  # of training; 0 takes `trading.ppo.steps`

    def features(self, book: BookRows) -> Any:
        """Further inputs, as [row, feature]."""
        return np.empty((len(book), 0))

    def fit(self, train: Sequence[Day], validation: Sequence[Day]) -> Curves:
        if self.state not in STATES:
            raise LobError(f"{type(self).__name__}.state must be 201, 202 or 203, not {self.state}.")
        settings = train[0].settings
        first = train[0].rows
        self.check_no_look_ahead(lambda count: self._own_features(first.cut(0, count)), len(first))
        changes: dict[str, Any] = {"steps": self.steps, "segment_plays": 0} if self.steps else {}
        if self._own_features(first).shape[1]:
            changes["mirror"] = False  # nothing says what those features would be in a market upside down
        settings = settings.model_copy(update={"ppo": settings.ppo.model_copy(update=changes)})
        scaling = fit_scaling(day.rows for day in train)
        self.scaling = asdict(scaling)
        segments = draw_segments(self._segment_pool(train), settings.segments.count, self.seed)
        checkpoints = self.learn(training_envs(segments, scaling, self.state, settings), settings)

        def judge(day: Day) -> Callable[[], float]:
            tape = self.tape(day, settings.ppo.fill_model)
            return lambda: day.rows.in_cash(self.act(day.rows, tape, "realistic").episode.account["profit"])

        return self.keep_best(checkpoints, validation, judge)

    def _segment_pool(self, train: Sequence[Day]) -> list[BookRows]:
        pool = []
        for day in train:
            settings = day.settings.segments
            book = self._with_features(day.rows)
            starts = select_segments(book, settings, np.random.default_rng(day.date.toordinal()))
            pool += [book.cut(start, start + settings.length) for start in starts]
        if not pool:
            raise NotEnoughData(no_segment(train[0].settings.segments))
        return pool

    def _own_features(self, book: BookRows) -> np.ndarray:
        return self.checked_features(self.features(book), len(book))

    def _with_features(self, book: BookRows) -> BookRows:
        return replace(book, features=np.hstack([book.features, self._own_features(book)]))

    def tape(self, day: Day, fill_model: FillModel) -> Tape:
        return make_tape(self._with_features(day.rows), Scaling.from_json(self.scaling), fill_model, day.settings.rules)

    def act(self, book: BookRows, tape: Tape, fill_model: FillModel) -> Played:
        policy = self.policy(TradingEnv([tape], self.state))
        return play_policy(tape, policy) if isinstance(policy, Network) else play_any_policy(tape, self.state, policy)
