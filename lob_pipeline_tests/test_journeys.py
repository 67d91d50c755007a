"""A newcomer's first hour, as the docs tell it, on a built wheel that is installed outside the checkout."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import py7zr
import pytest
from gymnasium.utils.env_checker import check_env as check_for_gymnasium
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from lob_pipeline import api
from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.helpers import (
    ROOT,
    SMALL,
    as_tables,
    examples,
    level_one,
    lob,
    select,
    simulated_days,
    small_folder,
    wait_for,
)
from lob_pipeline_tests.ui import browser_page, serving

SETTINGS = SMALL.replace('"lobrm_decay_t", "ridge"', '"ladder"')


class Newcomer:
    def __init__(self, home):
        self.home, self.programs = home, home / "venv/bin"
        self.packages = Path(sysconfig.get_path("purelib", vars={"base": home / "venv"}))

    def run(self, program, *arguments, code=0):
        environment = os.environ | {"HOME": str(self.home)}
        done = subprocess.run(
            [self.programs / program, *arguments], cwd=self.home, env=environment, capture_output=True, text=True
        )
        assert done.returncode == code, (arguments, done.stdout + done.stderr)
        return done.stderr if code else done.stdout


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """The wheel's dependencies are those of this environment, which saves installing them twice."""
    user = Newcomer(tmp_path_factory.mktemp("home"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", user.home, ROOT], check=True)
    venv.create(user.home / "venv", symlinks=True)
    install = ["--python", user.programs / "python", "install", "--no-deps", "--no-index", *user.home.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (user.packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(user.packages) in user.run("python", "-c", "import lob_pipeline; print(lob_pipeline.__file__)")
    return user


@pytest.fixture(scope="module")
def demo(newcomer):
    folder = small_folder(newcomer.home / "data/demo", settings=SETTINGS)
    printed = newcomer.run("lob", "demo")
    assert re.search(r"SIMULATED-SIGNAL .* ladder ", printed)
    assert "All of this data is simulated" in printed
    return folder


def test_the_notebook_examples(newcomer, demo):
    code = "\n".join(examples("python", "docs/python.md"))
    checks = "assert len(scores) == 4 and (ask_side.ask_size_2 == book.ask_size_2).all() and finished"
    newcomer.run("python", "-c", f"{code}\n{checks}")


@pytest.mark.filterwarnings("ignore:.*(WARN|unconventional)")
def test_the_environment_passes_both_checkers(demo):
    market = api.trading_env("simulated-signal", data=demo.root)
    check_for_gymnasium(market, skip_render_check=True)
    check_for_sb3(market)


def test_every_command_in_the_docs(newcomer, demo):
    """`lob study` only estimates here, and `lob ui` has a test of its own."""
    days, home = simulated_days(6), newcomer.home
    folder = small_folder(home / "data", settings=SETTINGS)
    for day in days[:5]:
        day.write(home / "Downloads/lobster")
    level_one(days[5]).write(home / "level1")
    for table, name in zip(as_tables(days[5]), ("trades", "quotes"), strict=True):
        table.to_csv(home / f"{name}.csv", index=False)
    script = "".join(examples("sh")).replace("~", str(home)).replace("INTC", days[0].symbol).replace("&&", "\n")
    commands = [shlex.split(line, comments=True) for line in script.splitlines() if line.strip().startswith("lob ")]
    assert {command[1] for command in commands} >= {"run", "sql", "study", "report", "recreate", "status", "prune"}
    for _, name, *arguments in commands:
        newcomer.run("lob", name, *arguments, *{"study": ["--estimate"], "ui": ["--help"]}.get(name, []))
    assert select(folder, "SELECT count(*) FROM walk_forward_scores") == [(4,)]
    assert len(list((home / "recreated").glob("*"))) == 3


def test_a_model_of_ones_own(newcomer, tmp_path):
    models = newcomer.packages / "lob_pipeline/recreation/models"
    (models / "top_ratio.py").write_text(*examples("python", "docs/architecture.md"))
    line = re.search(r'`("top_ratio": .*?)`', (ROOT / "docs/architecture.md").read_text())[1]
    register = models / "__init__.py"
    register.write_text(register.read_text().replace("MODELS = {", f"MODELS = {{{line}"))
    folder = small_folder(tmp_path, simulated_days())
    arguments = "run", "--data", folder.root, "--only", "recreation", "--set", "recreation.models=top_ratio"
    newcomer.run("lob", *arguments)
    assert select(folder, "SELECT DISTINCT model FROM recreation_scores") == [("top_ratio",)]
    assert "top_ratio" in Path(newcomer.run("lob", "report", "--data", folder.root).strip()).read_text()

    (models / "top_ratio.py").write_text((models / "top_ratio.py").read_text().replace("return []", "return 1 / 0"))
    assert re.search(r"ZeroDivisionError: .*top_ratio.py, line 17\)", newcomer.run("lob", *arguments, code=1))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_an_archive_is_backfilled_from_the_ui_with_a_changed_setting(newcomer, tmp_path):
    folder = small_folder(tmp_path / "data")
    with py7zr.SevenZipFile(folder.raw / "download.7z", "w", filters=[{"id": py7zr.FILTER_COPY}]) as archive:
        for path in (path for day in simulated_days(6) for path in day.write(tmp_path)):
            archive.write(path, path.name)
    with serving(folder, newcomer.programs / "lob") as ui, browser_page() as page:
        page.goto(f"{ui.dagster}/asset-groups~group:market or group:trading/")
        page.get_by_role("button", name="Materialize all (6)").click()
        page.get_by_placeholder("ex: 2007").fill("[2024-03-04...2024-03-11]")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="All", exact=True).last.click()
        page.get_by_text("Config", exact=True).click()
        page.get_by_role("button", name="Add config").click()
        editor = page.get_by_role("dialog").last.locator(".CodeMirror")
        editor.evaluate("(editor, text) => editor.CodeMirror.setValue(text)", examples("yaml", "docs/operations.md")[0])
        page.get_by_role("button", name="Save config").click()
        page.get_by_role("button", name="Launch").click()
        page.get_by_text("Launch runs to materialize").wait_for(state="detached")

        page.goto(f"{ui.dagster}/automation")
        assert not ui.is_scheduled()
        page.locator("label[class*=formatSwitch]").first.click()
        wait_for(ui.is_scheduled)

        assert ui.finished_backfill(300) == "COMPLETED_SUCCESS"
        page.goto(ui.mlflow)
        page.get_by_text("Model training", exact=True).first.click()
        page.get_by_role("link", name="trading", exact=True).click()
        page.get_by_text("SIMULATED-A 2024-03").first.wait_for()
        page.goto(f"{ui.dagster}/assets/ppo_policies?view=partitions&partition=2024-03-11|SIMULATED-A")
        page.goto(page.locator('a[href*="/experiments/"]').first.get_attribute("href"))
        page.get_by_text("trading.rules.fee").wait_for()
    paid = "SELECT DISTINCT settings_id[:6], round((gross_ticks - net_ticks) / trades, 6) FROM daily_pnl"
    assert select(folder, f"{paid} WHERE fill_model = 'realistic'") == [("quick-", 0.2)]


def test_a_schedule_that_is_not_cron(tmp_path):
    folder = small_folder(tmp_path, settings='runtime.schedule = "6am"')
    assert "runtime.schedule cannot be '6am'" in lob(folder, "ui", code=1)


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = lob(DataFolder.open(tmp_path), "ui", "--set", f"runtime.dagster_port={port}", code=1)
    assert f"Port {port} is in use" in printed
