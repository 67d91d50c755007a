"""What a partition shows in the Dagster UI. Dagster plots each number by partition."""

import base64
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import dagster as dg

from lob_pipeline.configuration import flatten
from lob_pipeline.engine.plan import Plan
from lob_pipeline.market.schema import SIDES
from lob_pipeline.pipeline.checks import errors_by_model
from lob_pipeline.stages.chain import Asset
from lob_pipeline.stages.market.days import source_columns, units_of
from lob_pipeline.store.results import Result
from lob_pipeline.store.variants import variant_label
from lob_pipeline.tracking.tracker import run_url, tracking_uri

Metadata = dict[str, Any]
Row = dict[str, Any]
_COLUMN_TYPES = {int: "int", float: "float", str: "string"}


def _rounded(value: Any) -> Any:
    return round(value, 4) if isinstance(value, float) else value


def _cell(value: Any) -> Any:
    """A large size needs no decimals, and a coin's needs them all."""
    return round(value, 0) if isinstance(value, float) and abs(value) >= 1000 else _rounded(value)


def _table(rows: Sequence[Row]) -> dg.MetadataValue:
    columns = [dg.TableColumn(name, _COLUMN_TYPES.get(type(value), "string")) for name, value in rows[0].items()]
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, schema=dg.TableSchema(columns))


def _pick(result: Result, *names: str) -> Row:
    known = result.arguments | result.info
    return {name: known[name] for name in names}


def _name(result: Result) -> str:
    """What tells it from the other results of its partition."""
    arguments = result.arguments
    kind = arguments.get("model") or " ".join(str(arguments.get(name) or "") for name in ("strategy", "state")).strip()
    return " ".join(filter(None, (arguments.get("side"), kind, arguments.get("seed") and f"seed {arguments['seed']}")))


def _day(results: Sequence[Result]) -> Metadata:
    day = results[0].info
    dropped = {f"dropped: {why.replace('_', ' ')}": count for why, count in day["dropped"].items()}
    counts = {"rows in the files": day["rows"], "rows kept": day["ticks"], **dropped, "halts": len(day["halts_ns"])}
    source = {name.replace("_", " "): value for name, value in source_columns(day).items() if value is not None}
    return counts | {"levels": day["levels"], "tick size": units_of(day).price(day["tick_size"])} | source


def _snapshots(results: Sequence[Result]) -> Metadata:
    return _pick(results[0], "snapshots", "one_tick_spread")


def _fold(results: Sequence[Result]) -> Metadata:
    parts = {part: days for part, days in results[0].info.items() if isinstance(days, list)}
    spans = {part: f"{days[0]} to {days[-1]}" if len(days) > 1 else "".join(days) for part, days in parts.items()}
    return _pick(results[0], "split_kind") | spans | {"training days": len(parts["train"])}


def _scales(results: Sequence[Result]) -> Metadata:
    scales = results[0].info["scales"].items()
    return {"scales, in lots": _table([{"volumes": group, **scale} for group, scale in scales])}


def _models(results: Sequence[Result]) -> Metadata:
    return {"models": _table([_pick(result, "model", "seed", "epochs", "train_seconds") for result in results])}


def _champions(results: Sequence[Result]) -> Metadata:
    contest, *packages = results
    rows = [_pick(package, "side", "model", "seed", "validation_mae_shares") for package in packages]
    ranked = sorted(rows, key=lambda row: (row["side"], row["validation_mae_shares"]))
    errors = {package.slot.name: package.info["validation_mae_shares"] for package in packages}
    winners: Metadata = {}
    for side in SIDES:
        winners[f"{side} winner"] = contest.info[side]
        winners[f"{side} validation_mae_shares"] = errors[contest.info[f"{side}_package"]]
    return winners | {"ranking": _table(ranked)}


def _scores(results: Sequence[Result]) -> Metadata:
    days = [result for result in results if result.slot.stage == results[0].slot.stage]
    rows = [_pick(day, "model", "seed", "l1_z", "ask_l1_z", "bid_l1_z", "mae_shares") for day in days]
    ranked = sorted(rows, key=lambda row: row["l1_z"])
    errors = sorted(errors_by_model(days).items(), key=lambda each: each[1])
    return {"ranking": _table(ranked)} | {f"l1_z: {model}": error for model, error in errors}


