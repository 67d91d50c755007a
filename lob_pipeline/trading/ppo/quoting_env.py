"""The Gymnasium environment for quoting."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lob_pipeline.errors import NotEnoughData
from lob_pipeline.resuming import State
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.feed import Feed
from lob_pipeline.trading.exchange.playing import Log, open_exchange, open_market, play_to_the_end
from lob_pipeline.trading.outcomes import Fill
from lob_pipeline.trading.ppo import quoting_rules as rules
from lob_pipeline.trading.ppo.compiled_env import CompiledEnv, spaces
from lob_pipeline.trading.ppo.network import Network, Record


class Stretch(NamedTuple):
    """One episode's market."""

    feed: Feed
    course: rules.Course

    def mirrored(self) -> Stretch:
        """The features are those seen from the bid and then those seen from the ask, so the halves change places."""
        features = np.roll(self.course.features, self.course.features.shape[1] // 2, axis=1)
        return self._replace(course=self.course._replace(features=features, facing=-self.course.facing))


class QuotingEnv(CompiledEnv):
    """Quotes on each of `stretches` in turn, one an episode. Rewards are in units of `reward_unit` ticks on one order.

    Action 3 × ask + bid does, on each side, 0 withdraw, 1 join or 2 chase; 9 buys and 10 sells at market.
    With `shuffle`, each episode is a random stretch, and half of them are upside down.
    `info` has the `time_ns`, `bid` and `ask` of the observation, the `position`, and the step's `fills`.
    """

    def __init__(
        self, stretches: Sequence[Stretch], settings: TradingSettings, reward_unit: float = 1.0, shuffle: bool = False
    ) -> None:
        if not stretches or not all(len(stretch.course.features) for stretch in stretches):
            raise NotEnoughData("An episode needs a usable book at more than one time.")
        self._stretches = stretches
        self._settings = settings
        self._shuffle = shuffle
        self.reward_unit = reward_unit
        self.market_inputs = stretches[0].course.features.shape[1]
        inputs = self.market_inputs + rules.ACCOUNT_INPUTS
        self.observation_space, self.action_space = spaces(inputs, rules.ACTIONS)
        self._begin(stretches[0])

    def _begin(self, stretch: Stretch) -> None:
        self._feed = stretch.feed
        self._course = stretch.course
        self._exchange = open_exchange(stretch.feed, self._settings)
        self.market, self._view = open_market(stretch.feed, levels=1)
        self._progress = np.zeros(1, rules.PROGRESS)[0]
        rules.advance(self._exchange, self._course, self._view, self._progress)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        stretch = self._stretches[self.next_turn(seed, len(self._stretches))]
        if self._shuffle:
            stretch = self._stretches[int(self.np_random.integers(len(self._stretches)))]
            stretch = stretch.mirrored() if self.np_random.random() < 0.5 else stretch
        self._begin(stretch)
        return self.observe(), self._info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.check_action(action)
        self._empty_logs()
        reward = rules.step(self._exchange, self._course, self._view, self._progress, int(action))
        return self.observe(), reward / self.reward_unit, self.finished, False, self._info()

    @property
    def finished(self) -> bool:
        return bool(self._exchange.state["is_over"])

    def observe(self) -> np.ndarray:
        observation = np.empty(self.market_inputs + rules.ACCOUNT_INPUTS, np.float32)
        features = self._course.features
        observation[: self.market_inputs] = features[min(self._progress["decision"], len(features) - 1)]
        rules.observe_account(self._course, self._view, observation[self.market_inputs :])
        return observation

    def play(self, network: Network, draws: np.ndarray, record: Record, done: int) -> int:
        self._empty_logs()
        return rules.play(self._exchange, self._course, self._view, self._progress, network, draws, record, done)

    def backtest(self, policy: Any) -> Log:
        """The episode at hand, played by a `Network` or a Stable-Baselines3 policy with its likeliest actions."""
        record = Record.empty((len(self._course.features),), inputs=0)

        def play() -> None:
            if isinstance(policy, Network):
                self.play(policy, np.empty(0), record, 0)
            else:
                self.step(policy.predict(self.observe(), deterministic=True)[0])

        return play_to_the_end(self._feed, self._exchange, play)

    def progress(self) -> State:
        return super().progress() | {"memory": [part.tobytes().hex() for part in self._memory()]}

    def resume(self, progress: State) -> None:
        super().resume(progress)
        for part, saved in zip(self._memory(), progress["memory"], strict=True):
            part[:] = np.frombuffer(bytes.fromhex(saved), np.uint8)

    def _memory(self) -> list[np.ndarray]:
        """The bytes of all that changes during an episode, except for the logs."""
        arrays: Any = self._exchange.state.base, self._exchange.open, self._view.base, self._progress.base
        return [array.view(np.uint8) for array in arrays]

    def _empty_logs(self) -> None:
        self._exchange.state["ended"] = self._exchange.state["fills"] = 0

    def _info(self) -> dict[str, Any]:
        state = self._exchange.state
        units = self._feed.units
        scale = self._feed.size_scale
        logged = self._exchange.fills[: state["fills"]][["time_ns", "side", "price", "size", "is_maker"]].tolist()
        fills = [Fill(ns, side, units.price(price), size / scale, maker) for ns, side, price, size, maker in logged]
        quotes = {"bid": self.market.bid, "ask": self.market.ask}
        return {"time_ns": self.market.time_ns, **quotes, "position": int(state["position"]) / scale, "fills": fills}
