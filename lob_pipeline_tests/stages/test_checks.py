import datetime as dt

import pytest

from lob_pipeline.pipeline.checks import CHECKS, drift
from lob_pipeline.pipeline.partitions import State, Status
from lob_pipeline.store.results import Result, Slot


@pytest.mark.parametrize(
    ("earlier", "today", "passed"),
    [([0.4, 0.5, 9.0, 0.5], 0.74, True), ([0.4, 0.5, 9.0, 0.5], 0.76, False), ([0.4, 0.5], 9.0, None)],
)
def test_drift_is_against_the_median_of_three_days_or_more(earlier, today, passed):
    verdict = drift({"ridge": today, "median": 9.0}, [{"ridge": error, "median": 0.1} for error in earlier])
    assert (verdict and verdict.passed) == passed


@pytest.mark.parametrize(("ridge", "passed"), [(0.79, True), (0.8, False)])
def test_a_model_must_beat_the_better_floor(ridge, passed):
    slot = Slot("walk_forward_scores", "X", dt.date(2024, 3, 4), "standard", "")
    errors = {"ridge": ridge, "median": 0.8, "last_seen": 0.9}
    results = [Result("", {"model": name}, {"l1_z": error}, folder=None, slot=slot) for name, error in errors.items()]
    (check,) = (check for check in CHECKS["recreation_scores"] if check.name == "a_model_beats_the_floors")
    assert check.judge(None, slot.date, State(Status.CURRENT, results=results)).passed == passed
