"""The Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.schema import MOST_DECIMALS
from lob_pipeline.resuming import State
from lob_pipeline.settings.trading import STATES
from lob_pipeline.trading.one_share import rules
from lob_pipeline.trading.one_share.book_rows import clear_deeper_levels
from lob_pipeline.trading.one_share.tape import HISTORY, Tape
from lob_pipeline.trading.outcomes import Fill
from lob_pipeline.trading.ppo.compiled_env import CompiledEnv, spaces
from lob_pipeline.trading.ppo.network import Network, Record
from lob_pipeline.trading.ppo.play import play

_NOISE_ROWS = 50


class TradingEnv(CompiledEnv):
    """Trades a size of 1 on each of `tapes` in turn, one an episode. Rewards are in units of `reward_unit` ticks.

    `volume_noise` blurs the volumes afresh in each episode, which keeps an agent from learning tapes by heart.
    Actions are 0 sell, 1 stay, 2 buy and 3 daily stop loss. `state` is 201, 202 or 203.
    `info` has the `time_ns`, `bid` and `ask` of the observation, the `position`, and the step's `fills`.
    """

    market_inputs = rules.VOLUME_INPUTS

    def __init__(
        self, tapes: Sequence[Tape], state: int = 202, reward_unit: float = 1.0, volume_noise: float = 0.0
    ) -> None:
        if state not in STATES:
            raise ValueError(f"The state is 201, 202 or 203, not {state}.")
        if not tapes or not all(len(tape.decision_rows) for tape in tapes):
            raise NotEnoughData(f"An episode needs more than {HISTORY} book rows, at more than one time.")
        self._tapes = tapes
        self.reward_unit = reward_unit
        self._noise = volume_noise
        self._inputs = rules.state_size(tapes[0], state)
        self.observation_space, self.action_space = spaces(self._inputs, len(rules.ACTIONS))
        self.episode = rules.Episode(tapes[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        tape = self._tapes[self.next_turn(seed, len(self._tapes))]
        if self._noise:
            # Each draw lasts many rows, as a queue's size does. Noise drawn for each row would average out.
            rows, levels = tape.volumes.shape
            draws = self._noise * self.np_random.standard_normal((rows // _NOISE_ROWS + 1, levels), np.float32)
            clear_deeper_levels(draws, tape.levels)
            tape = tape._replace(volumes=tape.volumes + draws.repeat(_NOISE_ROWS, axis=0)[:rows])
        self.episode = rules.Episode(tape)
        return self.observe(), self._info([])

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.check_action(action)
        episode = self.episode
        held = int(episode.account["position"])
        trades = int(episode.account["trades"])
        reward = rules.step(episode.tape, episode.account, int(action), episode.trade_log)
        info = self._info(self._fills_since(held, trades))
        return self.observe(), reward / self.reward_unit, episode.finished, False, info

    @property
    def finished(self) -> bool:
        return self.episode.finished

    def play(self, network: Network, draws: np.ndarray, record: Record, done: int) -> int:
        episode = self.episode
        return play(episode.tape, episode.account, episode.trade_log, network, draws, record, done)

    def _fills_since(self, held: int, trades: int) -> list[Fill]:
        """One step can open a position, close one, or at the end do both."""
        tape = self.episode.tape
        account = self.episode.account
        closed = self.episode.trade_log[trades] if account["trades"] > trades else None
        fills = []
        if not held and (account["position"] or closed is not None):
            fills.append((account["entry_row"], account["position"] or closed["side"]))  # type: ignore[index]
        if closed is not None:
            fills.append((closed["exit_row"], -closed["side"]))
        return [
            Fill(int(tape.time_ns[row]), int(side), self._price(tape.ask if side > 0 else tape.bid, row), 1.0, False)
            for row, side in fills
        ]

    def _price(self, ticks: np.ndarray, row: int) -> float:
        return round(float(ticks[row]) * self.episode.tape.tick, MOST_DECIMALS)

    def _info(self, fills: list[Fill]) -> dict[str, Any]:
        tape = self.episode.tape
        decision = self.episode.account["decision"]
        row = tape.decision_rows[decision] if decision < len(tape.decision_rows) else -1
        quotes = {"bid": self._price(tape.bid, row), "ask": self._price(tape.ask, row)}
        position = int(self.episode.account["position"])
        return {"time_ns": int(tape.time_ns[row]), **quotes, "position": position, "fills": fills}

    def progress(self) -> State:
        return super().progress() | {"account": self.episode.account.item()}

    def resume(self, progress: State) -> None:
        super().resume(progress)
        self.episode.account = np.array([progress["account"]], rules.ACCOUNT)[0]

    def observe(self) -> np.ndarray:
        observation = np.empty(self._inputs, np.float32)
        rules.observe(self.episode.tape, self.episode.account, observation)
        return observation
