"""The events that say what the store holds for one partition."""

import datetime as dt
import functools
from typing import Any

import dagster as dg

from lob_pipeline.configuration import digest
from lob_pipeline.defs.event_log import VERSION_TAG
from lob_pipeline.defs.metadata import describe, describe_others
from lob_pipeline.engine.plan import Plan
from lob_pipeline.pipeline.checks import CHECKS, Verdict
from lob_pipeline.pipeline.partitions import Status, other_results, partition_state
from lob_pipeline.stages.chain import Asset, parents

INBOX = "lobster_files"  # the asset before all others


@functools.cache
def dependencies(name: str) -> list[str]:
    return parents(name) or [INBOX]


def code_version(asset: Asset) -> str:
    return ".".join(str(stage.version) for stage in asset.stages)


class PartitionEvents:
    def __init__(self, plan: Plan, asset: Asset, date: dt.date, key: str) -> None:
        self._plan = plan
        self._asset = asset
        self.key = key
        self._state = state = partition_state(plan, asset, date)
        self._others = other_results(plan, asset, date)
        self.cause = state.reason if state.status == Status.FAILED else None
        checks = CHECKS.get(asset.name, ()) if date in plan.imported else ()
        judged = ((check.name, check.judge(plan, date, state)) for check in checks)
        self.verdicts: dict[str, Verdict] = {name: verdict for name, verdict in judged if verdict}
        self.result_version = (
            digest([[*result.slot, result.key] for result in state.results]) if state.results else None
        )
        self._findings = {
            name: verdict.finding
            for name, verdict in self.verdicts.items()
            if not verdict.passed and verdict.finding != state.reason
        }
        said = [state.reason, self._findings, [[*result.slot, result.key] for result in self._others]]
        self.note_version = digest(said) if any(said) else None

    def materialization(self) -> dg.AssetMaterialization:
        tags = {
            VERSION_TAG: str(self.result_version),
            "dagster/data_version_is_user_provided": "true",
            "dagster/code_version": code_version(self._asset),
        }
        # The store decides what is out of date. Without these, Dagster would guess it from the order of events.
        for name in dependencies(self._asset.name):
            tags[f"dagster/input_data_version/{name}"] = "INITIAL"
            tags[f"dagster/input_event_pointer/{name}"] = "NULL"
        metadata = describe(self._plan, self._asset, self._state.results)
        return dg.AssetMaterialization(self._asset.name, partition=self.key, metadata=metadata, tags=tags)

    def observation(self) -> dg.AssetObservation:
        metadata: dict[str, Any] = {}
        if self._state.reason:
            metadata["cause" if self.cause else "note"] = self._state.reason
        metadata |= {f"failed check {name}": finding for name, finding in self._findings.items()}
        metadata |= describe_others(self._plan, self._asset, self._others)
        tags = {VERSION_TAG: str(self.note_version)}
        return dg.AssetObservation(self._asset.name, self._state.reason, metadata, self.key, tags)

    def evaluations(self) -> list[dg.AssetCheckEvaluation]:
        return [
            dg.AssetCheckEvaluation(
                asset_key=dg.AssetKey(self._asset.name),
                check_name=check.name,
                passed=verdict.passed,
                severity=dg.AssetCheckSeverity.ERROR if check.is_error else dg.AssetCheckSeverity.WARN,
                description=verdict.finding,
                partition=self.key,
            )
            for check in CHECKS.get(self._asset.name, ())
            if (verdict := self.verdicts.get(check.name))
        ]
