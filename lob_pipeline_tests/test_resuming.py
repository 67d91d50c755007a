"""An interrupted training goes on from its saved progress, to the very same weights."""

import numpy as np
import pytest
import torch

from lob_pipeline.recreation.lobrm.training import Dataset, Trainer, seeded
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.settings.recreation import LobrmSettings
from lob_pipeline.settings.trading import PpoSettings, TradingSettings
from lob_pipeline.trading.one_share.book_rows import fit_scaling, rows_from_table
from lob_pipeline.trading.ppo.training import train_checkpoints, training_envs
from lob_pipeline_tests.helpers import simulated_ticks


class Counted(SavedProgress):
    def __init__(self, path, stop_after=None):
        super().__init__(path)
        self.saves, self._stop_after = 0, stop_after

    def save(self, state):
        super().save(state)
        self.saves += 1
        if self.saves == self._stop_after:
            raise KeyboardInterrupt


def network(progress):
    x = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    data, model = (
        Dataset(lambda rows: torch.from_numpy(x[rows]), x[:, :1] * 2),
        seeded(0, lambda: torch.nn.Linear(3, 1)),
    )
    curves = Trainer(model, LobrmSettings(epochs=5), seed=0).fit(data, data, progress)
    return curves, model.weight.tolist()


def policy(progress):
    day = rows_from_table(simulated_ticks(), 100, [])
    settings = TradingSettings(ppo=PpoSettings(steps=2560, rollout_steps=128, batch_size=128, checkpoints=5))
    envs = training_envs([day.cut(0, 900), day.cut(2000, 2700)], fit_scaling([day]), 202, settings)
    checkpoints = train_checkpoints(envs, settings, 0, progress)
    return [(each.metrics, [array.tolist() for array in each.weights.values()]) for each in checkpoints]


@pytest.mark.parametrize("train", [network, policy])
def test_a_resumed_training_does_only_the_rest_and_ends_the_same(train, tmp_path):
    whole = train(SavedProgress())
    with pytest.raises(KeyboardInterrupt):
        train(Counted(tmp_path / "progress", stop_after=3))
    resumed = Counted(tmp_path / "progress")
    assert train(resumed) == whole
    assert resumed.saves == 2
    assert resumed.earlier_seconds > 0
