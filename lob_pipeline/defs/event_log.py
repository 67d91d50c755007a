"""Reads and rewrites what Dagster's event log says of partitions. Dagster's non-public storage is used only here.

Its public calls cannot take one partition's events back, which a retired result needs, and they open the database
several times for each event. Here a change to many partitions is one transaction.
"""

import datetime as dt
import itertools
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dagster as dg
import sqlalchemy as sql
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.events import AssetMaterializationPlannedData, AssetObservationData, StepMaterializationData
from dagster._core.storage.event_log import schema
from dagster._record import replace
from dagster._serdes import serialize_value

VERSION_TAG = "dagster/data_version"  # the one tag that Dagster indexes; on a note, a digest of what it says
MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION
OBSERVED = dg.DagsterEventType.ASSET_OBSERVATION
PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED
_EVENTS = schema.SqlEventLogStorageTable
_TAGS = schema.AssetEventTagsTable
_CHECKS = schema.AssetCheckExecutionsTable
_KEYS_IN_A_QUERY = 5000


class Author(NamedTuple):
    """The run that events belong to. By default they belong to none."""

    run_id: str = ""
    job_name: str = ""
    step_key: str | None = None


@dataclass
class Shown:
    """What the log holds for one partition."""

    result: str | None = None  # the version of its latest materialization
    note: str | None = None  # and of its latest observation
    attempt: str | None = None  # a run that planned to materialize it, and has not
    checks: dict[str, bool | None] = field(default_factory=dict)  # whether each passed; None if it is only planned


@dataclass
class Changes:
    """To the partitions of one asset."""

    asset: dg.AssetKey
    withdrawn: dict[dg.DagsterEventType, set[str]] = field(default_factory=dict)  # partitions, by kind of event
    unchecked: set[str] = field(default_factory=set)  # partitions whose earlier check results go
    events: list[dg.AssetMaterialization | dg.AssetObservation] = field(default_factory=list)
    checks: list[dg.AssetCheckEvaluation] = field(default_factory=list)

    def withdraw(self, kind: dg.DagsterEventType, partition: str) -> None:
        self.withdrawn.setdefault(kind, set()).add(partition)

    def __bool__(self) -> bool:
        return bool(self.withdrawn or self.unchecked or self.events or self.checks)


def _chunks(keys: Iterable[str]) -> Iterable[Sequence[str]]:
    return itertools.batched(sorted(keys), _KEYS_IN_A_QUERY, strict=False)


def _naive_utc(timestamp: float) -> dt.datetime:
    return dt.datetime.fromtimestamp(timestamp, dt.UTC).replace(tzinfo=None)


