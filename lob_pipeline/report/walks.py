"""Each symbol's walk-forward results, under the one set of settings that the report shows for it."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from lob_pipeline.intervals import FEWEST_BLOCKS
from lob_pipeline.recreation.models import FLOORS, LADDER, MAIN_MODEL
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Slot
from lob_pipeline.store.views.comparing import Difference, differences, paired
from lob_pipeline.store.views.querying import query_frame
from lob_pipeline.trading.summary import summarize
from lob_pipeline.user_code import is_user_name

_VIEWS = {"recreation": "walk_forward_scores", "trading": "walk_forward_pnl"}
_ERRORS = """SELECT symbol, settings_id, model, date, avg(l1_z) AS l1_z, avg(mae_shares) AS mae_shares,
    max(fold_date) AS fold_date, max(split_kind) AS split_kind FROM walk_forward_scores GROUP BY ALL ORDER BY ALL"""
_NAMED = "SELECT * REPLACE (concat_ws(' ', strategy, state) AS strategy) FROM {} WHERE fill_model = 'realistic'"
_PROFITS = _NAMED.format("walk_forward_pnl")
# With enough days, an interval needs no minutes.
_MINUTES = f"""
WITH few AS (
    FROM ({_PROFITS}) WHERE symbol = $symbol AND settings_id = $settings_id
    QUALIFY count(DISTINCT date) OVER (PARTITION BY strategy) < {FEWEST_BLOCKS})
FROM ({_NAMED.format("intraday_pnl")} AND symbol = $symbol)
SEMI JOIN few USING (settings_id, strategy, seed, fold_date, date)
"""
_DEPTH = """
SELECT time_ns, sum(actual_2 + actual_3 + actual_4 + actual_5) / count(DISTINCT seed) AS actual,
    sum(predicted_2 + predicted_3 + predicted_4 + predicted_5) / count(DISTINCT seed) AS recreated
FROM predictions WHERE symbol = $symbol AND settings_id = $settings_id AND model = $model AND side = 'ask'
    AND date = $date AND fold_date = $fold_date AND split <> 'validation' GROUP BY time_ns ORDER BY time_ns
"""
_DATA = """SELECT symbol, count(*) FILTER (status = 'ok') AS usable, count(*) FILTER (status = 'error') AS broken,
    min(date) AS first, max(date) AS last, sum(ticks) AS rows, avg(one_tick_spread) AS one_tick_spread
FROM days GROUP BY symbol, settings_id
QUALIFY settings_id = min(settings_id) OVER (PARTITION BY symbol) ORDER BY symbol"""


@dataclass(frozen=True)
class Branch:
    settings_id: str
    rows: pd.DataFrame  # under those settings
    is_stale: bool
    variants: dict[str, list[Difference]]  # by `settings_id`


@dataclass(frozen=True)
class Walk:
    folder: DataFolder
    symbol: str
    data: dict  # a row of `_DATA`
    recreation: Branch | None  # a row for each model and day
    trading: Branch | None  # a row for each strategy, seed and day, under realistic fills

    @functools.cached_property
    def errors(self) -> pd.DataFrame:
        """A row for each model, best first, on the days that all of them have."""
        assert self.recreation
        rows = self.recreation.rows
        shared = rows[rows.groupby("date").model.transform("size") == rows.model.nunique()]
        means = (shared if len(shared) else rows).groupby("model")
        table = means.agg(days=("date", "size"), l1_z=("l1_z", "mean"), mae_shares=("mae_shares", "mean"))
        return table.sort_values("mae_shares").reset_index()

    @property
    def leading_model(self) -> str:
        """Chosen by its name alone. The best of several on the test days would seem better than it is."""
        return min(
            self.errors.model,
            key=lambda name: (name != LADDER, not is_user_name(name), name != MAIN_MODEL, name in FLOORS, name),
        )

    @property
    def best_floor(self) -> str | None:
        return next((model for model in self.errors.model if model in FLOORS and model != self.leading_model), None)

    @functools.cached_property
    def against_floor(self) -> Difference | None:
        assert self.recreation
        if not self.best_floor:
            return None
        by_day = self.recreation.rows.pivot(index="date", columns="model", values="mae_shares")
        both = by_day[[self.best_floor, self.leading_model]].dropna()
        return paired(self.leading_model, both.iloc[:, 0], both.iloc[:, 1], is_error=True) if len(both) else None

    @functools.cached_property
    def minutes(self) -> dict[str, pd.DataFrame]:
        """The rows of `intraday_pnl` of each strategy that has too few days for an interval."""
        assert self.trading
        if self.trading.rows.groupby("strategy").date.nunique().min() >= FEWEST_BLOCKS:
            return {}
        rows = query_frame(self.folder, _MINUTES, {"symbol": self.symbol, "settings_id": self.trading.settings_id})
        return dict(iter(rows.groupby("strategy")))

    @functools.cached_property
    def strategies(self) -> pd.DataFrame:
        """A `Summary` of each."""
        assert self.trading
        return pd.DataFrame(
            {"strategy": name, "currency": own.currency.iloc[0], "trades": own.trades.sum()}
            | summarize(own, self.minutes.get(name)).as_row()
            for name, own in self.trading.rows.groupby("strategy")
        )

    def last_depth(self) -> tuple[object, pd.DataFrame]:
        """The leading model's last day, and the true and recreated size at the ask's levels 2 to 5 then."""
        assert self.recreation
        last = self.recreation.rows.query("model == @self.leading_model").iloc[-1]
        dates = {"date": last.date.date(), "fold_date": last.fold_date.date()}
        labels = {"symbol": self.symbol, "settings_id": last.settings_id, "model": last.model}
        return dates["date"], query_frame(self.folder, _DEPTH, labels | dates)


def walks(folder: DataFolder, symbols: Sequence[str], preferred: Sequence[str], stale: Collection[Slot]) -> list[Walk]:
    """Of these symbols, or of all. Each branch shows the first `settings_id` of `preferred` that it has."""
    rows = {"recreation": query_frame(folder, _ERRORS), "trading": query_frame(folder, _PROFITS)}
    by_symbol = {name: dict(iter(table.groupby("symbol"))) for name, table in rows.items()}
    outdated = {(slot.stage, slot.symbol, slot.settings_id) for slot in stale}

    def branch(name: str, symbol: str) -> Branch | None:
        if (own := by_symbol[name].get(symbol)) is None:
            return None
        presets_first = sorted(own.settings_id.unique(), key=lambda each: ("-" in each, each))
        shown = next((each for each in preferred if each in presets_first), presets_first[0])
        variants = {each: differences(folder, symbol, name, shown, each) for each in presets_first if each != shown}
        return Branch(shown, own[own.settings_id == shown], (_VIEWS[name], symbol, shown) in outdated, variants)

    return [
        Walk(folder, data["symbol"], data, branch("recreation", data["symbol"]), branch("trading", data["symbol"]))
        for data in query_frame(folder, _DATA).to_dict("records")
        if not symbols or data["symbol"] in symbols
    ]
