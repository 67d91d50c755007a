"""`lob study` and `lob report`, as a user meets them."""

import datetime as dt
import re
import shutil

import dagster as dg
import mlflow
import pytest

from lob_pipeline.defs.instance import open_instance
from lob_pipeline.report.sections import SECTIONS
from lob_pipeline.stages.studies import STUDIES
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.helpers import SMALL, lob, select, simulated_days, small_folder
from lob_pipeline_tests.ui import browser_page

A, B = "symbol = 'SIMULATED-A'", "symbol = 'SIMULATED-B'"


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """Six days of A, and one later day of B. A first command does a part of the work."""
    days = simulated_days(6) + simulated_days(name="B", rows=80_000, first_date=dt.date(2024, 4, 1))
    folder = small_folder(
        tmp_path_factory.mktemp("studies"),
        days,
        SMALL + "tuning = {trials = 5, trial_steps = 1024}\nparameters.quoting.steps = 1",
    )
    lob(folder, "study", "ablation", "tuning", "--symbol", "SIMULATED-A")
    printed = lob(folder, "study", "--symbol", "SIMULATED-A")
    return folder, printed + lob(folder, "study", "recreation", "trading_states", "--symbol", "SIMULATED-B")


def test_every_study_has_rows_and_a_section_and_says_what_it_lacks(studied):
    folder, printed = studied
    assert [name for name in STUDIES if not select(folder, f"FROM study_{name}")] == []
    assert SECTIONS.keys() == STUDIES.keys()
    assert "SIMULATED-B, training_size: needs at least five days" in printed
    assert "SIMULATED-A, transfer: needs a fold of another symbol that was trained before" in printed
    assert "Estimated time" in printed


def test_nothing_is_trained_twice_and_plots_reach_mlflow_and_dagster(studied):
    client = mlflow.MlflowClient(embedded_uri(studied[0]))
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert len(runs) == len({run.data.tags["lob.key"] for run in runs})
    assert len({run.info.run_name for run in runs}) == len(runs)
    assert {run.info.status for run in runs} == {"FINISHED"}
    with open_instance(studied[0]) as instance:
        metadata = instance.get_latest_materialization_event(dg.AssetKey("study_costs")).asset_materialization.metadata
    run_id = re.search(r"runs/(\w+)", metadata["MLflow run"].url)[1]
    assert "shown/costs.png" in [file.path for file in client.list_artifacts(run_id, "shown")]
    assert "image/png" in metadata["costs"].md_str


def test_the_tables_agree_with_the_views_that_they_summarize(studied):
    def value(sql):
        ((found,),) = select(studied[0], sql)
        return found

    scores = f"FROM recreation_scores WHERE {B} AND split = 'test' AND side = 'bid' AND model ="
    difference = value(f"SELECT mae_shares {scores} 'median'") - value(f"SELECT mae_shares {scores} 'lobrm_decay_t'")
    shown = value(f"SELECT difference_shares FROM study_ablation WHERE {B} AND side = 'bid' AND variant = 'median'")
    assert shown == pytest.approx(difference)

    policy = f"{A} AND strategy = 'ppo_tuned' AND state = 202 AND fill_model = 'realistic'"
    profit = pytest.approx(value(f"SELECT avg(net_ticks) FROM daily_pnl WHERE {policy}"))
    row = f"{A} AND variant = 'ppo_tuned 202'"
    assert profit != 0
    assert profit == value(
        f"SELECT net_ticks FROM study_trading_states WHERE {row} AND seed IS NULL AND fill_model = 'realistic'"
    )
    assert profit == value(f"SELECT net_ticks FROM study_costs WHERE {row} AND latency_ms = 1 AND fee = 0.003")
    assert profit == value(
        f"SELECT avg(net) FROM (SELECT arg_max(net_ticks, time_ns) net FROM intraday_pnl WHERE {policy} GROUP BY seed)"
    )


def test_verdicts_and_the_leaky_split(studied):
    means = "FROM study_trading_states WHERE seed IS NULL AND fill_model = 'realistic'"
    verdicts = dict(select(studied[0], f"SELECT variant, verdict {means} AND {A}"))
    assert [verdicts[name] for name in ("never_trade", "hindsight", "ppo 202")] == [
        "never trades",
        "beats not trading",
        "loses money",
    ]
    assert select(studied[0], f"SELECT DISTINCT verdict {means} AND {B} AND trades > 0") == [("too little data",)]
    assert select(studied[0], "SELECT DISTINCT verdict FROM study_look_ahead WHERE variant LIKE 'shuffled%'") == [
        ("leaky",)
    ]
    assert not list(studied[0].results.glob("leaky_shuffled/**/*.safetensors"))


def test_a_mistyped_study_and_the_paper_presets_estimate(studied):
    assert "Did you mean 'ablation'" in lob(studied[0], "study", "ablaton", code=1)
    assert "Estimated time" in lob(studied[0], "study", "--preset", "paper", "--estimate")
    assert select(studied[0], "SELECT DISTINCT settings_id FROM study_costs") == [("quick",)]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_opens_offline_and_every_table_fits(studied):
    path = lob(studied[0], "report").strip()
    with browser_page(offline=True, viewport={"width": 1440, "height": 900}) as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"file://{path}")
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert [url for url in requested if not url.startswith("data:")] == [f"file://{path}"]
        assert (
            page.evaluate(
                "[...document.querySelectorAll('.scroll')].filter(box => box.scrollWidth > box.clientWidth).length"
            )
            == 0
        )
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") > 20
        text = page.inner_text("body")
        page.set_viewport_size({"width": 390, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("Math.min(...[...document.images].map(image => image.width / image.naturalWidth))") > 0.5
    assert text.index("Simulated data") < text.index("Findings") < text.index("paper (other data)")
    assert not re.search(r"\b(nan|None)\b", text)
