"""Keeps the `champion` aliases of MLflow's registry on the models that the store names."""

import functools
import json

from lob_pipeline.market.schema import SIDES
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.stages.recreation.champions import champions
from lob_pipeline.stages.recreation.packages import registered_name
from lob_pipeline.store.folder import write_atomically
from lob_pipeline.tracking.embedded import aliases_folder
from lob_pipeline.tracking.tracker import Tracker, tracking_uri


def align_aliases(pipeline: Pipeline, symbol: str) -> None:
    """With no champions left, the aliases are taken off."""
    folder = pipeline.folder
    note = aliases_folder(folder) / symbol
    with folder.lock(f"aliases-{symbol}"):
        run_ids = {side: result.info["mlflow"]["run_id"] for side, result in champions(pipeline.plan(symbol)).items()}
        if json.dumps(run_ids) == (note.read_text() if note.exists() else "{}"):
            return
        write_atomically(note, "moving")  # so that a kill here leaves them to be set again
        tracker = Tracker(folder, tracking_uri(folder))
        for side in SIDES:
            move = functools.partial(tracker.name_champion, registered_name(symbol, side), run_ids.get(side))
            pipeline.engine.workers.call(move)  # a worker has MLflow loaded already
        if run_ids:
            write_atomically(note, json.dumps(run_ids))
        else:
            note.unlink()
