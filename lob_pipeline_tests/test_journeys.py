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

import pytest
from gymnasium.utils.env_checker import check_env as check_for_gymnasium
from numba.core.caching import InTreeCacheLocator
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from lob_pipeline import api
from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.helpers import (
    DRILLS,
    ROOT,
    SMALL,
    as_tables,
    examples,
    level_one,
    lob,
    select,
    simulated_days,
    small_folder,
)

SETTINGS = "runtime.workers = 1" + SMALL.replace('"lobrm_decay_t", "ridge"', '"ladder"')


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
    copy_compiled_kernels(user.packages)
    return user


def copy_compiled_kernels(packages):
    """Those that earlier tests have compiled. Numba names their folder after the path of the source."""
    for cache in ROOT.glob("lob_pipeline/**/__pycache__/numba-*/*"):
        digest = packages / cache.parent.relative_to(ROOT)
        shutil.copytree(
            cache, digest / InTreeCacheLocator.get_suitable_cache_subpath(digest.parent), dirs_exist_ok=True
        )


@pytest.fixture(scope="module")
def demo(newcomer):
    folder = small_folder(newcomer.home / "data/demo", settings=SETTINGS)
    shorter = "from lob_pipeline.cli import demo, main; demo._ROWS = 30_000; main()"
    printed = newcomer.run("lob", "demo") if DRILLS else newcomer.run("python", "-c", shorter, "demo")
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


def test_every_command_in_the_docs(newcomer, demo, monkeypatch):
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
    monkeypatch.chdir(home)
    for _, name, *arguments in commands:
        lob(folder, name, *arguments, *{"study": ["--estimate"], "ui": ["--help"]}.get(name, []))
    assert select(folder, "SELECT count(*) FROM walk_forward_scores") == [(4,)]
    assert len(list((home / "recreated").glob("*"))) == 3


def test_a_model_of_ones_own(newcomer, tmp_path):
    models = newcomer.packages / "lob_pipeline/recreation/models"
    (models / "top_ratio.py").write_text(*examples("python", "docs/architecture.md"))
    line = re.search(r'`("top_ratio": .*?)`', (ROOT / "docs/architecture.md").read_text())[1]
    register = models / "__init__.py"
    register.write_text(register.read_text().replace("MODELS = {", f"MODELS = {{{line}"))
    folder = small_folder(tmp_path, simulated_days(), SETTINGS)
    arguments = "run", "--data", folder.root, "--only", "recreation", "--set", "recreation.models=top_ratio"
    newcomer.run("lob", *arguments)
    assert select(folder, "SELECT DISTINCT model FROM recreation_scores") == [("top_ratio",)]
    assert "top_ratio" in Path(newcomer.run("lob", "report", "--data", folder.root).strip()).read_text()

    (models / "top_ratio.py").write_text((models / "top_ratio.py").read_text().replace("return []", "return 1 / 0"))
    assert re.search(r"ZeroDivisionError: .*top_ratio.py, line 17\)", newcomer.run("lob", *arguments, code=1))


@pytest.mark.skipif(not DRILLS, reason="trading/test_strategies.py runs the same example without the wheel")
def test_a_strategy_of_ones_own(newcomer, tmp_path):
    code = examples("python", "docs/strategies.md")[0]
    assert len(code.splitlines()) < 30
    named = examples("toml", "docs/strategies.md")[0].replace('"join", ', "").replace("[trading]", "")
    folder = small_folder(tmp_path, simulated_days(6), SETTINGS + named)
    (folder.root / "code").mkdir()
    (folder.root / "code/mine.py").write_text(code)
    assert "mine:Lean" in newcomer.run("lob", "run", "--data", folder.root, "--only", "trading")
    for view in ("walk_forward_pnl", "orders", "fills", "trades", "strategy_trials"):
        assert select(folder, f"FROM {view} WHERE strategy = 'mine:Lean'")
    assert "mine:Lean" in Path(lob(folder, "report").strip()).read_text()


def test_a_schedule_that_is_not_cron(tmp_path):
    folder = small_folder(tmp_path, settings='runtime.schedule = "6am"')
    assert "runtime.schedule cannot be '6am'" in lob(folder, "ui", code=1)


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = lob(DataFolder.open(tmp_path), "ui", "--set", f"runtime.dagster_port={port}", code=1)
    assert f"Port {port} is in use" in printed