class EventLog:
    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._storage: Any = instance.event_log_storage

    def assets(self) -> set[dg.AssetKey]:
        """Those with any event."""
        return set(self._storage.all_asset_keys())

    def shown(self, asset: dg.AssetKey, partitions: Collection[str]) -> dict[str, Shown]:
        shown = {partition: Shown() for partition in partitions}
        for keys in _chunks(partitions):
            events = self._latest_events(asset, keys)
            columns = _CHECKS.c.partition, _CHECKS.c.check_name, _CHECKS.c.execution_status
            checks = sql.select(*columns).where(*self._of(_CHECKS, asset, keys)).order_by(_CHECKS.c.id)
            with self._storage.index_connection() as connection:
                for key, kind, run_id, version in connection.execute(events):
                    version = version or "?"  # it was reported by hand, and the store does not vouch for it
                    if kind == MATERIALIZED.value:
                        shown[key].result = version
                        shown[key].attempt = None
                    elif kind == OBSERVED.value:
                        shown[key].note = version
                    else:
                        shown[key].attempt = run_id
                for key, check, status in connection.execute(checks):
                    shown[key].checks[check] = {"SUCCEEDED": True, "FAILED": False}.get(status)
        return shown

    def _latest_events(self, asset: dg.AssetKey, partitions: Sequence[str]) -> sql.Select:
        """Each partition's latest of each kind since the asset was wiped, in the order in which they were written."""
        kinds = [MATERIALIZED, OBSERVED, PLANNED]
        latest = self._storage._latest_event_ids_by_partition_subquery(asset, kinds, partitions)
        is_version = sql.and_(_TAGS.c.event_id == _EVENTS.c.id, _TAGS.c.key == VERSION_TAG)
        return (
            sql.select(_EVENTS.c.partition, _EVENTS.c.dagster_event_type, _EVENTS.c.run_id, _TAGS.c.value)
            .select_from(latest.join(_EVENTS, _EVENTS.c.id == latest.c.id).outerjoin(_TAGS, is_version))
            .order_by(_EVENTS.c.id)
        )

    def runs_behind_partitions(self) -> set[str]:
        """Those that wrote some partition's latest event of a kind. Deleting a run would delete its events too."""
        kind = _EVENTS.c.asset_key, _EVENTS.c.partition, _EVENTS.c.dagster_event_type
        latest = sql.select(sql.func.max(_EVENTS.c.id)).where(_EVENTS.c.partition.is_not(None)).group_by(*kind)
        with self._storage.index_connection() as connection:
            return set(connection.scalars(sql.select(_EVENTS.c.run_id).where(_EVENTS.c.id.in_(latest)).distinct()))

    def apply(self, changes: Sequence[Changes], author: Author) -> None:
        written: list[dg.EventLogEntry] = []
        with self._storage.index_transaction() as connection:
            for each in filter(None, changes):
                self._withdraw(connection, each)
                written += self._insert(
                    connection, each.asset, [_asset_event(event, author) for event in each.events], author
                )
                written += self._insert_checks(connection, each, author)
        self._copy_to_run(written, author)

    def plan(self, partitions: Iterable[tuple[dg.AssetKey, str]], author: Author) -> None:
        """Say that the run means to materialize these. Once it has failed, Dagster shows them red."""
        written: list[dg.EventLogEntry] = []
        with self._storage.index_transaction() as connection:
            for asset, own in itertools.groupby(sorted(partitions), lambda each: each[0]):
                planned = (AssetMaterializationPlannedData(asset, key) for _, key in own)
                written += self._insert(connection, asset, [_event(PLANNED, each, author) for each in planned], author)
        self._copy_to_run(written, author)

    def clear(self, assets: Iterable[dg.AssetKey]) -> None:
        """Withdraw all that is said of these assets."""
        with self._storage.index_transaction() as connection:
            for asset in assets:
                for table in (_TAGS, _EVENTS, _CHECKS, schema.AssetKeyTable):
                    connection.execute(table.delete().where(table.c.asset_key == asset.to_string()))

    def set_partitions(self, name: str, keys: Sequence[str]) -> None:
        """A range of partitions follows the order in which keys were added, so a late date has all added again."""
        known = list(self._storage.get_dynamic_partitions(name))
        if known == list(keys):
            return
        table = schema.DynamicPartitionsTable
        with self._storage.index_transaction() as connection:
            if known != keys[: len(known)]:
                connection.execute(table.delete().where(table.c.partitions_def_name == name))
                known = []
            if rows := [{"partitions_def_name": name, "partition": key} for key in keys[len(known) :]]:
                connection.execute(table.insert(), rows)

    def _of(self, table: sql.Table, asset: dg.AssetKey, partitions: Sequence[str]) -> tuple[Any, ...]:
        return table.c.asset_key == asset.to_string(), table.c.partition.in_(partitions)

    def _withdraw(self, connection: sql.Connection, changes: Changes) -> None:
        for kind, partitions in changes.withdrawn.items():
            for keys in _chunks(partitions):
                chosen = *self._of(_EVENTS, changes.asset, keys), _EVENTS.c.dagster_event_type == kind.value
                connection.execute(_TAGS.delete().where(_TAGS.c.event_id.in_(sql.select(_EVENTS.c.id).where(*chosen))))
                connection.execute(_EVENTS.delete().where(*chosen))
        for keys in _chunks(changes.unchecked):
            connection.execute(_CHECKS.delete().where(*self._of(_CHECKS, changes.asset, keys)))
        if changes.withdrawn:  # Dagster works both out again from the events that remain
            asset_row = schema.AssetKeyTable.c.asset_key == changes.asset.to_string()
            forgotten = {"cached_status_data": None, "last_materialization": None}
            connection.execute(schema.AssetKeyTable.update().where(asset_row).values(forgotten))

    def _insert_entry(self, connection: sql.Connection, entry: dg.EventLogEntry) -> int:
        inserted = connection.execute(_EVENTS.insert(), self._storage._event_to_row(entry)).inserted_primary_key
        assert inserted
        return inserted[0]

    def _insert(
        self, connection: sql.Connection, asset: dg.AssetKey, events: Sequence[dg.DagsterEvent], author: Author
    ) -> list[dg.EventLogEntry]:
        entries = [_entry(event, author) for event in events]
        ids = [self._insert_entry(connection, entry) for entry in entries]
        self._storage._store_asset_event_tags(connection, entries, ids)
        last_of_each_kind = {event.event_type: index for index, event in enumerate(events)}
        for index in sorted(last_of_each_kind.values()):
            self._storage._store_asset_event(connection, entries[index], ids[index])
        return entries

    def _insert_checks(self, connection: sql.Connection, changes: Changes, author: Author) -> list[dg.EventLogEntry]:
        """Dagster counts a check's result only if it names the partition's latest materialization."""
        targets = {}
        for keys in _chunks({str(check.partition) for check in changes.checks}):
            chosen = *self._of(_EVENTS, changes.asset, keys), _EVENTS.c.dagster_event_type == MATERIALIZED.value
            columns = _EVENTS.c.partition, _EVENTS.c.id, _EVENTS.c.run_id, _EVENTS.c.timestamp
            for key, storage_id, run_id, at in connection.execute(
                sql.select(*columns).where(*chosen).order_by(_EVENTS.c.id)
            ):
                timestamp = at.replace(tzinfo=dt.UTC).timestamp()
                targets[key] = AssetCheckEvaluationTargetMaterializationData(
                    storage_id=storage_id, run_id=run_id, timestamp=timestamp
                )
        entries = []
        for check in changes.checks:
            target = targets.get(check.partition)
            evaluation = replace(check, target_materialization_data=target)
            entries.append(
                entry := _entry(_event(dg.DagsterEventType.ASSET_CHECK_EVALUATION, evaluation, author), author)
            )
            row = {
                "asset_key": changes.asset.to_string(),
                "check_name": check.check_name,
                "partition": check.partition,
                "run_id": author.run_id,
                "execution_status": "SUCCEEDED" if check.passed else "FAILED",
                "evaluation_event": serialize_value(entry),
                "evaluation_event_timestamp": _naive_utc(entry.timestamp),
                "evaluation_event_storage_id": self._insert_entry(connection, entry),
                "materialization_event_storage_id": target and target.storage_id,
            }
            connection.execute(_CHECKS.insert(), row)
        return entries

    def _copy_to_run(self, entries: Sequence[dg.EventLogEntry], author: Author) -> None:
        """Under SQLite, each run's page is read from a database of its own."""
        if entries and author.run_id and self._storage.is_run_sharded:
            with self._storage.run_connection(author.run_id) as connection:
                connection.execute(_EVENTS.insert(), list(map(self._storage._event_to_row, entries)))


def _asset_event(event: dg.AssetMaterialization | dg.AssetObservation, author: Author) -> dg.DagsterEvent:
    if isinstance(event, dg.AssetMaterialization):
        return _event(MATERIALIZED, StepMaterializationData(event), author)
    return _event(OBSERVED, AssetObservationData(event), author)


def _event(kind: dg.DagsterEventType, data: Any, author: Author) -> dg.DagsterEvent:
    return dg.DagsterEvent(kind.value, author.job_name, event_specific_data=data, step_key=author.step_key)


def _entry(event: dg.DagsterEvent, author: Author) -> dg.EventLogEntry:
    return dg.EventLogEntry(
        None, logging.DEBUG, "", author.run_id, time.time(), author.step_key, author.job_name, event
    )
