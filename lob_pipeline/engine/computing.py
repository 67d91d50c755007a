"""Turns one piece of work into a published result. This is what a worker runs."""

import itertools
import time

from lob_pipeline.engine.tasks import Info, Work
from lob_pipeline.errors import LobError, NotEnoughData, note_origin
from lob_pipeline.store.failures import Failure, Failures
from lob_pipeline.store.manifest import Manifest
from lob_pipeline.store.results import Result, Results
from lob_pipeline.store.variants import note_variant


def run_work(work: Work) -> Result:
    """Compute and publish, unless another process has done so or a result with this key lies elsewhere."""
    results = Results(work.folder)
    failures = Failures(work.folder)
    with work.folder.scratch(work.key) as work.out:
        if finished := results.intact(work.slot, work.key):
            return finished
        failures.clear(work.slot)
        manifest = results.copy_twin(work.slot, work.key, work.out) or _compute(work)
        note_variant(work.folder, work.slot.settings_id, work.variant)
        if work.set_aside and not work.stage.reports_faults:
            failures.record(Failure(work.slot, work.key, work.arguments, work.set_aside, set_aside=True))
        if work.stage.mirror and work.is_tracked and not manifest.skipped:
            work.stage.mirror(work, manifest.info)
        result = results.publish(work.slot, work.out, manifest, work.basis)
        work.progress.discard()
        return result


def _why_skipped(work: Work) -> str | None:
    if work.set_aside and not work.stage.reports_faults:
        return work.set_aside
    needed = (result for name, group in work.inputs.items() if name != work.stage.optional for result in group)
    return next((result.skipped for result in needed if result.skipped), None)


def _compute(work: Work) -> Manifest:
    inputs = list(itertools.chain(*work.inputs.values()))

    def inputs_are_current() -> bool:
        return all(Results(work.folder).current(result.slot, result.key) for result in inputs)

    started = time.perf_counter()
    skipped = _why_skipped(work)
    info: Info = {}
    try:
        if not skipped:
            info = work.stage.compute(work)
    except NotEnoughData as reason:
        skipped = str(reason)
    except StopIteration as error:  # asyncio cannot pass it on, and would wait for ever
        raise RuntimeError("an iterator ran out") from error
    except FileNotFoundError:
        if inputs_are_current():
            raise
    except Exception as error:
        note_origin(error)
        raise
    if not inputs_are_current():
        raise LobError("Another command replaced its inputs while it ran. Run it again.")
    set_aside = bool(work.set_aside) or any(result.set_aside for result in inputs)
    return Manifest(work.key, work.arguments, info, skipped, set_aside, work.seconds_since(started))
