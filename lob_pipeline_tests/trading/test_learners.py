"""The quoting agent, and users' features and algorithms. The full-size check of learning is a benchmark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import A2C

from benchmarks.known_quotes import SETTINGS, Knowing, as_day, market_days, net_ticks
from lob_pipeline.errors import LobError
from lob_pipeline.settings.trading import TradingSettings
from lob_pipeline.trading.exchange.replaying import replay
from lob_pipeline.trading.one_share.backtest import play_any_policy, play_policy
from lob_pipeline.trading.one_share.book_rows import fit_scaling, rows_from_table
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.agent import make_ppo
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.ppo.quoting_env import QuotingEnv
from lob_pipeline.trading.ppo.quoting_rules import ACTIONS
from lob_pipeline.trading.strategies.agent import Agent
from lob_pipeline.trading.strategies.quoting import Quoting
from lob_pipeline.trading.strategies.tuning import fit_and_tune
from lob_pipeline_tests.helpers import examples, simulated_days, simulated_ticks
from lob_pipeline_tests.test_resuming import Counted
from lob_pipeline_tests.trading.markets import drill

SMALL = TradingSettings(segments={"length": 500, "count": 2}, ppo={"checkpoints": 2, "rollout_steps": 64})


@pytest.fixture(scope="module")
def day():
    day = as_day(simulated_days(rows=40_000)[0])
    return replace(day, load_rows=lambda: rows_from_table(simulated_ticks(), 100).cut(0, 4000))


def restless(env):
    """An untrained policy with enlarged weights, which does a little of everything."""
    policy = make_ppo([env], SMALL.ppo, seed=1).policy
    policy.action_net.weight.data *= 100
    return policy


def test_the_environments_rewards_add_up_to_its_fills_within_the_inventory(day):
    env = QuotingEnv([Quoting(size=100, inventory=2).stretch(day, shaping_horizon=300)], SETTINGS)
    check_env(env, skip_render_check=True)
    _, info = env.reset()
    random = np.random.default_rng(0)
    total = cash = position = 0
    positions = set()
    while not env.finished:
        sent_ns = info["time_ns"]
        _, reward, _, _, info = env.step(random.integers(ACTIONS))
        total += reward
        for fill in info["fills"]:
            assert fill.time_ns > sent_ns
            position += fill.side * fill.size
            cash -= fill.size * (fill.side * fill.price + (-0.002 if fill.is_maker else 0.003))
        assert info["position"] == position
        positions.add(position)
    assert (min(positions), max(positions), position) == (-200, 200, 0)
    assert total == pytest.approx(cash)  # a tick on 100 shares is $1


@drill
def test_the_compiled_agent_is_the_torch_policy_and_its_orders_replay_to_the_same_fills(day):
    stretch = Quoting().stretch(day.with_feed(day.feed.cut(0, 2500)))
    env = QuotingEnv([stretch], SETTINGS)
    policy = restless(env)
    compiled = env.backtest(Network.from_weights(policy.weights(), env.market_inputs))
    env.reset()
    assert env.backtest(policy).fills.tolist() == compiled.fills.tolist()
    assert compiled.fills["is_maker"].any()

    class Played(Quoting):
        def trade(self, _):
            return compiled

    outcome = Played().play(day.with_feed(stretch.feed))
    orders = pd.DataFrame(outcome.orders).query("kind != 'close'")
    expected = pd.DataFrame(outcome.fills).query("order in @orders.order")
    pd.testing.assert_frame_equal(replay(orders, stretch.feed, SETTINGS)[list(expected)], expected)


def test_the_quoting_agents_state_uses_no_later_data(day):
    whole = Quoting().stretch(day).course
    early = Quoting().stretch(day.with_feed(day.feed.cut(0, 3000))).course
    count = len(early.features)
    assert (early.times_ns[:count] == whole.times_ns[:count]).all()
    np.testing.assert_array_equal(early.features, whole.features[:count])


def test_asking_a_policy_about_many_decisions_at_once_changes_no_trade(day):
    tape = make_tape(day.rows, fit_scaling([day.rows]), "realistic", SMALL.rules)
    policy = restless(TradingEnv([tape]))
    compiled = play_policy(tape, Network.from_weights(policy.weights()))
    assert play_any_policy(tape, 202, policy).episode.trades.tolist() == compiled.episode.trades.tolist() != []


def test_the_one_share_environments_info(day):
    env = TradingEnv([make_tape(day.rows.cut(0, 300), fit_scaling([day.rows]), "realistic", SMALL.rules)])
    _, first = env.reset()
    fills = [fill for _ in iter(lambda: env.finished, True) for fill in env.step(2)[4]["fills"]]
    assert first["time_ns"] == day.rows.time_ns[env.episode.tape.decision_rows[0]]
    assert [(fill.side, fill.price) for fill in fills] == [(1, first["ask"]), (-1, day.rows.bid[299] / 100)]


@drill
def test_the_documented_features_and_algorithm_train_and_come_back_from_disk(day, tmp_path):
    documented = {}
    exec(examples("python", "docs/strategies.md")[1], documented)
    days = [replace(day, settings=SMALL).with_feed(day.feed.cut(0, 1500))]

    class OtherQuoter(Quoting):
        algorithm = A2C

    learners = documented["Momentum"](steps=200), documented["Deep"](steps=1), OtherQuoter(steps=1, checkpoints=1)
    for learner, inputs in zip(learners, (203, 57, 55), strict=True):
        fitted = fit_and_tune(learner, days, days)
        fitted.strategy.save(tmp_path)
        loaded = type(learner)()
        loaded.load(tmp_path)
        assert inputs in {weights.shape[-1] for weights in loaded._weights.values()}
        assert loaded.net_cash(days[0]) == max(checkpoint["validation_net_cash"] for checkpoint in fitted.curves)


def test_an_interrupted_quoting_agent_trains_only_the_rest_and_ends_the_same(day, tmp_path):
    days = [day.with_feed(day.feed.cut(0, 3000))]

    def trained(progress):
        fitted = fit_and_tune(Quoting(steps=3 * 256 * 32, checkpoints=3, epochs=1), days, days, progress)
        return fitted.curves, [array.tolist() for array in fitted.strategy._weights.values()]

    whole = trained(None)
    with pytest.raises(KeyboardInterrupt):
        trained(Counted(tmp_path / "progress", stop_after=2))
    resumed = Counted(tmp_path / "progress")
    assert trained(resumed) == whole
    assert resumed.saves == 1


def test_features_that_look_ahead_are_refused(day):
    class Peeks(Agent):
        def features(self, book):
            return book.mid - book.mid.mean()

    class PeeksToo(Quoting):
        def features(self, day, side):
            return np.roll(day.time_ns, -1) - day.time_ns

    for learner in (Peeks(), PeeksToo()):
        with pytest.raises(LobError, match="features looks ahead"):
            learner.fit([day], [day])


@drill
def test_the_quoting_agent_earns_most_of_what_a_knowing_rule_earns():
    train, validation, test = market_days("DRILL", (6, 3, 6))
    agent = fit_and_tune(Quoting(), train, validation).strategy
    assert net_ticks(agent, test) > 0.7 * net_ticks(Knowing(enter=-0.15, close=-1, chase=-1), test) > 0
