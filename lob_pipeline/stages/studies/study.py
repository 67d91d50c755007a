"""What every study has in common."""

import datetime as dt
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Recipe, Stage, Task, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.stages.market.folds import fold_facts, timeline
from lob_pipeline.stages.trading.days import event_files, trading_facts
from lob_pipeline.store.results import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Needs = dict[str, list[Task]]


@dataclass(frozen=True)
class Study:
    name: str
    branch: str
    reads: Sequence[Stage]
    needs: Callable[[Plan, dt.date], Needs]
    rows: Callable[[Work], Iterable[Mapping[str, Any]]]
    draw: Callable[[Work, pd.DataFrame], Mapping[str, Figure]] = lambda _, __: {}
    settings: Sequence[str] = ()
    version: int = 1
    newer: Sequence[str] = ()  # needs that data format 1 lacks; a result stored without them stays current

    @property
    def table(self) -> str:
        return f"study_{self.name}"

    @functools.cached_property
    def stage(self) -> Stage:
        return Stage(self.table, self._plan, self._conclude, self.reads, self.version, tracked=True)

    def _plan(self, plan: Plan, date: dt.date) -> Recipe:
        """A study that the data cannot support still has a result, which says what it needs."""
        fold = timeline(plan, self.branch).fold(date)
        parts = {"test": fold.test}
        facts = trading_facts(plan, fold, parts) if self.branch == "trading" else fold_facts(fold, parts)
        try:
            needs = self.needs(plan, date)
        except NotEnoughData as reason:
            return Recipe("study", facts=facts | {"lacking": str(reason)})
        # The keys of its inputs already cover the instrument's units and the days' files.
        hints = {"units": timeline(plan, self.branch).day(date).units, **event_files(plan, fold.test)}
        recipe = Recipe("study", needs, self.settings, facts, hints=hints)
        earlier = replace(recipe, needs={name: tasks for name, tasks in needs.items() if name not in self.newer})
        return earlier if self.newer and plan.has_result(self.stage, date, {}, earlier) else recipe

    def _conclude(self, work: Work) -> Info:
        import pandas as pd

        from lob_pipeline.report.drawing import save_png

        if "lacking" in work.facts:
            raise NotEnoughData(work.facts["lacking"])
        started = time.perf_counter()
        work.write(self.table, ({**work.facts, **row} for row in self.rows(work)))
        table = pd.read_parquet(work.out / f"{self.table}.parquet")
        shown = work.out / "shown"
        shown.mkdir()
        table.to_csv(shown / f"{self.name}.csv", index=False)
        for name, figure in self.draw(work, table.assign(symbol=work.slot.symbol)).items():
            save_png(figure, shown / f"{name}.png")
        return {"rows": len(table), "mlflow": work.track(self.table, time.perf_counter() - started, artifacts=shown)}


def frame(results: Iterable[Result], table: str) -> pd.DataFrame:
    import pyarrow as pa

    return pa.concat_tables([read_table(result, table) for result in results], promote_options="permissive").to_pandas()
