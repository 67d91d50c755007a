"""What a partition shows in the Dagster UI."""

import base64
from typing import Any

import dagster as dg

from lob_pipeline.configuration import flatten
from lob_pipeline.pipeline.pipeline import Outcome, Pipeline
from lob_pipeline.tracking.tracker import run_url, tracking_uri

_NAMING = ("side", "model", "state", "seed")


def describe(pipeline: Pipeline, outcome: Outcome) -> dict[str, Any]:
    """A lone result's figures as they are; several results' under their names."""
    metadata: dict[str, Any] = {"note": outcome.note} if outcome.note else {}
    if not outcome.results:
        return metadata
    slot = outcome.results[0].slot
    results = [result for result in outcome.results if result.slot.date == slot.date]
    metadata |= {"settings_id": slot.settings_id, "path": dg.MetadataValue.path(results[0].path.parent)}
    if slot.stage not in ("ticks", "snapshots"):
        metadata["fold_date"] = results[0].arguments.get("fold_date", str(slot.date))
    for result in results:
        figures = dict(result.info)
        if run := figures.pop("mlflow", None):
            url = run_url(tracking_uri(pipeline.folder), pipeline.settings.runtime.mlflow_port, run)
            figures = {"mlflow_run": dg.MetadataValue.url(url)} | figures
        name = " ".join(str(result.arguments[part]) for part in _NAMING if part in result.arguments)
        metadata |= {
            label: ", ".join(map(str, value)) if isinstance(value, list) else value
            for label, value in flatten(figures, f"{name}: " if len(results) > 1 else "").items()
            if value not in (None, [])
        }
    for picture in sorted(results[0].path.glob("shown/*.png")):
        encoded = base64.b64encode(picture.read_bytes()).decode()
        metadata[picture.stem] = dg.MetadataValue.md(f"![{picture.stem}](data:image/png;base64,{encoded})")
    return metadata
