import dataclasses

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

from lob_pipeline.settings.trading import RuleSettings, TradingSettings
from lob_pipeline.trading.one_share.backtest import play_policy
from lob_pipeline.trading.one_share.book_rows import fit_scaling, rows_from_table, with_price_features
from lob_pipeline.trading.one_share.environment import TradingEnv
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.ppo.agent import CompiledPPO, make_ppo
from lob_pipeline.trading.ppo.network import Network
from lob_pipeline.trading.ppo.training import choose_checkpoint, train_checkpoints, training_envs
from lob_pipeline_tests.helpers import simulated_ticks, ticks_of


@pytest.fixture(scope="module")
def day():
    return rows_from_table(simulated_ticks(), 100)


def opinionated_agent(day, algorithm=CompiledPPO, state=203, **ppo):
    """Untrained, but with weights large enough that its actions vary with the state."""
    settings = TradingSettings(ppo={"rollout_steps": 200, "batch_size": 200} | ppo)
    segments = [day.cut(start, start + 300) for start in (0, 1000, 2000)]
    agent = make_ppo(training_envs(segments, fit_scaling([day]), state, settings), settings.ppo, 0, algorithm)
    agent.policy.action_net.weight.data *= 300
    return agent


def collect(agent):
    _, callback = agent._setup_learn(10**6, reset_num_timesteps=False)
    agent.collect_rollouts(agent.env, callback, agent.rollout_buffer, agent.n_steps)
    return agent.rollout_buffer


@pytest.mark.parametrize(("state", "mask"), [(201, False), (202, True), (203, False)])
def test_compiled_rollouts_agree_with_the_stock_collector(day, state, mask):
    ours, stock = (opinionated_agent(day, algorithm, state, mask_actions=mask) for algorithm in (CompiledPPO, PPO))
    for _ in range(2):
        compiled = collect(ours)
        same_actions = iter(torch.tensor(compiled.actions[..., 0]).long())
        stock.policy.action_dist.sample = same_actions.__next__
        plain = collect(stock)
        assert compiled.episode_starts[1:].any()
        for name in ("observations", "episode_starts", "rewards", "log_probs", "values", "returns", "advantages"):
            np.testing.assert_allclose(getattr(compiled, name), getattr(plain, name), atol=1e-4, err_msg=name)
    assert ours.num_timesteps == stock.num_timesteps


def test_sampled_actions_follow_the_policys_odds(day):
    agent = opinionated_agent(day, rollout_steps=4000)
    agent.policy.action_net.weight.data[:] = 0
    agent.policy.action_net.bias.data[:] = torch.tensor([0.1, 0.2, 0.3, 0.4]).log()
    shares = np.bincount(collect(agent).actions.ravel().astype(int)) / 12_000
    np.testing.assert_allclose(shares, [0.1, 0.2, 0.3, 0.4], atol=0.015)


@pytest.mark.parametrize("fill_model", ["realistic", "paper"])
def test_the_backtest_makes_the_trades_of_predict_per_tick(day, fill_model):
    policy = opinionated_agent(day).policy
    tape = make_tape(day.cut(5000, 8000), fit_scaling([day]), fill_model, RuleSettings())
    env = TradingEnv([tape], 203)
    observation, _ = env.reset()
    while not env.episode.finished:
        observation = env.step(policy.predict(observation, deterministic=True)[0])[0]
    played = play_policy(tape, Network.from_weights(policy.weights()))
    assert len(env.episode.trades) > 5
    assert np.array_equal(played.episode.trades, env.episode.trades)


@pytest.mark.parametrize("sampling_seed", [None, 3])
@pytest.mark.parametrize("fill_model", ["realistic", "paper"])
def test_rewriting_the_future_changes_no_action(day, fill_model, sampling_seed):
    network = Network.from_weights(opinionated_agent(with_price_features(day, [2100])).policy.weights())
    later = np.arange(len(day)) > 9000
    rewritten = dataclasses.replace(
        day, ask=day.ask + 7 * later, bid=day.bid + 5 * later, volumes=day.volumes * (1 + np.float32(later[:, None]))
    )
    before, after = (
        play_policy(tape, network, sampling_seed).actions
        for ticks in (day, rewritten)
        for tape in [
            make_tape(with_price_features(ticks, [2100]), fit_scaling([day]), fill_model, RuleSettings(latency_ms=0))
        ]
    )
    decided = 9001 - 9 if fill_model == "paper" else len(np.unique(day.time_ns[9:9001])) - 1
    assert np.array_equal(before[:decided], after[:decided])
    assert not np.array_equal(before[decided : decided + 500], after[decided : decided + 500])


def toy_market(seed):
    """The price rises a tick a row while the bids are large, and falls while the asks are."""
    random = np.random.default_rng(seed)
    trend = random.choice([-1, 1], 60).repeat(20)
    ticks = ticks_of(*[(10 * n, bid, bid + 1) for n, bid in enumerate(trend.cumsum() - trend)], warm_up=False)
    return dataclasses.replace(ticks, volumes=np.float32(100 + 50 * trend[:, None] * np.repeat([-1, 1], 10)))


@pytest.mark.parametrize("shaping_horizon", [0, 10])
def test_the_agent_learns_a_toy_market_and_a_seed_repeats(shaping_horizon):
    ppo = {
        "steps": 60_000,
        "rollout_steps": 128,
        "batch_size": 256,
        "checkpoints": 3,
        "shaping_horizon": shaping_horizon,
    }
    ppo |= {} if shaping_horizon else {"entropy": 0.01, "learning_rate": 1e-3, "weight_decay": 0, "volume_noise": 0}
    settings, scaling = TradingSettings(ppo=ppo), fit_scaling([toy_market(0)])
    runs = [
        train_checkpoints(training_envs([toy_market(n) for n in range(4)], scaling, 202, settings), settings, seed=1)
        for _ in range(2)
    ]
    best = choose_checkpoint(runs[0], [make_tape(toy_market(9), scaling, "realistic", RuleSettings())], None)
    assert best.metrics["validation_net_ticks"] > 800  # of 1,200 ticks of movement
    assert all(np.array_equal(array, runs[1][-1].weights[name]) for name, array in runs[0][-1].weights.items())
