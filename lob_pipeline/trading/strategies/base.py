"""The one interface of strategies, and their stored form: JSON and arrays, with no code in either."""

import copy
import json
from annotationlib import Format, get_annotations
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pydantic
import safetensors.numpy

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.resuming import SavedProgress
from lob_pipeline.settings.trading import FillModel
from lob_pipeline.trading.exchange.market import Market
from lob_pipeline.trading.outcomes import Outcome
from lob_pipeline.trading.strategies.days import Day
from lob_pipeline.trading.times import minute_ends

if TYPE_CHECKING:
    from lob_pipeline.trading.exchange.playing import Log

Curves = list[dict[str, float]]  # for MLflow: one entry for each round of a fit
_SCALARS = (bool, int, float, str)


class Strategy:
    """Write `on_book`. A class attribute that is a number, a flag or a string is a setting, with that default."""

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # values of settings, to try on validation data
    fill_models: ClassVar[Sequence[FillModel]] = ("realistic",)  # that it can be played under
    compiled = False  # run `on_book` under Numba
    levels = TICK_LEVELS  # of the book that it reads; fewer are faster
    every_ms = 0.0  # the least time between calls of `on_book`
    seed = 0
    given: Sequence[str] = ()  # the settings that its user chose, which are not tuned
    is_fitted: bool | None = None
    _saved_progress: SavedProgress | None = None  # during `fit`: where a long training may keep its state

    def __init__(self, **settings: Any) -> None:
        for name, value in settings.items():
            setattr(self, name, self.checked(name, value))
        self.given = sorted(settings)

    def fit(self, train: Sequence[Day], validation: Sequence[Day]) -> Curves | None:
        """Learn from `train`, and make any choices on `validation`. What it sets on `self` is kept."""
        return None

    def start(self) -> None:
        """Set up the day's state on `self`. Each day starts from a fresh copy of the fitted strategy."""

    def on_book(self, market: Market) -> None:
        """Called after each timestamp at which the market changed."""
        raise LobError(f"{type(self).__name__} must define on_book(self, market).")

    def play(self, day: Day, fill_model: FillModel = "realistic") -> Outcome:
        from lob_pipeline.trading.exchange.reporting import outcome_of

        return outcome_of(self.trade(day), minute_ends(day.time_ns, day.breaks_ns))

    def trade(self, day: Day) -> Log:
        """The exchange's log of the day."""
        from lob_pipeline.trading.strategies.running import run

        return run(self, day)

    def net_cash(self, day: Day) -> float:
        """Its profit under realistic fills, without the rest of `play`'s figures."""
        return self.trade(day).net_cash

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Its settings."""
        names = (name for name in dir(cls) if not name.startswith("_"))
        return {name: getattr(cls, name) for name in names if isinstance(getattr(cls, name), _SCALARS)}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.defaults()}

    @classmethod
    def is_annotated_float(cls, name: str) -> bool:
        annotations = (get_annotations(parent, format=Format.FORWARDREF) for parent in cls.__mro__)
        return any(own.get(name) in (float, "float") for own in annotations)

    @classmethod
    def checked(cls, name: str, value: Any) -> Any:
        """The value, as the setting's type: that of its annotation, or else of its default."""
        defaults = cls.defaults()
        if name not in defaults:
            raise LobError(f"{cls.__name__} has no setting {name!r}. {suggestion(name, defaults)}")
        kind = float if cls.is_annotated_float(name) else type(defaults[name])
        try:
            return pydantic.TypeAdapter(kind).validate_python(value.item() if isinstance(value, np.generic) else value)
        except pydantic.ValidationError:
            raise LobError(
                f"{cls.__name__}.{name} cannot be {value!r}: it is of type {kind.__name__}, as {defaults[name]!r} is."
            ) from None

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        changed = copy.copy(self)
        vars(changed).update({name: self.checked(name, value) for name, value in settings.items()})
        return changed

    def save(self, folder: Path) -> None:
        """Keeps arrays, and whatever JSON can hold. To keep anything else, extend this and `load`."""
        arrays = {}
        values = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                arrays[name] = np.array(value, order="C")
            elif not name.startswith("_"):
                values[name] = self._as_json(name, value)
        (folder / "strategy.json").write_text(json.dumps(values, indent=1))
        (folder / "arrays.safetensors").write_bytes(safetensors.numpy.save(arrays))

    def load(self, folder: Path) -> None:
        vars(self).update(json.loads((folder / "strategy.json").read_text()))
        vars(self).update(safetensors.numpy.load_file(folder / "arrays.safetensors"))

    def _as_json(self, name: str, value: Any) -> Any:
        try:
            stored = json.loads(json.dumps(value, default=np.generic.item))
        except TypeError:
            stored = ...
        if stored is ... or (isinstance(value, dict) and stored.keys() != value.keys()):
            raise LobError(
                f"{type(self).__name__}.{name} is a {type(value).__name__} that cannot be stored. Keep what `fit` "
                "learns as numbers or NumPy arrays, or start its name with _ and extend `save` and `load`."
            )
        return stored
