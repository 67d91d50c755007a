"""Runs each piece of work beside its baseline. Names given as arguments choose rows; BENCH_JSON names an output."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import databento, ingestion, limit, limit_orders, live, lobrm, planted, ppo, tables
from benchmarks.days import Day, days
from benchmarks.measuring import Measure, measure
from lob_pipeline.cli.display import print_table

Pair = tuple[Measure, Measure]  # the baseline, and ours


def _training(batch_size: int) -> Callable[[Day], Pair]:
    return lambda day: (
        measure(lobrm.plain_training, day, batch_size),
        measure(lobrm.fused_training, day, batch_size),
    )


def _inference(day: Day) -> Pair:
    plain = max((measure(lobrm.plain_inference, day, size) for size in (256, 512, 2048)), key=lambda m: m.rate)
    fused = measure(lobrm.fused_inference, day, repeats=3)
    np.testing.assert_allclose(fused.outcome, plain.outcome, rtol=1e-4)
    return plain, fused


def _backtest(day: Day) -> Pair:
    plain, compiled = measure(ppo.predict_per_tick, day), measure(ppo.compiled_backtest, day, repeats=4)
    if not plain.outcome or plain.outcome != compiled.outcome:
        raise AssertionError(f"{day.name}: the two backtests did not make the same trades.")
    return plain, compiled


def _live(day: Day) -> Pair:
    replayed = measure(live.replaying, day)
    streamed = measure(live.streaming, day)
    sizes, median_us = streamed.outcome
    np.testing.assert_array_equal(sizes, replayed.outcome)
    print(f"{day.name}: {median_us:.0f} µs a quote at the median", file=sys.stderr)
    return replayed, streamed


def _ingest(day: Day) -> Pair:
    options = {"repeats": ingestion.REPEATS, "all_cores": True}
    script = measure(ingestion.pandas_script, day, **options)
    ours = measure(ingestion.ours, day, **options)
    ingestion.check_same_rows(script.outcome, ours.outcome)
    return script, ours


ROWS: dict[str, tuple[str, Callable[[Day], Pair | None]]] = {
    "lobrm_train_64": ("windows", _training(64)),
    "lobrm_train_512": ("windows", _training(512)),
    "lobrm_infer": ("windows", _inference),
    "live": ("quotes", _live),
    "ppo_train": ("steps", lambda day: (measure(ppo.training, day, False), measure(ppo.training, day, True))),
    "backtest": ("decisions", _backtest),
    "limit_backtest": ("rows", limit_orders.race),
    "ingest": ("rows", _ingest),
    "tables": ("rows", tables.race),
}


def main(chosen: list[str]) -> None:
    peak = max(measure(work, repeats=3).rate for work in (limit.in_cache_products, limit.blas_products))
    rows = []
    exchange = []
    with tempfile.TemporaryDirectory() as scratch:
        for day in days(Path(scratch)):
            for name in (name for name in ROWS if name in chosen):
                print(f"{day.name}: {name}", file=sys.stderr)
                if name == "limit_backtest" and (figures := limit_orders.figures(day)):
                    exchange.append(figures)
                if not (pair := ROWS[name][1](day)):
                    continue
                plain, ours = pair
                print(f"  {plain.rate:,.0f} against our {ours.rate:,.0f}", file=sys.stderr)
                flops = limit.FLOPS_A_UNIT.get(name)
                rows.append(
                    {
                        "work": name,
                        "day": day.name,
                        "a second": ROWS[name][0],
                        "baseline": round(plain.rate),
                        "ours": round(ours.rate),
                        "ratio": ours.rate / plain.rate,
                        "baseline MB": round(plain.added_mb),
                        "our MB": round(ours.added_mb),
                        "% of limit": flops and round(100 * flops * ours.rate / peak),
                    }
                )
    rows.sort(key=lambda row: list(ROWS).index(row["work"]))
    measured = dict.fromkeys(row["work"] for row in rows)
    ratios = {name: min(row["ratio"] for row in rows if row["work"] == name) for name in measured}
    print_table(f"Rates and peak added memory. One core multiplies at {peak / 1e9:.0f} GFLOP/s.", rows, digits=2)
    print_table("The worst ratio of each", [ratios], digits=2)
    report = {"ratios": ratios, "rows": rows, "gflops": peak / 1e9}
    if exchange:
        report["limit_orders"] = exchange
        print_table("Limit orders, on one core", exchange, digits=2)
    if "planted" in chosen:
        report["planted"] = measure(planted.race, 10, repeats=1).outcome
        print_table(
            "Test profit on the simulated signal; SB3's defaults get ten times as long", [report["planted"]], digits=1
        )
    if "databento" in chosen:
        report["databento"] = databento.report()
    if path := os.environ.get("BENCH_JSON"):
        Path(path).write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(sys.argv[1:] or [*ROWS, "planted", "databento"])