def _profits(results: Sequence[Result]) -> Metadata:
    days = [result for result in results if result.slot.stage == results[0].slot.stage]
    figures = {name: f"realistic_{name}" for name in ("net_cash", "net_ticks", "trades")}
    figures["net_cash, paper fills"] = "paper_net_cash"
    rows: list[Row] = [
        _pick(day, "strategy", "state", "seed") | {label: day.info.get(name) for label, name in figures.items()}
        for day in days
    ]
    ranked = sorted(rows, key=lambda row: -row["net_cash"])
    policies = [row for row in rows if row["state"]] or rows
    means = {name: statistics.fmean(row[name] for row in policies) for name in ("net_cash", "net_ticks", "trades")}
    return means | {"ranking": _table(ranked)}


def _policies(results: Sequence[Result]) -> Metadata:
    rows = [
        _pick(result, "state", "seed", "steps", "train_seconds")
        | {"validation_net_ticks": next(iter(result.info["validation"].values()))}
        for result in results
    ]
    return {"policies": _table(sorted(rows, key=lambda row: -row["validation_net_ticks"]))}


def _segments(results: Sequence[Result]) -> Metadata:
    return {"segments in the pool": results[0].info["pool"]}


def _pooled(results: Sequence[Result]) -> Metadata:
    errors = {
        f"{result.arguments['side']} validation_mae_shares": result.info["validation_mae_shares"] for result in results
    }
    return errors | {"symbols": ", ".join(results[0].info["symbols"])}


def _as_stored(results: Sequence[Result]) -> Metadata:
    return flatten({name: value for name, value in results[0].info.items() if name != "mlflow"})


_FIGURES: dict[str, Callable[[Sequence[Result]], Metadata]] = {
    "ticks": _day,
    "snapshots": _snapshots,
    "folds": _fold,
    "standardized": _scales,
    "models": _models,
    "champions": _champions,
    "pooled_packages": _pooled,
    "walk_forward_scores": _scores,
    "segments": _segments,
    "policies": _policies,
    "walk_forward_pnl": _profits,
}


def _figures(asset: Asset, results: Sequence[Result]) -> Metadata:
    figures = _FIGURES.get(asset.stages[0].name, _as_stored)(results)
    return {label: _rounded(value) for label, value in figures.items() if value is not None}


def describe(plan: Plan, asset: Asset, results: Sequence[Result]) -> Metadata:
    metadata = _figures(asset, results)
    slot = results[0].slot
    if asset.of_fold:
        metadata["fold_date"] = results[0].info.get("fold_date", str(slot.date))
    if all(result.seconds is not None for result in results):
        metadata["seconds"] = round(sum(result.seconds or 0 for result in results), 3)
    metadata["settings_id"] = slot.settings_id
    metadata["in the data folder"] = str(results[0].path.parent.relative_to(plan.folder.root))
    for result in results:
        if result.slot.stage in (slot.stage, "strategies") and "mlflow" in result.info:
            url = run_url(tracking_uri(plan.folder), plan.settings.runtime.mlflow_port, result.info["mlflow"])
            metadata[f"MLflow run: {_name(result)}".removesuffix(": ")] = dg.MetadataValue.url(url)
    for name in results[0].files:
        if name.endswith(".png"):
            picture = results[0].path / name
            encoded = base64.b64encode(picture.read_bytes()).decode()
            metadata[picture.stem] = dg.MetadataValue.md(f"![{picture.stem}](data:image/png;base64,{encoded})")
    return metadata


def describe_others(plan: Plan, asset: Asset, others: Sequence[Result]) -> Metadata:
    """Each variant's figures under its settings, as text, so that none of them joins the plots."""
    metadata = {}
    for settings_id in sorted({result.slot.settings_id for result in others}):
        kind = "variant" if "-" in settings_id else "preset"
        is_guest_run = settings_id == plan.configuration.own_preset
        label = "guests" if is_guest_run else f"{kind} {variant_label(plan.folder, settings_id)}"
        figures = _figures(asset, [result for result in others if result.slot.settings_id == settings_id])
        numbers = (f"{name} {value}" for name, value in figures.items() if isinstance(value, int | float))
        metadata[label] = ", ".join(numbers)
    return metadata
