"""Python's garbage collector, set for processes that load large libraries."""

import gc

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_less_often() -> None:
    """At Python's default of 2,000, collections take up to a tenth of the time of importing MLflow or PyTorch."""
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
