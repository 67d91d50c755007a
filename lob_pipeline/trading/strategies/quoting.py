"""The quoting agent: PPO that places and cancels orders on both sides, within an inventory limit."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pydantic

from lob_pipeline.errors import LobError
from lob_pipeline.settings.trading import PpoSettings, TradingSettings
from lob_pipeline.trading.exchange.feed import PRICE, SIZE
from lob_pipeline.trading.exchange.market import BUY, SELL
from lob_pipeline.trading.exchange.playing import Log
from lob_pipeline.trading.exchange.records import NEVER
from lob_pipeline.trading.ppo.quoting_env import QuotingEnv, Stretch
from lob_pipeline.trading.ppo.quoting_rules import Course, patient_logits
from lob_pipeline.trading.ppo.quoting_state import decision_moments, side_features
from lob_pipeline.trading.ppo.training import future_marks
from lob_pipeline.trading.strategies.base import Curves
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.strategies.learning import Learner

_ENVIRONMENTS = 32
_EPISODE_MOMENTS = 10_000
_TRAINING_MOMENTS = 2_000_000  # beyond this many, each training day gives only some of its episodes
_PPO_SETTINGS = ("steps", "learning_rate", "entropy", "gamma", "gae_lambda", "weight_decay", "checkpoints", "epochs")


class Quoting(Learner):
    size = 1.0  # of an order
    inventory = 1.0  # the largest position, in orders
    trigger = 0.2  # it decides when the mid moves, or when top-of-book imbalance has changed by this much,
    patience = 20  # or after this many timestamps
    shaping_horizon = 300  # training values a position at the mid about this many timestamps ahead; 0 for now
    prior = 4.0  # the untrained policy favours joining and staying, by this many logits
    steps = 2_000_000  # these are as in `trading.ppo`
    learning_rate = 2e-3
    entropy = 0.03
    gamma = 0.95
    gae_lambda = 0.8
    weight_decay = 1.0
    checkpoints = 10
    epochs = 2

    def features(self, day: Day, side: int) -> Any:
        """Further inputs, as [timestamp, feature], seen from the side BUY or SELL."""
        return np.empty((len(day.time_ns), 0))

    def fit(self, train: Sequence[Day], validation: Sequence[Day]) -> Curves:
        settings = self.training_settings(train[0].settings)
        first = train[0]
        for side in (BUY, SELL):
            self.check_no_look_ahead(
                lambda count, side=side: self._own_features(first.with_feed(first.feed.cut(0, count)), side),  # type: ignore[misc]
                len(first.feed),
            )

        def judge(day: Day) -> Callable[[], float]:
            stretch = self.stretch(day)
            return lambda: self._backtest(stretch, settings).net_cash

        return self.keep_best(self.learn(self.training_envs(train, settings), settings), validation, judge)

    def training_envs(self, train: Sequence[Day], settings: TradingSettings) -> list[QuotingEnv]:
        """Their rewards are in spreads, so that the same hyperparameters suit any instrument."""
        stretches = self.training_stretches(train, self.shaping_horizon)
        spreads = [np.ptp(feed.book[0, :, :, PRICE], axis=1).mean() / feed.tick_size for feed, _ in stretches]
        unit = float(np.mean(spreads or 1))
        envs = [QuotingEnv(stretches, settings, unit, shuffle=True) for _ in range(_ENVIRONMENTS)]
        for env in envs:
            env.first_logits = patient_logits(self.prior)
        return envs

    def trade(self, day: Day) -> Log:
        return self._backtest(self.stretch(day), day.settings)

    def _backtest(self, stretch: Stretch, settings: TradingSettings) -> Log:
        env = QuotingEnv([stretch], settings)
        return env.backtest(self.policy(env))

    def training_settings(self, settings: TradingSettings) -> TradingSettings:
        try:
            ppo = PpoSettings(**{name: getattr(self, name) for name in _PPO_SETTINGS}, batch_size=2048)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            raise LobError(
                f"{type(self).__name__}.{fault['loc'][0]} cannot be {fault['input']}. {fault['msg']}."
            ) from None
        if self.inventory < 1 or self.size <= 0 or self.shaping_horizon < 0:
            raise LobError(f"{type(self).__name__} needs size > 0, inventory >= 1 and shaping_horizon >= 0.")
        return settings.model_copy(update={"ppo": ppo})

    def _own_features(self, day: Day, side: int) -> np.ndarray:
        return self.checked_features(self.features(day, side), len(day.feed))

    def stretch(self, day: Day, shaping_horizon: int = 0) -> Stretch:
        """The whole day as an episode."""
        feed = day.feed
        moments = decision_moments(day, self.trigger, self.patience)
        halves = [(side_features(day, side, moments), self._own_features(day, side)[moments]) for side in (BUY, SELL)]
        marks = future_marks(feed.mid, shaping_horizon) if shaping_horizon else feed.mid
        course = Course(
            times_ns=np.append(feed.time_ns[moments], NEVER),
            features=np.hstack(list(itertools.chain(*halves)), dtype=np.float32),
            marks=marks[moments],
            size=float(self.size),
            limit=float(self.inventory * self.size),
            tick_value=float(feed.tick_size * feed.size_scale * self.size),
            facing=1,
        )
        return Stretch(feed, course)

    def training_stretches(self, train: Sequence[Day], shaping_horizon: int = 0) -> list[Stretch]:
        random = np.random.default_rng(self.seed)
        from_each_day = max(_TRAINING_MOMENTS // (_EPISODE_MOMENTS * len(train)), 1)
        stretches = []
        for day in train:
            episodes = list(self._episodes(self.stretch(day, shaping_horizon)))
            stretches += [episodes[index] for index in random.permutation(len(episodes))[:from_each_day]]
        return stretches

    def _episodes(self, whole: Stretch) -> Iterator[Stretch]:
        feed, course = whole
        # Levels beyond those that its orders can reach would only fill the memory.
        depth = np.quantile(feed.book[:, :, :, SIZE], 0.01, axis=(1, 2)).cumsum()
        levels = min(int(np.searchsorted(depth, 4 * course.limit * feed.size_scale)) + 3, len(feed.book))
        feed = replace(feed, book=feed.book[:levels], true_levels=min(levels, feed.true_levels))
        count = max(len(feed) // _EPISODE_MOMENTS, 1)
        for start, stop in itertools.pairwise(np.linspace(0, len(feed), count + 1).astype(int)):
            first, last = np.searchsorted(course.times_ns, feed.time_ns[[start, stop - 1]])
            if first < last:
                part = course._replace(
                    times_ns=np.append(course.times_ns[first:last], NEVER),
                    features=course.features[first:last].copy(),
                    marks=course.marks[first:last].copy(),
                )
                yield Stretch(feed.cut(start, stop), part)
