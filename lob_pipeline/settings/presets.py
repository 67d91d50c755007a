"""Named sets of settings, from a quick look to the papers' own values."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "recreation.lobrm.epochs": 6,
        "recreation.lobrm.learning_rate": 1e-3,
        "trading.ppo.steps": 400_000,
        "trading.ppo.checkpoints": 4,
        "trading.tuning.trials": 5,
        "trading.tuning.trial_steps": 100_000,
        "trading.parameters.quoting.steps": 400_000,
        "study.seeds": (0,),
        "study.trading_seeds": (0, 1),
    },
    "standard": {},
    "paper": {
        "recreation.lobrm.epochs": 150,
        "recreation.lobrm.patience": 0,
        "recreation.lobrm.learning_rate": 2e-4,
        "recreation.lobrm.batch_size": 512,
        "trading.ppo.segment_plays": 30,
        "trading.ppo.rollout_steps": 128,
        "trading.ppo.batch_size": 128,
        "trading.ppo.epochs": 10,
        "trading.ppo.learning_rate": 3.2e-4,
        "trading.ppo.entropy": 0.0089,
        "trading.ppo.weight_decay": 0.0,
        "trading.ppo.volume_noise": 0.0,
        "trading.ppo.anneal": False,
        "trading.ppo.gamma": 0.99,
        "trading.ppo.gae_lambda": 0.95,
        "trading.ppo.shaping_horizon": 0,
        "trading.ppo.mirror": False,
        "trading.ppo.fill_model": "paper",
        "trading.ppo.validate_on": "segments",
        "trading.ppo.sample_actions": True,
        "trading.tuning.trial_steps": 0,
        "study.trading_seeds": tuple(range(30)),
    },
}
