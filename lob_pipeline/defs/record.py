"""Makes Dagster's record agree with the store. Nothing else writes the events of a partition.

| the store            | Dagster                                                   |
| a current result     | green: a materialization with its figures                 |
| a fault              | red: a failed run, and a note with the cause              |
| anything else        | grey, with a note if it is out of date or can have none   |
"""

import contextlib
import itertools
import json
import time
from collections.abc import Callable, Collection, Iterable, Sequence

import dagster as dg

from lob_pipeline.configuration import Configuration
from lob_pipeline.defs.event_log import MATERIALIZED, OBSERVED, PLANNED, Author, Changes, EventLog, Shown
from lob_pipeline.defs.partition_events import INBOX, PartitionEvents
from lob_pipeline.defs.partitions import DATES_NAME, SYMBOLS_NAME, parse_key, partition_key
from lob_pipeline.defs.runs import failed_of, record_failed_run
from lob_pipeline.engine.plan import Plans
from lob_pipeline.pipeline import staleness
from lob_pipeline.stages.chain import ASSETS, POOLED_MODEL, Asset
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.store.folder import DataFolder, write_atomically
from lob_pipeline.store.views.summaries import refresh_summaries

Partition = tuple[str, str]  # an asset's name, and a partition's key
_PARTITIONS_AT_ONCE = 2000  # of each asset
_SYMBOLS_IN_A_TURN = 4


