import datetime as dt

import pytest

from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.pipeline.checks import CHECKS
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Results, Slot

DATES = [dt.date(2024, 3, day) for day in range(4, 9)]


@pytest.mark.parametrize(
    ("earlier", "ridge", "median", "failing"),
    [
        ([0.4, 0.5, 9.0, 0.5], 0.74, 0.8, set()),
        ([0.4, 0.5, 9.0, 0.5], 0.76, 0.8, {"accuracy_has_not_drifted"}),
        ([0.4, 0.5], 0.8, 0.8, {"a_model_beats_the_floors"}),
    ],
)
def test_checks_of_scores(earlier, ridge, median, failing, tmp_path):
    folder = DataFolder.open(tmp_path)

    def scored(date, model, error):
        with folder.scratch("draft") as draft:
            manifest = {"key": "", "arguments": {"model": model}, "skipped": None, "set_aside": False}
            manifest["info"] = {"forward_l1_z": error}
            return Results(folder).publish(Slot("evaluations", "X", date, "standard", model), draft, manifest, None)

    for date, error in zip(DATES, earlier, strict=False):
        scored(date, "ridge", error)
    today = [scored(DATES[-1], "ridge", ridge), scored(DATES[-1], "median", median)]
    plan = Plans(folder).of("X", Configuration())
    assert {check.name for check in CHECKS["recreation_scores"] if check.fault(plan, today)} == failing
