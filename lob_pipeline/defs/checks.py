"""Asset checks. Dagster cannot yet give a run of many partitions a result for each, so one names the days at fault."""

from collections.abc import Iterator, Mapping

import dagster as dg

from lob_pipeline.pipeline.checks import CHECKS

_MOST_LINES = 50


def check_specs(asset: str) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(check.name, asset=asset, description=check.description) for check in CHECKS.get(asset, ())
    ]


def check_results(asset: str, faults: Mapping[str, Mapping[str, str | None]]) -> Iterator[dg.AssetCheckResult]:
    """`faults` has, for each partition with results, what each check found."""
    for check in CHECKS.get(asset, ()):
        lines = [f"{key}: {found[check.name]}" for key, found in faults.items() if found[check.name]]
        yield dg.AssetCheckResult(
            check_name=check.name,
            passed=not lines,
            severity=dg.AssetCheckSeverity.ERROR if check.is_error else dg.AssetCheckSeverity.WARN,
            description="\n".join(lines[:_MOST_LINES]) or None,
            metadata={"days_checked": len(faults), "days_at_fault": len(lines)},
        )
