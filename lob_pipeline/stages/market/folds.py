"""Which days each branch can use, the folds over them, and which fold is in force on a date."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from lob_pipeline.engine.plan import Plan, once_per_plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.market.folds import MIN_DAYS, Day, Fold, Span, histories, make_fold, scheduled_folds
from lob_pipeline.market.snapshots import LEVELS
from lob_pipeline.stages.market.days import SNAPSHOTS, TICKS, cleaned_days, units_of

BRANCHES = ("recreation", "trading")
_FEWEST_ROWS = 100
PARTIAL_BOOK = "the book is partial: with no opening snapshot, earlier orders are missing, so nothing trains on it"


def day_for_folds(date: dt.date, rows: int, day: Info) -> Day:
    return Day(date, rows, day["tick_size"], day["first_mid"], day["last_mid"], units_of(day), day["source"]["venue"])


class Timeline:
    """One symbol's usable days for one branch."""

    def __init__(self, plan: Plan, branch: str) -> None:
        self._plan = plan
        self._branch = branch
        self._folds: dict[dt.date, Fold] = {}
        days = cleaned_days(plan)
        if branch == "recreation":
            self._sizes = plan.settings.recreation.train_days, 1, 1
            cadence = plan.settings.recreation.retrain
        else:
            trading = plan.settings.trading
            self._sizes = trading.train_days, trading.validation_days, trading.test_days
            cadence = trading.retrain
        self.unusable = {date: why for date, day in days.items() if (why := self._why_unusable(day))}
        self.days = {
            date: day_for_folds(date, self._rows(day), day) for date, day in days.items() if date not in self.unusable
        }
        stretches = histories(list(self.days.values()))
        self._place = {day.date: (history, index) for history in stretches for index, day in enumerate(history)}
        self.scheduled = {k: v for history in stretches for k, v in scheduled_folds(history, cadence).items()}

    def _rows(self, day: Info) -> int:
        if self._branch == "recreation":
            return day["snapshots"]
        return day["ticks"] - 2 * self._plan.settings.trading.edge_ticks

    def _why_unusable(self, day: Info) -> str | None:
        window = self._plan.settings.recreation.samples.window
        if day["status"] != "ok":
            return day["reason"]
        if day["source"]["is_partial_book"]:
            return PARTIAL_BOOK
        if day["levels"] < LEVELS:
            return f"the file has {day['levels']} of the {LEVELS} levels that {self._branch} needs"
        if self._branch == "recreation" and day["longest_run"] < window:
            return f"{day['longest_run']} snapshots in a row are too few for one window of {window}"
        if self._branch == "trading" and self._rows(day) < _FEWEST_ROWS:
            return f"{max(self._rows(day), 0)} book rows are too few to trade on"
        return None

    def day(self, date: dt.date) -> Day:
        if date not in self.days:
            raise NotEnoughData(self.unusable.get(date, "no file for this day"))
        return self.days[date]

    def before(self, date: dt.date, count: int) -> list[Day]:
        """Up to `count` usable days before `date`, since the last restart. That day itself need not be usable."""
        if date in self._place:
            history, index = self._place[date]
        elif last := max((day for day in self._place if day < date), default=None):
            history, index = self._place[last]
            index += 1
        else:
            return []
        return history[max(index - count, 0) : index]

    def _check_ends_a_fold(self, date: dt.date) -> None:
        self.day(date)
        history, index = self._place[date]
        if index < min(MIN_DAYS, len(history)) - 1:
            raise NotEnoughData(
                f"this day is only used for training: the first fold ends on {history[:MIN_DAYS][-1].date}"
            )

    def fold(self, date: dt.date) -> Fold:
        if date not in self._folds:
            self._check_ends_a_fold(date)
            history, index = self._place[date]
            self._folds[date] = make_fold(history[: index + 1], self._sizes)
        return self._folds[date]

    def long_training(self, fold: Fold, days: int) -> tuple[Span, ...]:
        """The fold's training part, with earlier days before it up to this many in all."""
        earlier = self.before(fold.train[0].date, max(days - len(fold.train), 0))
        return *(Span(day.date, 0, day.rows) for day in earlier), *fold.train

    def in_force(self, date: dt.date) -> dt.date:
        """The date of the fold whose models score or trade `date` in the walk-forward chain."""
        self._check_ends_a_fold(date)
        return self.scheduled[date]

    def scored_parts(self, date: dt.date, fold_date: dt.date) -> dict[str, tuple[Span, ...]]:
        """On the fold's own date, its validation and test parts; on a later one, that day whole."""
        if date == fold_date:
            fold = self.fold(date)
            return {"validation": fold.validation, "test": fold.test}
        if self.in_force(date) != fold_date:
            raise NotEnoughData(f"the fold of {fold_date} is not in force")
        return {"forward": (Span(date, 0, self.days[date].rows),)}


@once_per_plan
def timeline(plan: Plan, branch: str) -> Timeline:
    return Timeline(plan, branch)


def day_tasks(plan: Plan, *parts: Sequence[Span]) -> dict[str, list[Task]]:
    dates = sorted({span.date for part in parts for span in part})
    return {stage.name: [plan.task(stage, date) for date in dates] for stage in (TICKS, SNAPSHOTS)}


def fold_facts(fold: Fold, parts: dict[str, tuple[Span, ...]]) -> dict[str, Any]:
    return {"fold_date": fold.date, "split_kind": fold.kind, "parts": parts}


def _plan_fold(plan: Plan, date: dt.date, branch: str) -> Recipe:
    fold = timeline(plan, branch).fold(date)
    return Recipe(branch, facts=fold_facts(fold, fold.parts()))


def _write_fold(work: Work) -> Info:
    parts = work.facts["parts"]
    work.write(
        "folds",
        (
            {**work.facts, **work.arguments, **asdict(span), "split": part, "day": span.date}
            for part, spans in parts.items()
            for span in spans
        ),
    )
    dates = {part: [str(span.date) for span in spans] for part, spans in parts.items()}
    return {"split_kind": work.facts["split_kind"], **dates}


FOLDS = Stage("folds", _plan_fold, _write_fold, reads=[SNAPSHOTS], light=True)
