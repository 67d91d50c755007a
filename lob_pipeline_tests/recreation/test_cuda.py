"""The networks on a GPU, against the same on the CPU. Skipped where there is none."""

import numpy as np
import pytest
import torch

from lob_pipeline.recreation import models
from lob_pipeline.recreation.models.base import load_model
from lob_pipeline.resuming import SavedProgress
from lob_pipeline_tests.recreation.test_models import parts, untrained

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NETWORKS = [name for name in models.MODELS if name.startswith(("lobrm", "slfn"))]


def fitted_on(device, name="lobrm_decay_t", progress=None, **lobrm):
    model = untrained(name, **lobrm)
    model.device = device
    model.progress = progress or SavedProgress()
    _, train, validation, _ = parts("bid")
    return model, [point["validation_loss"] for point in model.fit([train], [validation])]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_trains_as_on_the_cpu_and_predicts_the_same_there_once_saved(name, tmp_path):
    model, losses = fitted_on("cuda", name)
    assert next(model.network().parameters()).is_cuda
    np.testing.assert_allclose(losses, fitted_on("cpu", name)[1], rtol=1e-2)
    model.save(tmp_path)
    test = parts("bid")[3]
    on_cpu = load_model(tmp_path).predict(test.taq, test.rows)
    np.testing.assert_allclose(model.predict(test.taq, test.rows), on_cpu, rtol=1e-4)


def test_a_resumed_training_ends_as_an_unbroken_one(tmp_path):
    fitted_on("cuda", progress=SavedProgress(tmp_path / "progress"), epochs=2)
    resumed, losses = fitted_on("cuda", progress=SavedProgress(tmp_path / "progress"), epochs=4)
    unbroken, unbroken_losses = fitted_on("cuda", epochs=4)
    assert losses == unbroken_losses
    np.testing.assert_equal(resumed.weights, unbroken.weights)
