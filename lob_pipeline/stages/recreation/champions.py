"""Finds packaged models in the store, which owns them. MLflow's registry only mirrors this."""

import itertools
from collections.abc import Iterable, Iterator

from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.schema import SIDES
from lob_pipeline.settings import PRESETS
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.results import Result, Results
from lob_pipeline.tracking.tracker import Tracker


def best_by_side(packages: Iterable[Result]) -> dict[str, Result]:
    """For each side, the best on validation in the latest fold, of those that could be trained."""
    packages = list(packages)
    trained = (result for result in packages if not result.skipped)
    ranked = sorted(trained, key=lambda result: (result.slot.date, -result.info["validation_mae_shares"]))
    best = {result.arguments["side"]: result for result in ranked}
    if len(best) < len(SIDES):
        raise NotEnoughData(next((result.skipped for result in packages if result.skipped), "a side has no model"))
    return dict(sorted(best.items()))


def _latest_first(results: Results, symbol: str, stage: str) -> Iterator[list[Result]]:
    """Fold by fold. Variants never count."""
    usual = (each for each in results.of_symbol(symbol, stage) if each.slot.settings_id in PRESETS and not each.skipped)
    return (list(fold) for _, fold in itertools.groupby(usual, lambda result: result.slot.date))


def champions(folder: DataFolder, symbol: str, contenders: Iterable[Result] = ()) -> dict[str, Result]:
    """Empty if there are none. Only a fold's winners count, not a model that a study or a killed run left alone."""
    results, winners = Results(folder), list(contenders)
    for contest in next(_latest_first(results, symbol, "champions"), []):
        slots = (contest.slot._replace(stage="packages", name=contest.info[f"{side}_package"]) for side in SIDES)
        winners += filter(None, map(results.read, slots))
    return best_by_side(winners) if winners else {}


def registered_name(symbol: str, side: str) -> str:
    return f"{symbol.lstrip('_')}-{side}"


def mirror_champions(folder: DataFolder, tracker: Tracker, symbol: str, contenders: Iterable[Result] = ()) -> None:
    """Put MLflow's aliases on the champions, or take them off if there are none. Hold `folder.mirror_lock`.

    MLflow takes seconds to load, so a note of where the aliases lie saves asking it.
    """
    versions = {side: result.info["version"] for side, result in champions(folder, symbol, contenders).items()}
    note = folder.work / "aliases" / symbol
    if str(versions) != (note.read_text() if note.exists() else "{}"):
        write_atomically(note, "moving")
        for side in SIDES:
            tracker.name_champion(registered_name(symbol, side), versions.get(side))
        write_atomically(note, str(versions))


def models_named(folder: DataFolder, symbol: str, name: str) -> dict[str, Result]:
    known: set[str] = set()
    for fold in _latest_first(Results(folder), symbol, "packages"):
        named = [result for result in fold if result.arguments["model"] == name]
        if {result.arguments["side"] for result in named} == set(SIDES):
            return best_by_side(named)
        known.update(result.arguments["model"] for result in fold)
    raise LobError(
        f"{symbol} has no trained model {name!r}. {suggestion(name, known - {name})} "
        f"`lob run --set recreation.models={name}` trains a known one."
    )
