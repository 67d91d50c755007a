"""What MLflow is told of one training. Its result keeps a copy, from which a lost database is written again."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_FILE = "training.json"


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
    def load(cls, result: Path) -> "Training | None":
        path = result / _FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else None
