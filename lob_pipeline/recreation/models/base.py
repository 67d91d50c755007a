"""The one interface of recreation models, and their stored form: weights plus JSON, and a user's source."""

import abc
import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.snapshots import DEEP_LEVELS
from lob_pipeline.market.taq import Taq
from lob_pipeline.recreation import models
from lob_pipeline.recreation.examples import Examples
from lob_pipeline.recreation.following import SIZE, Follower, quote_records
from lob_pipeline.recreation.models import users
from lob_pipeline.recreation.scaling import Scale
from lob_pipeline.recreation.windows import Windows, thinned
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.settings.recreation import RecreationSettings
from lob_pipeline.user_code import Source, explaining_faults, is_user_name

_LARGEST_SIZE = 1e15
Weights = dict[str, np.ndarray]
Curves = list[dict[str, float]]  # one entry an epoch or round


class Setup(BaseModel):
    """All that a model knows besides its weights."""

    name: str
    side: Literal["ask", "bid"]
    scales: dict[str, Scale]
    settings: RecreationSettings = RecreationSettings()
    seed: int = 0


class Model(abc.ABC):
    """Recreates levels 2 to 5 of one side. What `fit` learns goes into `weights`, which is all that is saved."""

    any_row = False  # whether it predicts at every quote change, and not only at trade times
    defaults: ClassVar[Mapping[str, Any]] = {}  # its own settings, which `recreation.parameters` may change
    source: Source | None = None  # of a user's model

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.weights: Weights = {}
        self.device = "cpu"
        self.progress = SavedProgress()  # where a long `fit` may keep its state

    @property
    def parameters(self) -> dict[str, Any]:
        """`defaults`, under the values given as `recreation.parameters.MODEL.NAME`."""
        prefix = f"{self.setup.name}."
        settings = vars(self.setup.settings).get("parameters", {})
        given = {name.removeprefix(prefix): value for name, value in settings.items() if name.startswith(prefix)}
        for name in given.keys() - self.defaults.keys():
            hint = suggestion(name, self.defaults) if self.defaults else "Declare it in the class's `defaults`."
            raise LobError(f"{self.setup.name} has no parameter {name!r}. {hint}")
        return {**self.defaults, **given}

    @property
    def scale(self) -> Scale:
        return self.setup.scales[self.setup.side]

    @abc.abstractmethod
    def fit(self, train: Sequence[Examples], validation: Sequence[Examples]) -> Curves:
        """Learn from `train`, and make any choices on `validation`."""

    @abc.abstractmethod
    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        """Sizes at levels 2 to 5, shaped (len(rows), 4). A row's prediction must depend on no later row."""

    def sizes(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        """`predict`, checked and never negative: what is scored and written."""
        shape = len(rows), DEEP_LEVELS
        with explaining_faults(self.setup.name, self.source):
            predicted = np.asarray(self.predict(taq, rows)) if len(rows) else np.empty(shape)
        if predicted.shape != shape:
            fault = f"has the shape {predicted.shape}, not {shape}"
        elif unusable := np.count_nonzero(~(np.abs(predicted) < _LARGEST_SIZE)):
            fault = f"is NaN, infinite or vast in {unusable:,} of {predicted.size:,} places"
        else:
            return np.maximum(predicted, 0)
        raise LobError(
            f"The prediction of {self.setup.name} {fault}. Check `predict` in {inspect.getfile(type(self))}."
        )

    def for_side(self, side: str) -> Self:
        """The same weights, for a model that treats both sides alike."""
        other = copy.copy(self)
        other.setup = self.setup.model_copy(update={"side": side})
        return other

    def windows(self, days: Sequence[tuple[Taq, np.ndarray]]) -> Windows:
        return Windows(days, self.setup.side, self.setup.scales, self.setup.settings.samples)

    def labelled_windows(self, part: Sequence[Examples], most: int = 0) -> tuple[Windows, np.ndarray]:
        """The windows to learn from, with their standardized labels: only some of a busy day's, and about `most`."""
        samples = self.setup.settings.samples
        part = [replace(day, rows=day.rows[thinned(len(day.rows), samples)]) for day in part]
        if 0 < most < (windows_in_all := sum(len(day.rows) for day in part)):
            kept = (np.arange(0, len(day.rows), windows_in_all / most).astype(np.int64) for day in part)
            part = [replace(day, rows=day.rows[each]) for day, each in zip(part, kept, strict=True)]
        days = [(day.taq, day.rows) for day in part]
        standardized = [day.standardized for day in part]
        windows = Windows(days, self.setup.side, self.setup.scales, samples, standardized)
        return windows, np.concatenate([day.standardized_labels(self.scale) for day in part])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "setup.json").write_text(self.setup.model_dump_json(indent=1))
        weights = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(weights))
        if self.source:
            users.store_source(self.source, folder)


class FollowingModel(Model):
    """Takes quotes in order, so it gives a row for each, and can run live."""

    any_row = True

    @property
    def has_own_intervals(self) -> bool:
        """Whether its `Follower` gives intervals."""
        return False

    @abc.abstractmethod
    def follow(self, size_unit: float) -> Follower:
        """A state that has seen nothing yet, for an instrument with this step between sizes."""

    def estimates(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.empty((0, DEEP_LEVELS, 3))
        return self.follow(taq.units.size_unit).advance(quote_records(taq), rows)

    def predict(self, taq: Taq, rows: np.ndarray) -> np.ndarray:
        return self.estimates(taq, rows)[..., SIZE]


def load_model(folder: Path) -> Model:
    setup = Setup.model_validate_json((folder / "setup.json").read_text())
    setup.settings = setup.settings.only_given()
    if is_user_name(setup.name):
        model_class, source = users.stored_class(setup.name, folder, Model)
        model = model_class(setup)
        model.source = source
    else:
        model = models.create(setup)
    model.weights = safetensors.numpy.load_file(folder / "weights.safetensors")
    return model
