"""The report: one HTML page that needs nothing else."""

import base64
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from lob_pipeline.errors import LobError, suggestion
from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.report import figures, strategies, tables
from lob_pipeline.report.collecting import Gathered, gather
from lob_pipeline.report.findings import findings
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query_rows


class Section(NamedTuple):
    title: str
    arrange: Callable[[str, pd.DataFrame], tables.Shown]
    text: str


SECTIONS = {
    "volume_statistics": Section("Volumes (Table 1)", tables.volumes, "From the training part, after winsorizing."),
    "model_comparison": Section(
        "Models (Table 2, Fig. 2)",
        tables.errors,
        "Errors are l1_z, and R² is the squared correlation.",
    ),
    "hourly_loss": Section("Error by hour (Fig. 3)", tables.hours, "The paper, on other data, finds ρ = 0.48."),
    "ablation": Section(
        "Ablation (Table 3)",
        tables.errors,
        "The event simulator (ES), the history compiler (HC), their mean, and the full model with its weighting (WS).",
    ),
    "encoding": Section("Encoding (Table 4)", tables.errors, "ES alone, on the sparse encoding and on plain numbers."),
    "price_trend": Section("Price trend (Table 5)", tables.trends, "Down, same or up over the next five snapshots."),
    "training_size": Section(
        "Training days (Table 6)",
        tables.errors,
        "Each size has its own standardization, so compare the error in size, not in deviations.",
    ),
    "transfer": Section(
        "Transfer", tables.errors, "A model of another stock, trained before this one's test part, with and without WS."
    ),
    "look_ahead": Section(
        "The cost of look-ahead",
        tables.errors,
        "The shuffled split is leaky: each test window's neighbours are in its training set. Its score is no "
        "measure of real use, and its model is not kept.",
    ),
    "pooling": Section(
        "The ladder model",
        tables.errors,
        "It remembers what every quote change showed at each price. Trained on other stocks only, it may use their "
        "later days.",
    ),
    "recreated_depth": Section(
        "True and recreated depth", tables.coverage, "The ladder model, from trades and quotes alone. White is the mid."
    ),
    "depth_uses": Section(
        "What depth is used for",
        tables.depth_uses,
        "Mean absolute errors on test data. Between trades, a model of trade times keeps its last sizes.",
    ),
    "trading_states": Section(
        "PPO by state, and yardsticks",
        tables.profits,
        "Each test day is played whole and on its own. Hindsight is the most that these rules allow. The paper, on 20 "
        "days of INTC in 2019 and without fees or latency, finds all states profitable, 202 better than 201, and no "
        "gain from 203.",
    ),
    "tuning": Section(
        "Tuning", tables.trials, "Gaussian-process optimization of validation profit. The best of many flatters itself."
    ),
    "segment_selection": Section(
        "Selected against random segments",
        tables.profits,
        "The paper trains on the stretches where the price moved most, because they offer more to trade on.",
    ),
    "costs": Section("Latency and fees", tables.costs, "The same strategies, replayed under other fills."),
    "price_features": Section(
        "Prices in the state",
        tables.profits,
        "State 202, plus the mid's change over 100, 1,000 and 10,000 ticks and its distance from recent opens.",
    ),
    "action_imbalance": Section(
        "Idle actions", tables.profits, "Most actions change nothing. Masking them and deciding less often are tried."
    ),
    "strategies": Section(
        "Resting orders",
        strategies.compared,
        "The quoting agent and the other strategies, beside a tuned rule that joins the best price.",
    ),
    "cheap_data": Section(
        "What cheap data costs a backtest",
        strategies.cheap_data,
        "The same orders are played on exact queues and on less data. Profit values each fill at the mid a minute "
        "later, after fees, in the instrument's currency.",
    ),
}

_DAYS = 'min(date) AS "from", max(date) AS "to", count(DISTINCT date) AS days'
_OVERVIEW = {
    "Data": """SELECT symbol, count(*) FILTER (status = 'ok') AS "usable days", min(date) AS "from", max(date) AS "to",
        format('{:,}', sum(ticks)::BIGINT) AS ticks, format('{:,}', sum(snapshots)::BIGINT) AS snapshots,
        format('{:.0f}%', 100 * avg(one_tick_spread)) AS "one-tick spread" FROM days
        GROUP BY symbol, settings_id ORDER BY symbol""",
    "Recreation error, walking forward": f"""SELECT symbol, settings_id, model, {_DAYS},
        format('{{:.3f}}', avg(l1_z)) AS l1_z,
        if(avg(mae_shares) < 100, format('{{:.3g}}', avg(mae_shares)), format('{{:,}}', avg(mae_shares)::BIGINT))
        AS "error (size)"
        FROM walk_forward_scores GROUP BY ALL ORDER BY symbol, settings_id, l1_z""",
    "Profit, walking forward, as means over seeds; PPO trades a size of 1": f"""SELECT symbol, settings_id,
        concat_ws(' ', strategy, state) AS strategy, fill_model AS fills, {_DAYS},
        sum(trades) // count(DISTINCT seed) AS trades,
        format('{{:+.3f}}', sum(net_cash) / count(DISTINCT seed)) AS net, currency
        FROM walk_forward_pnl GROUP BY ALL ORDER BY ALL""",
}


def _embedded(pictures: list[bytes]) -> list[str]:
    return [base64.b64encode(picture).decode() for picture in pictures]


def _section(name: str, gathered: Gathered) -> dict[str, Any]:
    section, pictures = SECTIONS[name], gathered.pictures
    if name == "hourly_loss" and len(gathered.table):  # as in the paper, all symbols in one figure
        figures.save_png(figures.hourly_loss(gathered.table), pooled := io.BytesIO())
        pictures = [pooled.getvalue()]
    return {
        **section._asdict(),
        **vars(gathered),
        "name": name,
        "tables": section.arrange(name, gathered.table) if len(gathered.table) else {},
        "pictures": _embedded(pictures),
    }


def render_report(folder: DataFolder, settings_id: str | None = None) -> str:
    known = {path.name.partition("=")[2] for path in folder.results.glob("study_*/*/*/*")} - {"_"}
    if settings_id and settings_id not in known:
        raise LobError(f"No study has the settings_id {settings_id!r}. {suggestion(settings_id, known)}")
    studies = {name: gather(folder, name, settings_id) for name in SECTIONS}
    overview = {caption: pd.DataFrame(query_rows(folder, sql)) for caption, sql in _OVERVIEW.items()}
    walked = strategies.walking_forward(folder, settings_id)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        findings=findings({name: study.table for name, study in studies.items() if len(study.table)}),
        simulated=sorted(set(filter(is_simulated, overview["Data"].get("symbol", ())))),
        overview=overview,
        walked=strategies.walked(walked.table) if len(walked.table) else {},
        walked_pictures=_embedded(walked.pictures),
        sections=[_section(name, study) for name, study in studies.items() if study.sources or study.lacking],
        not_run=[name for name, study in studies.items() if not study.sources and not study.lacking],
    )
