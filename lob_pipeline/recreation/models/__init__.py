"""The register of recreation models. Each is imported only when it is used."""

import functools
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lob_pipeline.configuration import digest
from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.user_code import is_user_name

if TYPE_CHECKING:
    from lob_pipeline.recreation.models.base import Model, Setup


@dataclass(frozen=True)
class Entry:
    where: str  # module:class, within this package
    reads: tuple[str, ...] = ()  # the sections of `recreation` settings that change its result
    seeded: bool = False  # whether seeds give different models
    ablation: bool = False  # a part of another model, left out of the main comparison
    long_history: bool = False  # trains on `recreation.history_days`, and once for both sides
    version: int | None = None  # raise it to retrain stored models; if None, any edit of the model's file does so

    @functools.cached_property
    def revision(self) -> int | str:
        file = Path(__file__).with_name(f"{self.where.partition(':')[0]}.py")
        return self.version or digest(file.read_text("utf-8"))


def _network(where: str, ablation: bool = False) -> Entry:
    return Entry(where, reads=("lobrm",), seeded=True, ablation=ablation, version=1)


MAIN_MODEL = "lobrm_decay_t"  # the paper's
LADDER = "ladder"
FILTER = "filter"  # needs no training
FLOORS = ("median", "last_seen", "best_size")
MODELS = {
    "median": Entry("floors:Median", version=1),
    "last_seen": Entry("floors:LastSeen", version=1),
    "best_size": Entry("floors:BestSize", version=1),
    "lsvr": Entry("linear:LinearSvr", version=1),
    "ridge": Entry("linear:Ridge", version=1),
    "slfn": _network("networks:Slfn"),
    "xgboost": Entry("boosting:XGBoost", seeded=True, version=1),
    LADDER: Entry("ladder:Ladder", seeded=True, long_history=True, version=2),
    "ladder_pooled": Entry("ladder:PooledLadder", ablation=True, version=1),
    FILTER: Entry("ladder:Filter", version=1),
    "lobrm_gru": _network("networks:Gru"),
    "lobrm_gru_t": _network("networks:GruT"),
    "lobrm_decay": _network("networks:Decay"),
    "lobrm_decay_t": _network("networks:DecayT"),
    "lobrm_ode": _network("networks:Ode"),
    "lobrm_hc": _network("networks:HcOnly", ablation=True),
    "lobrm_es": _network("networks:EsOnly", ablation=True),
    "lobrm_es_explicit": _network("networks:EsExplicit", ablation=True),
    "lobrm_hc_es": _network("networks:HcEs", ablation=True),
}


def entry(name: str) -> Entry:
    if is_user_name(name):
        return Entry(name, reads=("lobrm", f"parameters.{name}"), seeded=True)
    if name not in MODELS:
        raise LobError(f"There is no model {name!r}. {suggestion(name, MODELS)} Name one of your own as module:Class.")
    return MODELS[name]


def create(setup: Setup) -> Model:
    """One of the register's."""
    return pkgutil.resolve_name(f"{__name__}.{entry(setup.name).where}")(setup)
