"""Removes MLflow runs that no result needs, with their registered versions."""

import functools
import shutil
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.manifest import read_manifest
from lob_pipeline.store.results import Results, Slot, listed
from lob_pipeline.tracking.tracker import FOLDER_TAG, KEY_TAG, Tracker

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


def runs_in_use(
    folder: DataFolder, symbols: Iterable[str], superseded_of: Iterable[str] = (), without: Container[Slot] = ()
) -> set[str]:
    """The identifiers that these symbols' results name."""
    results = Results(folder)
    infos = [result.info for symbol in symbols for result in results.of_symbol(symbol) if result.slot not in without]
    for place in (folder.superseded / symbol for symbol in superseded_of):
        infos += [fields["info"] for key in listed(place) if (fields := read_manifest(f"{place}/{key}"))]
    return {info["mlflow"]["run_id"] for info in infos if info.get("mlflow")}


def unused_runs(tracker: Tracker, folder: DataFolder) -> set[str]:
    """The folder's runs whose results are no longer current, unless a registered version of theirs has an alias."""
    if tracker.is_embedded and not folder.mlflow_database.exists():
        return set()
    with tracker.session() as client:
        aliased = _runs_with_an_alias(client)
        runs = [run for run in _own_runs(tracker, client) if run.info.run_id not in aliased]
    results = Results(folder)
    # A run is written before its result is published. A damaged result finds its run again when it is repaired.
    finished = [run for run in runs if not folder.has_draft(run.data.tags[KEY_TAG])]
    symbols = results.symbols()
    damaged = {symbol for symbol in symbols if not all(map(results.read, results.slots_of_symbol(symbol)))}
    known = {run.info.run_id for run in finished if run.data.tags.get("symbol") not in damaged}
    return known - runs_in_use(folder, symbols)


def delete_runs(tracker: Tracker, run_ids: Collection[str], symbols: Collection[str] = ()) -> None:
    """Those runs, and all of those symbols'. A server keeps them in its trash until `mlflow gc` runs there."""
    with tracker.session() as client:
        runs = [
            run
            for run in _own_runs(tracker, client)
            if run.info.run_id in run_ids or run.data.tags.get("symbol") in symbols
        ]
        names = set()
        for run in runs:
            for version in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
                client.delete_model_version(version.name, version.version)
                names.add(version.name)
            client.delete_run(run.info.run_id)
            if tracker.is_embedded:
                shutil.rmtree(tracker.artifacts_of(run), ignore_errors=True)
                client._tracking_client.store._hard_delete_run(run.info.run_id)  # what `mlflow gc` calls
        for name in names:
            if not client.get_registered_model(name).latest_versions:
                client.delete_registered_model(name)


def _own_runs(tracker: Tracker, client: MlflowClient) -> Iterator[Run]:
    """A user's own runs have no key, and a server may also hold other folders' runs."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    condition = f"tags.`{KEY_TAG}` != ''" if tracker.is_embedded else f"tags.`{FOLDER_TAG}` = '{tracker.folder_tag}'"
    if experiments:
        yield from _all_pages(functools.partial(client.search_runs, experiments, condition))


def _runs_with_an_alias(client: MlflowClient) -> set[str | None]:
    models = _all_pages(client.search_registered_models)
    return {
        client.get_model_version(model.name, version).run_id for model in models for version in model.aliases.values()
    }


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