class Recorder:
    def __init__(
        self,
        instance: dg.DagsterInstance,
        folder: DataFolder,
        author: Author = Author(),  # noqa: B008
        before_writing: Callable[[], object] = tuple,
        selected: Collection[Partition] = (),
    ) -> None:
        """`selected` are the partitions that the author's run was to materialize. It reports them even if unchanged."""
        self._instance = instance
        self._folder = folder
        self._log = EventLog(instance)
        self._author = author
        self._before_writing = before_writing
        self._selected = selected
        self._runs: dict[str, dg.DagsterRun | None] = {}
        self.written: set[str] = set()  # the keys that were given a new result or note
        self.causes: dict[Partition, str] = {}  # of each red partition

    def record(self, symbols: Iterable[str]) -> None:
        with self._folder.lock("dagster-record"):
            plans = Plans(self._folder)
            dates = self._register_partitions(plans)
            if dates and dg.AssetKey(INBOX) not in self._log.assets():  # the record of the import itself was lost
                self._instance.report_runless_asset_event(dg.AssetMaterialization(INBOX))
            symbols = [symbol for symbol in dict.fromkeys([*symbols, POOLED]) if symbol in (*plans.symbols(), POOLED)]
            at_once = max(_PARTITIONS_AT_ONCE // max(len(dates), 1), 1)
            for batch in itertools.batched(symbols, at_once, strict=False):
                self._record(plans, batch, dates)
                plans.release()

    def record_due(self, seconds: float, seconds_if_changed: float) -> int:
        """Record symbols for about that long: first those whose files or settings have changed, then in turn.

        Only a look at every result finds one that was deleted by hand, so the unchanged ones need their turns too.
        """
        started = time.monotonic()
        plans = Plans(self._folder)
        configuration = Configuration.load(self._folder.settings_file)
        recorded = self._recorded()
        changed = {
            symbol
            for symbol in plans.symbols()
            if recorded.get(symbol, [None])[0] != staleness.basis(plans.of(symbol, configuration))
        }
        waiting = sorted(plans.symbols(), key=lambda symbol: (symbol not in changed, recorded.get(symbol, [0])[-1]))
        done = 0
        while not done or (
            waiting and time.monotonic() - started < (seconds_if_changed if waiting[0] in changed else seconds)
        ):
            batch, waiting = waiting[:_SYMBOLS_IN_A_TURN], waiting[_SYMBOLS_IN_A_TURN:]
            refresh_summaries(self._folder, check=batch)
            self.record(batch)
            done += len(batch) or 1
        return len(waiting)

    def _register_partitions(self, plans: Plans) -> list[str]:
        symbols = plans.symbols()
        dates = sorted({str(date) for symbol in symbols for date in plans.imported(symbol)})
        old_dates, old_symbols = map(self._instance.get_dynamic_partitions, (DATES_NAME, SYMBOLS_NAME))
        gone_dates = {*old_dates} - {*dates}
        gone = [partition_key(symbol, date) for symbol in (*old_symbols, POOLED) for date in gone_dates]
        gone += [partition_key(symbol, date) for symbol in {*old_symbols} - {*symbols} for date in old_dates]
        if gone:  # else their events would show again if the key came back
            kinds = {kind: {*gone} for kind in (MATERIALIZED, OBSERVED, PLANNED)}
            self._log.apply([Changes(dg.AssetKey(name), kinds, {*gone}) for name in ASSETS], Author())
        self._log.set_partitions(DATES_NAME, dates)
        self._log.set_partitions(SYMBOLS_NAME, symbols)
        return dates

    def _record(self, plans: Plans, symbols: Sequence[str], dates: Sequence[str]) -> None:
        configuration = Configuration.load(self._folder.settings_file)
        own_plans = {symbol: plans.of(symbol, configuration) for symbol in symbols}
        with_events = self._log.assets()
        all_changes = []
        to_redden: dict[tuple[str, str], list[Partition]] = {}  # by symbol and cause
        for asset in ASSETS.values():
            own = [symbol for symbol in symbols if (symbol == POOLED) == (asset is POOLED_MODEL)]
            keys = [partition_key(symbol, date) for symbol in own for date in dates]
            changes = Changes(dg.AssetKey(asset.name))
            shown = self._log.shown(changes.asset, keys) if keys and changes.asset in with_events else {}
            for key in keys:
                symbol, date = parse_key(key)
                events = PartitionEvents(own_plans[symbol], asset, date, key)
                if events.cause:
                    self.causes[asset.name, key] = events.cause
                if self._compare(asset, events, shown.get(key, Shown()), changes):
                    to_redden.setdefault((symbol, str(events.cause)), []).append((asset.name, key))
            all_changes.append(changes)
        if written := {str(event.partition) for changes in all_changes for event in changes.events}:
            self.written |= written
            self._before_writing()
        if any(all_changes):
            self._log.apply(all_changes, self._author)
        for (symbol, cause), partitions in to_redden.items():
            record_failed_run(self._instance, self._folder, symbol, cause, partitions)
        now = {symbol: [staleness.basis(plan), time.time()] for symbol, plan in own_plans.items()}
        write_atomically(self._folder.work / "recorded.json", json.dumps(self._recorded() | now))

    def _compare(self, asset: Asset, events: PartitionEvents, shown: Shown, changes: Changes) -> bool:
        """Add what the partition needs to `changes`. Returns whether it also needs a failed run."""
        key = events.key
        is_selected = (asset.name, key) in self._selected
        attempt = self._run(shown.attempt)
        if attempt and not attempt.is_finished and attempt.run_id != self._author.run_id and not is_selected:
            return False  # Dagster shows it as under way, and that run will record it
        is_red = bool(attempt and events.cause and failed_of(attempt, events.cause))
        if shown.attempt and not is_red and not (is_selected and events.result_version):
            changes.withdraw(PLANNED, key)
        is_new_result = events.result_version != shown.result or (is_selected and bool(events.result_version))
        if is_new_result and events.result_version:
            changes.events.append(events.materialization())
        elif is_new_result:
            changes.withdraw(MATERIALIZED, key)
            changes.withdraw(PLANNED, key)  # an earlier failed run would count again
            is_red = False
        # The UI shows only the notes that came after the latest materialization.
        is_new_note = events.note_version != shown.note or is_new_result
        if is_new_note and shown.note:
            changes.withdraw(OBSERVED, key)
        if is_new_note and events.note_version:
            changes.events.append(events.observation())
        passed = {name: verdict.passed for name, verdict in events.verdicts.items()}
        if (is_new_note and passed) or passed != shown.checks:
            changes.unchecked.add(key)
            changes.checks += events.evaluations()
        return bool(events.cause) and not is_red

    def _run(self, run_id: str | None) -> dg.DagsterRun | None:
        if run_id and run_id not in self._runs:
            self._runs[run_id] = self._instance.get_run_by_id(run_id)
        return self._runs.get(run_id or "")

    def _recorded(self) -> dict[str, list]:
        """For each symbol, its basis when it was last recorded, and that time."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((self._folder.work / "recorded.json").read_bytes())
        return {}
