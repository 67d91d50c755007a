"""What every study has in common."""

import datetime as dt
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lob_pipeline.errors import NotEnoughData
from lob_pipeline.stages.folds import fold_facts, timeline
from lob_pipeline.stages.plan import Plan
from lob_pipeline.stages.segments import trading_facts
from lob_pipeline.stages.steps import Info, Job, Recipe, Stage, Step, read_table
from lob_pipeline.store.results import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Needs = dict[str, list[Step]]


@dataclass(frozen=True)
class Study:
    name: str
    branch: str
    needs: Callable[[Plan, dt.date], Needs]
    rows: Callable[[Job], Iterable[Mapping[str, Any]]]
    draw: Callable[[Job, "pd.DataFrame"], Mapping[str, "Figure"]] = lambda _, __: {}
    settings: Sequence[str] = ()
    version: int = 1

    @property
    def table(self) -> str:
        return f"study_{self.name}"

    @functools.cached_property
    def stage(self) -> Stage:
        return Stage(self.table, self._plan, self._conclude, self.version, tracked=True)

    def _plan(self, plan: Plan, date: dt.date) -> Recipe:
        """A study that the data cannot support still has a result, which says what it needs."""
        fold = timeline(plan, self.branch).fold(date)
        parts = {"test": fold.test}
        facts = trading_facts(plan, fold, parts) if self.branch == "trading" else fold_facts(fold, parts)
        try:
            needs = self.needs(plan, date)
        except NotEnoughData as reason:
            return Recipe("study", facts=facts | {"lacking": str(reason)})
        return Recipe("study", needs, self.settings, facts)

    def _conclude(self, job: Job) -> Info:
        import pandas as pd

        from lob_pipeline.report.figures import save_png

        if "lacking" in job.facts:
            raise NotEnoughData(job.facts["lacking"])
        started = time.perf_counter()
        job.write(self.table, ({**job.facts, **row} for row in self.rows(job)))
        table, shown = pd.read_parquet(job.out / f"{self.table}.parquet"), job.out / "shown"
        shown.mkdir()
        table.to_csv(shown / f"{self.name}.csv", index=False)
        for name, figure in self.draw(job, table.assign(symbol=job.slot.symbol)).items():
            save_png(figure, shown / f"{name}.png")
        return {"rows": len(table), "mlflow": job.track(self.table, time.perf_counter() - started, artifacts=shown)}


def frame(results: Iterable[Result], table: str) -> "pd.DataFrame":
    import pyarrow as pa

    return pa.concat_tables(read_table(result, table) for result in results).to_pandas()
