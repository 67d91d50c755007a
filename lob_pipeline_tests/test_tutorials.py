"""Each tutorial, with its own settings and commands."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from lob_pipeline.cli import ui
from lob_pipeline.errors import LobError
from lob_pipeline_tests.formats.test_formats import assert_has_its_rows, unpack
from lob_pipeline_tests.helpers import (
    ROOT,
    TINY,
    as_tables,
    catch_up,
    examples,
    free_port,
    lob,
    select,
    simulated_days,
    small_folder,
)

QUICKER = "recreation.lobrm.epochs = 1\ntrading.ppo = { steps = 2048, checkpoints = 1 }\n"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs the tutorial whose heading has these words, in an empty home folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Downloads").mkdir()

    def run(heading, more_settings="", days=()):
        (text,) = (part for part in (ROOT / "docs/tutorials.md").read_text().split("\n## ") if heading in part[:60])
        blocks = dict(re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL))
        folder = tmp_path / "data"
        if "toml" in blocks:
            folder = small_folder(folder, days, blocks["toml"] + more_settings)
        for program, *words in map(shlex.split, blocks["sh"].replace("~", str(tmp_path)).splitlines()):
            if program == "export":
                monkeypatch.syspath_prepend(words[0].removeprefix("PYTHONPATH="))
            elif words != ["ui"]:
                lob(folder, *words)
        return folder

    return run


def test_from_a_databento_file_to_a_report(follow, market_data, tmp_path):
    sample = market_data / "vendors/databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
    shutil.copy(sample, tmp_path / "Downloads/esh4.mbo.dbn.zst")
    folder = follow("Databento", QUICKER)
    assert re.search(r"ESH4.*ladder misses .*join (nets|never)", (folder.root / "report.html").read_text(), re.DOTALL)
    assert (folder.root / "plot.png").exists()
    assert "US stock's fee" not in (folder.root / "report.html").read_text()


def test_a_future_that_is_left_with_a_stocks_settings_is_named(tmp_path):
    folder = small_folder(tmp_path / "future")
    for name, table in zip(("trades", "quotes"), as_tables(simulated_days(rows=3000)[0]), strict=True):
        table.assign(symbol="ESH4", venue="GLBX").to_csv(folder.raw / f"{name}.csv", index=False)
    assert re.search(r"taken for US stocks.*\n +ESH4", lob(folder, "ingest"))
    folder.settings_file.write_text("market.multiplier = 50")
    assert "taken for US stocks" not in lob(folder, "ingest")


def test_a_future_that_is_left_with_a_stocks_fee_is_named(tmp_path):
    settings = f"{TINY}[market]\nmultiplier = 50\n"
    folder = small_folder(tmp_path, simulated_days(rows=8000), settings)
    for fee, is_named in (("", True), ("[trading.rules]\nfee = 0.003", False)):
        folder.settings_file.write_text(settings + fee)
        assert ("US stock's fee" in lob(folder, "run", "--only", "trading")) == is_named
        lob(folder, "report")
        assert ("US stock's fee" in (folder.root / "report.html").read_text()) == is_named


def test_from_wrds_files_to_recreated_books(follow, market_data, tmp_path):
    shutil.copytree(market_data / "vendors/wrds", tmp_path / "Downloads/taq")
    follow("WRDS")
    assert sorted(path.name for path in tmp_path.glob("books/*.parquet")) == [
        "XXX_2018-01-02_recreated.parquet",
        "XXX_2018-01-03_recreated.parquet",
    ]


def test_ones_own_code_follows_the_schedule(follow, tmp_path, monkeypatch):
    (tmp_path / "research").mkdir()
    for module, page, base in (("my_strategy", "strategies", "(Strategy)"), ("my_model", "recreate", "(Model)")):
        (code,) = (block for block in examples("python", f"docs/{page}.md") if base in block)
        (tmp_path / f"research/{module}.py").write_text(code)
    days = simulated_days(6, rows=8000)
    small = "recreation.samples.window = 10\ntrading.segments.length = 500\nruntime.quiet_seconds = 0\n"
    folder = follow("own strategy", QUICKER + small, days[:5])
    days[5].write(folder.raw)
    catch_up(folder, monkeypatch)
    assert select(folder, "FROM walk_forward_pnl WHERE strategy = 'my_strategy:Lean' AND day(date) = 11")
    assert select(folder, "FROM walk_forward_scores WHERE model = 'my_model:TopRatio' AND day(date) = 11")


def test_the_uis_servers_find_the_code_that_the_shell_does(tmp_path, monkeypatch):
    """They have another working folder, so neither a relative PYTHONPATH nor the shell's own would reach them."""
    names = 'trading.strategies = ["beside:A", "relative:B", "nowhere:C"]'
    folder = small_folder(tmp_path / "data", settings=names)
    (tmp_path / "research").mkdir()
    for file in ("beside.py", "research/relative.py", "json.py"):
        (tmp_path / file).write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*filter(None, sys.path), "research"])

    def server(folder, name, arguments, port, environment):
        command = [sys.executable, "-c", "import beside, relative; from json import loads"]
        subprocess.run(command, cwd=folder.dagster, env=os.environ | environment, check=True)
        raise LobError("It would have started.")

    monkeypatch.setattr(ui, "_server", server)
    monkeypatch.setattr(ui.signal, "signal", lambda *_: None)
    ports = [f"--set=runtime.{name}_port={free_port()}" for name in ("dagster", "mlflow")]
    printed = lob(folder, "ui", *ports, code=1)
    assert "It would have started." in printed
    assert re.findall(r"There is no module '(\w+)'", printed) == ["nowhere"]


def test_the_command_that_upgrades_a_folder_says_so(tmp_path):
    folder = unpack(1, tmp_path)
    assert f"Upgraded {folder.root} from data format 1 to " in lob(folder, "status")
    assert "Upgraded" not in lob(folder, "sql", "FROM days")


def test_upgrading(follow, tmp_path):
    folder = unpack(1, tmp_path / "data")
    follow("Upgrading")
    assert_has_its_rows(folder)
