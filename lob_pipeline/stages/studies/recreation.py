"""The experiments of the LOBRM paper."""

import datetime as dt
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lob_pipeline.engine.plan import Plan
from lob_pipeline.engine.tasks import Info, Stage, Task, Work, read_table
from lob_pipeline.errors import NotEnoughData
from lob_pipeline.intervals import Interval, interval_of_total
from lob_pipeline.market.clock import clock_hours
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation import models
from lob_pipeline.recreation.models import FLOORS, MAIN_MODEL
from lob_pipeline.stages.market.folds import timeline
from lob_pipeline.stages.recreation.samples import SAMPLE_SETTINGS, STANDARDIZED
from lob_pipeline.stages.recreation.training import EVALUATIONS, MODELS, model_arguments
from lob_pipeline.stages.studies.experiments import SHUFFLED, TRANSFERS, TRENDS, transfer_source
from lob_pipeline.stages.studies.study import Needs, Study, frame
from lob_pipeline.user_code import is_user_name

if TYPE_CHECKING:
    import pandas as pd

_TRAINING_DAYS = (1, 2, 3, 10, 20, 40, 60)
_FEWEST_IN_AN_HOUR = 20
SHORT_LADDER = "ladder, the fold's days only"


def for_each_model(plan: Plan, stage: Stage, date: dt.date, model: str, **more: Any) -> list[Task]:
    study = plan.settings.study
    seeds = study.seeds[: study.ode_seeds] if model == "lobrm_ode" else study.seeds
    first = {"fold_date": str(date)} if stage is EVALUATIONS else {}
    return [plan.task(stage, date, **first, **each, **more) for each in model_arguments((model,), seeds)]


def scored(plan: Plan, date: dt.date, *names: str) -> Needs:
    return {name: for_each_model(plan, EVALUATIONS, date, name) for name in dict.fromkeys(names)}


def _volumes(table: pd.DataFrame) -> list[np.ndarray]:
    return [table.filter(like=name).to_numpy() for name in ("predicted_", "actual_")]


def _sample_errors(predictions: pd.DataFrame) -> pd.Series:
    """Each test sample's absolute error in shares, averaged over levels and seeds."""
    predicted, actual = _volumes(predictions)
    return predictions.assign(error=np.abs(predicted - actual).mean(axis=1)).groupby(["day", "time_ns"]).error.mean()


def _compare(work: Work) -> Iterator[Info]:
    """Test scores of each variant, and its paired difference from the first."""
    variants = {name: results for name, results in work.inputs.items() if not name.startswith("_")}
    for side in SIDES:
        reference: Any = None
        for variant, results in variants.items():
            own = [result for result in results if result.arguments["side"] == side]
            scores, predictions = (
                frame(own, name).query("split == 'test'") for name in ("recreation_scores", "predictions")
            )
            errors = _sample_errors(predictions)
            row: Info = {
                "variant": variant,
                "side": side,
                "seeds": len(own),
                "l1_z_sd": scores.l1_z.std() if len(own) > 1 else None,
            }
            row |= scores[["l1_z", "l1_pct", "mae_shares", "r2", "r2_corr", "train_seconds"]].mean().to_dict()
            interval = Interval(None, None)
            difference = None
            verdict = "reference"
            if reference is None:
                reference = errors
            elif own[0].slot.stage == SHUFFLED.name:
                verdict = "leaky"
            else:
                paired = (errors - reference) / len(errors)
                days = paired.index.get_level_values("day").to_numpy()
                window = work.settings.recreation.samples.window
                interval = interval_of_total(paired.to_numpy(), days, window)
                difference = paired.sum()
                verdict = interval.verdict("worse", "better")
            yield row | interval._asdict() | {"difference_shares": difference, "verdict": verdict}


