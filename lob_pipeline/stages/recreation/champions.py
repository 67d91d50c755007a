"""Each fold's contest among its models, and which of the stored winners are a symbol's champions."""

import datetime as dt
import itertools
from collections.abc import Iterable, Iterator, Sequence

from lob_pipeline.engine.plan import Plan, slot_name
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.errors import LobError, NotEnoughData, suggestion
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation.models import FLOORS, LADDER
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.packages import PACKAGES
from lob_pipeline.stages.recreation.training import model_arguments
from lob_pipeline.store.results import Result

BySide = dict[str, Result]


def _place(package: Result) -> tuple[dt.date, str]:
    return package.slot.date, package.arguments["side"]


def _gives_every_row(package: Result) -> bool:
    return package.info.get("any_row", package.arguments["model"] in (LADDER, *FLOORS))  # format 1 did not store it


def _ranked(trained: Sequence[Result]) -> list[Result]:
    """The best comes last. A model of trade times would cost the book most of its rows, so it is ranked only where
    no other model but a floor gives a row for every quote change."""
    served = {_place(each) for each in trained if _gives_every_row(each) and each.arguments["model"] not in FLOORS}
    entrants = [each for each in trained if _gives_every_row(each) or _place(each) not in served]
    return sorted(entrants, key=lambda result: (result.slot.date, -result.info["validation_mae_shares"]))


def best_by_side(packages: Iterable[Result]) -> BySide:
    """For each side, the best on validation in the latest fold, of those that could be trained."""
    packages = list(packages)
    ranked = _ranked([result for result in packages if not result.skipped])
    best = {result.arguments["side"]: result for result in ranked}
    if len(best) < len(SIDES):
        raise NotEnoughData(next((result.skipped for result in packages if result.skipped), "a side has no model"))
    return dict(sorted(best.items()))


def _plan_contest(plan: Plan, date: dt.date, models: str, seeds: str) -> Recipe:
    arguments = model_arguments(models.split("+"), [int(seed) for seed in seeds.split("+")])
    return Recipe("recreation", {"packages": [plan.task(PACKAGES, date, **each) for each in arguments]})


def _hold_contest(work: Work) -> Info:
    best = best_by_side(work.inputs["packages"]).items()
    models = {side: result.arguments["model"] for side, result in best}
    return models | {f"{side}_package": result.slot.name for side, result in best}


CHAMPIONS = Stage("champions", _plan_contest, _hold_contest, [PACKAGES], light=True, optional="packages")


def _entrants(plan: Plan) -> dict[str, str]:
    settings = plan.settings.recreation
    return {"models": "+".join(settings.models), "seeds": "+".join(map(str, settings.seeds))}


def champions_task(plan: Plan, date: dt.date) -> Task:
    return plan.task(CHAMPIONS, date, **_entrants(plan))


def _latest_first(plan: Plan, stage: Stage) -> Iterator[Result]:
    """Variants never count."""
    stored = plan.results.of_symbol(plan.symbol, stage.name)
    return (result for result in stored if result.slot.settings_id in PRESETS and not result.skipped)


def _winners(plan: Plan, contest: Result) -> list[Result]:
    """Both sides', or none if one is lost."""
    slots = [contest.slot._replace(stage=PACKAGES.name, name=contest.info[f"{side}_package"]) for side in SIDES]
    winners = [result for result in map(plan.results.read, slots) if result and not plan.results.damage(result.slot)]
    return winners if len(winners) == len(SIDES) else []


def champions(plan: Plan) -> BySide:
    """The winners among lob.toml's models in the latest scheduled fold, whatever else was run. Empty if none."""
    own = plan.own
    scheduled = set(timeline(own, "recreation").scheduled.values())
    place = own.settings_id("recreation"), slot_name(_entrants(own))
    others = []
    for contest in _latest_first(plan, CHAMPIONS):
        is_own = contest.slot.date in scheduled and (contest.slot.settings_id, contest.slot.name) == place
        if is_own and (winners := _winners(plan, contest)):
            return best_by_side(winners)
        others.append(contest)
    return _best_of_guest_runs(plan, reversed(others))


def _best_of_guest_runs(plan: Plan, oldest_first: Iterable[Result]) -> BySide:
    """Errors of different folds cannot be compared, so a later contest counts only if the holder was in it."""
    holders: BySide = {}
    for contest in oldest_first:
        for winner in _winners(plan, contest):
            side = winner.arguments["side"]
            holder = holders.setdefault(side, winner)
            if holder.slot.date == winner.slot.date:
                holders[side] = _ranked([winner, holder])[-1]
            elif holder.arguments["model"] in contest.arguments["models"].split("+"):
                holders[side] = winner
    return holders


def models_named(plan: Plan, name: str) -> BySide:
    """Of the latest fold that has both sides."""
    known: set[str] = set()
    for _, packages in itertools.groupby(_latest_first(plan, PACKAGES), lambda result: result.slot.date):
        fold = [result for result in packages if not plan.results.damage(result.slot)]
        named = [result for result in fold if result.arguments["model"] == name]
        if {result.arguments["side"] for result in named} == set(SIDES):
            return best_by_side(named)
        known.update(result.arguments["model"] for result in fold)
    raise LobError(
        f"{plan.symbol} has no trained model {name!r}. {suggestion(name, known - {name})} "
        f"`lob run --set recreation.models={name}` trains a known one."
    )
