"""What MLflow is told of one training. Its result keeps a copy, from which a lost database is written again."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lob_pipeline.store.results import Slot

_FILE = "training.json"
_TELLING = ("model", "strategy", "state", "side")  # arguments whose values need no name
_USUAL_STAGES = ("models", "policies", "yardsticks", "pooled_packages")


def run_name(slot: Slot, arguments: Mapping[str, Any], variant: Mapping[str, Any]) -> str:
    """MLflow's list shows only the start of a name, so what tells the run from its neighbours comes first."""
    words = [] if slot.stage in _USUAL_STAGES else [slot.stage.removeprefix("study_")]
    words += [str(arguments[name]) for name in _TELLING if arguments.get(name) is not None]
    words += [f"{name.rpartition('.')[2]}={value}" for name, value in variant.items()]
    others = {name: value for name, value in arguments.items() if name not in _TELLING and (name, value) != ("seed", 0)}
    words += [f"{name}={value}" for name, value in others.items()]
    return f"{' '.join(words)} · {slot.symbol} {slot.date} {slot.settings_id.partition('-')[0]}"


@dataclass(frozen=True)
class Training:
    experiment: str
    name: str
    key: str
    seconds: float
    parameters: Mapping[str, Any]
    tags: Mapping[str, Any]
    curves: Sequence[Mapping[str, float]] = ()
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    artifacts: str | None = None  # a folder of the result

    def save(self, result: Path) -> None:
        texts = {
            name: {key: str(value) for key, value in getattr(self, name).items()} for name in ("parameters", "tags")
        }
        (result / _FILE).write_text(json.dumps(asdict(self) | texts, default=float))

    @classmethod
    def load(cls, result: Path) -> Training | None:
        path = result / _FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else None
