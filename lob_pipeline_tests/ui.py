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

from lob_pipeline.stages.chain import CHAIN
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

    def backfill(self, partitions):
        """Of every asset but the studies."""
        names = ["pooled_model", *(asset for group in CHAIN if group != "studies" for asset in CHAIN[group])]
        mutation = """mutation($it: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $it) {
            __typename ... on PythonError { message } } }"""
        self.ask(mutation, it={"assetSelection": [{"path": [name]} for name in names], "partitionNames": partitions})

    def finished_backfill(self, seconds):
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"

        def status():
            return next((each["status"] for each in self.ask(query)["results"] if each["status"] != "REQUESTED"), None)

        return wait_for(status, seconds)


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
def serving(folder, program=None):
    ports = [f"--set=runtime.{name}_port={free_port()}" for name in ("dagster", "mlflow")]
    command = lob_command(folder, "ui", *ports)
    with running([program or command[0], *command[1:]], stdout=subprocess.PIPE, cwd=folder.root) as process:
        yield Ui(*(process.stdout.readline().split()[1] for _ in range(2)))
        servers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in servers), 30)
