"""Finds packaged models in the store, which owns them. MLflow's registry only mirrors this."""

import itertools
from collections.abc import Iterable

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.lobster import SIDES
from lob_pipeline.settings import PRESETS
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result, Results


def best_by_side(packages: Iterable[Result]) -> dict[str, Result]:
    """For each side, the best on validation in the latest fold."""
    ranked = sorted(packages, key=lambda result: (result.slot.date, -result.info["validation_mae_shares"]))
    return {result.arguments["side"]: result for result in ranked}


def stored_models(folder: DataFolder, symbol: str, name: str | None = None) -> dict[str, Result]:
    """The symbol's champions, or its best of that name; empty if it has no models. Variants never count."""
    packages: list[Result] = []
    chosen: dict[str, Result] = {}
    for _, fold in itertools.groupby(Results(folder).of_symbol(symbol, "packages"), lambda result: result.slot.date):
        packages += [result for result in fold if result.slot.settings_id in PRESETS and not result.skipped]
        chosen = best_by_side(result for result in packages if name in (None, result.arguments["model"]))
        if len(chosen) == len(SIDES):
            return chosen
    if name:
        known = {result.arguments["model"] for result in packages}
        raise LobError(
            f"{symbol} has no trained model {name!r}. {suggestion(name, known)} "
            f"`lob run --set recreation.models={name}` trains a known one."
        )
    return {}