def _draw_comparison(work: Work, table: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    drawn = {"errors": figures.errors_by_variant(table)}
    if "_curves" in work.inputs:
        drawn["loss_curves"] = figures.loss_curves(frame(work.inputs["_curves"], "training_curves"), work.slot.symbol)
    return drawn


def comparison(name: str, variants: Callable[[Plan, dt.date], Needs], *also_read: Stage) -> Study:
    """Every table also shows the floors."""

    def needs(plan: Plan, date: dt.date) -> Needs:
        return variants(plan, date) | scored(plan, date, *FLOORS)

    reads = [EVALUATIONS, *also_read]
    newer = ("best_size", models.FILTER, SHORT_LADDER)
    return Study(name, "recreation", reads, needs, _compare, _draw_comparison, [SAMPLE_SETTINGS], 2, newer)


def users_models(plan: Plan) -> list[str]:
    """Those of lob.toml. A study's slot does not tell a command's choice of models from the folder's own."""
    return list(filter(is_user_name, plan.own.settings.recreation.models))


def _all_models(plan: Plan, date: dt.date) -> Needs:
    names = [name for name, entry in models.MODELS.items() if not entry.ablation and name not in FLOORS]
    curves = {"_curves": for_each_model(plan, MODELS, date, MAIN_MODEL)}
    return scored(plan, date, MAIN_MODEL, *names, *users_models(plan)) | curves


def _training_sizes(plan: Plan, date: dt.date) -> Needs:
    available = len(timeline(plan, "recreation").before(date, max(_TRAINING_DAYS) + 1)) - 1
    if timeline(plan, "recreation").fold(date).kind != "by_day":
        raise NotEnoughData(f"needs at least five days of this symbol, which has {available + 2}")
    sizes = sorted({min(days, available) for days in _TRAINING_DAYS})
    variants = {f"{days} day{'s' * (days > 1)}": plan.variant({"recreation.train_days": days}) for days in sizes}
    return {label: for_each_model(variant, EVALUATIONS, date, MAIN_MODEL) for label, variant in variants.items()}


def _transfers(plan: Plan, date: dt.date) -> Needs:
    symbol, source_date = transfer_source(plan, date)
    needs = {"own data": for_each_model(plan, EVALUATIONS, date, MAIN_MODEL)}
    for label, model, tuned in (
        ("as it is", MAIN_MODEL, False),
        ("fine-tuned", MAIN_MODEL, True),
        ("fine-tuned, no WS", "lobrm_hc_es", True),
    ):
        needs[f"{symbol}'s model, {label}"] = for_each_model(
            plan, TRANSFERS, date, model, source=f"{symbol}_{source_date}", tuned=tuned
        )
    return needs


def _splits(plan: Plan, date: dt.date) -> Needs:
    return {
        "chronological": for_each_model(plan, EVALUATIONS, date, MAIN_MODEL),
        "shuffled (leaky)": for_each_model(plan, SHUFFLED, date, MAIN_MODEL),
    }


def _hourly(work: Work) -> Iterator[Info]:
    from lob_pipeline.report.statistics import correlation

    hours, samples = (
        frame(work.inputs[MAIN_MODEL], name).query("split == 'test'") for name in ("hourly_scores", "predictions")
    )
    keys = ["side", "day", "hour"]
    hours = (
        hours.groupby(keys)[["samples", "l1_z", "l1_pct", "volume_std_shares"]]
        .mean()
        .query(f"samples >= {_FEWEST_IN_AN_HOUR}")
    )
    timezone = work.facts["units"].timezone
    by_day = samples.groupby("day").time_ns
    clock = by_day.transform(lambda time_ns: clock_hours(time_ns.name, time_ns.to_numpy(), timezone))
    means = samples.assign(hour=clock).groupby(keys).mean(numeric_only=True).loc[hours.index]
    rho, p_value = correlation(hours.volume_std_shares, hours.l1_z)
    for (side, day, hour), row in hours.iterrows():
        agreement = correlation(*(volumes.ravel() for volumes in _volumes(means.loc[side])))[0]
        whole = {"rho": rho, "p_value": p_value, "r2_of_hourly_means": agreement and agreement**2}
        yield {"side": side, "day": day, "hour": hour, **row, "samples": int(row.samples), **whole}


def _draw_hourly(_: Work, table: pd.DataFrame) -> dict[str, Any]:
    from lob_pipeline.report import figures

    return {"hourly_loss": figures.hourly_loss(table)}


def _trends(plan: Plan, date: dt.date) -> Needs:
    cells = itertools.product(("sparse", "convolution_price", "convolution_no_price"), ("min_max", "z_score"))
    seeds = plan.settings.study.seeds
    return {
        f"{encoding} {scaling}": [
            plan.task(TRENDS, date, encoding=encoding, scaling=scaling, seed=seed) for seed in seeds
        ]
        for encoding, scaling in cells
    }


def _trend_rows(work: Work) -> Iterator[Info]:
    for results in work.inputs.values():
        means = {
            name: np.mean([result.info[name] for result in results]) for name in results[0].info if name != "mlflow"
        }
        yield {**results[0].arguments, "seeds": len(results), **means}


STUDIES = (
    Study(
        "volume_statistics",
        "recreation",
        [STANDARDIZED],
        lambda plan, date: {"standardized": [plan.task(STANDARDIZED, date)]},
        lambda work: read_table(work.input("standardized"), "volume_stats").to_pylist(),
    ),
    comparison("model_comparison", _all_models, MODELS),
    Study(
        "hourly_loss",
        "recreation",
        [EVALUATIONS],
        lambda plan, date: scored(plan, date, MAIN_MODEL),
        _hourly,
        _draw_hourly,
    ),
    comparison("ablation", lambda plan, date: scored(plan, date, MAIN_MODEL, "lobrm_hc_es", "lobrm_es", "lobrm_hc")),
    comparison("encoding", lambda plan, date: scored(plan, date, "lobrm_es", "lobrm_es_explicit")),
    Study("price_trend", "recreation", [TRENDS], _trends, _trend_rows),
    comparison("training_size", _training_sizes),
    comparison("transfer", _transfers, TRANSFERS),
    comparison("look_ahead", _splits, SHUFFLED),
)
