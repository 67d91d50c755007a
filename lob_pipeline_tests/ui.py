"""`lob ui` on free ports, and the requests that its pages make."""

import contextlib
import json
import shutil
import signal
import subprocess
import urllib.request
from dataclasses import dataclass

import psutil
from playwright.sync_api import sync_playwright

from lob_pipeline_tests.helpers import free_port, lob_command, running, wait_for

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_LOCATION = {"repositoryLocationName": "lob_pipeline.definitions", "repositoryName": "__repository__"}


@dataclass
class Ui:
    dagster: str
    mlflow: str

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.dagster}/graphql", body, {"Content-Type": "application/json"})
        (answer,) = json.load(_DIRECT.open(request))["data"].values()
        assert "Error" not in answer.get("__typename", ""), answer
        return answer

    def switch_on(self, kind, name):
        mutation = (
            f"mutation($it: {kind.title()}Selector!) {{ start{kind.title()}({kind}Selector: $it) {{ __typename }} }}"
        )
        self.ask(mutation, it=_LOCATION | {f"{kind}Name": name})

    def is_scheduled(self):
        query = "query($it: ScheduleSelector!) { scheduleOrError(scheduleSelector: $it) { ... on Schedule { %s } } }"
        answer = self.ask(query % "scheduleState { status }", it=_LOCATION | {"scheduleName": "daily"})
        return answer["scheduleState"]["status"] == "RUNNING"

    def statuses(self, job):
        query = (
            "query($job: String) { runsOrError(filter: {pipelineName: $job}) { ... on Runs { results { status } } } }"
        )
        return [run["status"] for run in self.ask(query, job=job)["results"]]

    def runs(self):
        """Newest first."""
        query = "{ runsOrError { ... on Runs { results { id jobName status tags { key value } } } } }"
        return self.ask(query)["results"]

    def backfill(self, partitions, config=None):
        """Of the job `backfill`, as its page launches it."""
        mutation = """mutation($it: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $it) {
            __typename ... on PythonError { message } } }"""
        selector = {"partitionSetName": "backfill_partition_set", "repositorySelector": _LOCATION}
        self.ask(mutation, it={"selector": selector, "partitionNames": partitions, "runConfigData": config or {}})

    def finished_backfill(self, seconds):
        """The status of the newest."""
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"

        def status():
            newest = self.ask(query)["results"][0]["status"]
            return newest != "REQUESTED" and newest

        return wait_for(status, seconds)

    def reexecute(self, run_id):
        mutation = """mutation($it: ReexecutionParams) { launchRunReexecution(reexecutionParams: $it) {
            __typename ... on PythonError { message } ... on LaunchRunSuccess { run { id } } } }"""
        return self.ask(mutation, it={"parentRunId": run_id, "strategy": "ALL_STEPS"})["run"]["id"]

    def partition_counts(self, asset):
        """Green, red, and those that Dagster's own guess calls unsynced."""
        query = """query($it: AssetKeyInput!) { assetNodeOrError(assetKey: $it) { ... on AssetNode {
            partitionStats { numMaterialized numFailed } staleStatusByPartition(partitions: %s) } } }"""
        keys = self.ask(
            "query($it: AssetKeyInput!) { assetNodeOrError(assetKey: $it) { ... on AssetNode { partitionKeys } } }",
            it={"path": [asset]},
        )["partitionKeys"]
        node = self.ask(query % json.dumps(keys), it={"path": [asset]})
        return *node["partitionStats"].values(), node["staleStatusByPartition"].count("STALE")


@contextlib.contextmanager
def browser_page(**options):
    """In headless Chromium, which can reach this machine alone."""
    flags = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page(**options)
        page.set_default_timeout(90_000)
        yield page


@contextlib.contextmanager
def serving(folder):
    ports = [f"--set=runtime.{name}_port={free_port()}" for name in ("dagster", "mlflow")]
    command = lob_command(folder, "ui", *ports)
    with running(command, stdout=subprocess.PIPE, cwd=folder.root) as process:
        yield Ui(*(process.stdout.readline().split()[1] for _ in range(2)))
        servers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in servers), 30)
