"""Finds what is damaged in the store and in MLflow, and makes again all that can be derived."""

from collections.abc import Iterator
from pathlib import Path

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Task, with_all_needs
from lob_pipeline.errors import LobError
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.pipeline.staleness import plan_of, replanned
from lob_pipeline.stages.chain import ASSETS, STAGES
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.manifest import Manifest, read_manifest
from lob_pipeline.store.results import Results, Slot
from lob_pipeline.tracking import embedded
from lob_pipeline.tracking.tracker import Tracker, mlflow_is_lost, tracking_uri
from lob_pipeline.tracking.training import Training


def damaged(plan: Plan, restamp: bool = False) -> dict[Slot, str]:
    found = ((slot, plan.results.damage(slot, restamp)) for slot in plan.results.slots_of_symbol(plan.symbol))
    return {slot: damage for slot, damage in found if damage}


def repair_tasks(plan: Plan) -> list[Task]:
    """The tasks that replace the symbol's damaged results. One that no task can be found for is retired."""
    tasks = []
    for slot in damaged(plan, restamp=True):
        result = plan.results.read(slot)
        if task := replanned(plan, slot, result.arguments) if result else _search(plan, slot):
            tasks.append(task)
        else:
            plan.results.retire(plan.symbol, [slot])
    return tasks


def _search(plan: Plan, slot: Slot) -> Task | None:
    """With its manifest, a result has lost its arguments. It is looked for among all that its date's assets need."""
    for asset in ASSETS.values():
        try:
            tasks = asset.work(plan_of(plan, slot.settings_id), slot.date, own_fold=True)
        except LobError:
            continue
        if found := next((task for task in with_all_needs(tasks) if task.slot == slot), None):
            return found
    return None


def restore_mlflow(pipeline: Pipeline) -> bool:
    """Write the runs, scores and registered models again from the store. Returns whether that was needed."""
    folder = pipeline.folder
    with folder.lock("mlflow-restoring"):
        if not mlflow_is_lost(folder):
            return False
        tracker = Tracker(folder, tracking_uri(folder))
        with embedded.restoring(folder):
            # In the order of their experiments, which then get their old numbers again.
            for path, run in sorted(_tracked(folder), key=lambda each: int(each[1]["experiment_id"])):
                if training := Training.load(path):
                    tracker.restore(training, path, run["run_id"])
            for symbol in sorted(Results(folder).symbols()):
                _mirror_again(pipeline, symbol)
    return True


def _tracked(folder: DataFolder) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each intact result that names an MLflow run. A superseded one may come back, so it counts too."""
    for path in (*folder.results.glob("*/*/*/*/*/"), *folder.superseded.glob("*/*/")):
        fields = read_manifest(str(path))
        if fields and "mlflow" in fields["info"] and not Manifest(**fields).damage_in(str(path)):
            yield path, fields["info"]["mlflow"]


def _mirror_again(pipeline: Pipeline, symbol: str) -> None:
    """Oldest first, so that a registered model's versions are in the order of their folds."""
    pipeline.settle([symbol])
    plan = pipeline.plan(symbol)
    for stage in STAGES.values():
        for result in reversed([*plan.results.of_symbol(symbol, stage.name)] if stage.mirror else []):
            task = replanned(plan, result.slot, result.arguments)
            if stage.mirror and task and not result.skipped and not plan.results.damage(result.slot):
                work = pipeline.engine.work(task, {})
                work.out = result.path
                stage.mirror(work, result.info)
