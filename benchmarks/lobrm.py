"""LOBRM Decay-T through the fused scan, against a plain PyTorch step loop on dense one-hot windows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from benchmarks.days import Day
from lob_pipeline.engine.tasks import read_table
from lob_pipeline.market.taq import is_taq_row
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import Examples, make_examples
from lob_pipeline.recreation.lobrm.network import Lobrm, dense
from lob_pipeline.recreation.lobrm.training import Trainer
from lob_pipeline.recreation.models.base import Setup
from lob_pipeline.recreation.models.networks import NetworkModel
from lob_pipeline.recreation.scaling import fit_scales
from lob_pipeline.recreation.windows import window_ends
from lob_pipeline.settings.recreation import RecreationSettings
from lob_pipeline.stages.market.days import read_depth

_BASELINE_WINDOWS = 2048  # its rate does not depend on the number of batches, and dense windows are large


def _prepare(day: Day, batch_size: int = 64) -> tuple[NetworkModel, Examples]:
    snapshots = read_table(day.result("snapshots"), "snapshots")
    # No window is passed over, so that both sides do the work that they are credited with.
    settings = RecreationSettings(samples={"busy_day_windows": 0}, lobrm={"batch_size": batch_size, "epoch_windows": 0})
    ends = window_ends(snapshots["run"].to_numpy(), settings.samples.window)
    setup = Setup(name="lobrm_decay_t", side="ask", scales=fit_scales([snapshots], 0.005), settings=settings)
    return models.create(setup), make_examples(read_depth(day.result("ticks"), is_taq_row), 100, "ask", 0, ends)


def _dense_windows(model: NetworkModel, examples: Examples) -> tuple[list[Tensor], Tensor]:
    data = model.dataset([examples])
    batch = data.inputs(np.arange(min(len(data.labels), _BASELINE_WINDOWS)))
    inputs = [dense(part, torch.zeros(1)) for part in (batch.events.append(batch.phi), batch.history, batch.mask)]
    return [*inputs, torch.tensor(batch.phi).unsqueeze(2)], torch.tensor(data.labels[:_BASELINE_WINDOWS])


def _step_loop(net: Lobrm, events: Tensor, history: Tensor, mask: Tensor, phi: Tensor) -> Tensor:
    es, hc, ws = (torch.zeros(phi.shape[1], unit.latent) for unit in (net.es, net.hc, net.ws))
    in_range, total = mask.sum(dim=2, keepdim=True) > 0, 0
    for step in range(len(phi)):
        es = net.es.absorb(net.es.elapse(es, phi[step]), events[step])
        hc = torch.where(in_range[step], net.hc.absorb(hc, history[step]), hc)
        ws = net.ws.absorb(ws, mask[step])
        if step:
            total = total + net.es_decoder(es) * phi[step]
    weight = net.ws_decoder(ws)
    return weight * total / phi[1:].sum(dim=0) + (1 - weight) * net.hc_decoder(hc)


def plain_training(day: Day, batch_size: int) -> Callable:
    model, examples = _prepare(day)
    (inputs, labels), network = _dense_windows(model, examples), model.network()
    optimizer = torch.optim.RMSprop(network.parameters(), model.setup.settings.lobrm.learning_rate)

    def epoch() -> tuple[int, None]:
        # A short last batch would slow the step loop, so it gets whole batches only.
        batches = torch.randperm(len(labels))[: len(labels) // batch_size * batch_size].split(batch_size)
        for batch in batches:
            optimizer.zero_grad()
            (_step_loop(network, *(part[:, batch] for part in inputs)) - labels[batch]).abs().mean().backward()
            optimizer.step()
        return len(batches) * batch_size, None

    return epoch


def fused_training(day: Day, batch_size: int) -> Callable:
    model, examples = _prepare(day, batch_size)
    data, trainer = model.dataset([examples]), Trainer(model.network(), model.setup.settings.lobrm, seed=0)
    return lambda: (len(data.labels), trainer.run_epoch(data, 0))


def plain_inference(day: Day, batch_size: int) -> Callable:
    model, examples = _prepare(day)
    (inputs, labels), network = _dense_windows(model, examples), model.network()

    @torch.inference_mode()
    def predict() -> tuple[int, np.ndarray]:
        pieces = zip(*(part.split(batch_size, dim=1) for part in inputs), strict=True)
        return len(labels), model.scale.shares(torch.cat([_step_loop(network, *piece) for piece in pieces]).numpy())

    return predict


def fused_inference(day: Day) -> Callable:
    model, examples = _prepare(day)
    return lambda: (len(examples.rows), model.predict(examples.taq, examples.rows)[:_BASELINE_WINDOWS])
