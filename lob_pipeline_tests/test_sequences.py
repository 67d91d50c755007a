"""Whatever happens to a data folder, one catch-up gives it the results of a fresh one, and no good day is lost."""

import contextlib
import dataclasses
import random
import shutil

import numpy as np
import pytest

from lob_pipeline.defs.instance import open_instance
from lob_pipeline_tests.dagster_oracle import assert_shows_the_store
from lob_pipeline_tests.helpers import (
    DRILLS,
    TINY,
    catch_up,
    champion_names,
    lob,
    select,
    simulated_days,
    small_folder,
    walk_forward,
)

VERSIONS = [simulated_days(8, rows=8000, seed=seed) for seed in range(2)]  # each day, and its correction
EDITS = [  # of lob.toml, each of which can be made and undone
    ('"quick"', '"standard"'),
    ('"ridge", "median"', '"median", "last_seen"'),
    ("samples.window = 10", "samples.window = 8"),
    ("[trading]\n", "[trading]\nrules.fee = 0.001\n"),
    ("[recreation]\n", '[recreation]\nretrain = "month"\n'),
]
GUESTS = ["recreation.models=last_seen", "recreation.models=median", "trading.seeds=1", "trading.states=201"]
HARMS = [
    lambda path: path.unlink(),
    lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
]


class User:
    """Does things at random, and remembers what the folder should hold."""

    def __init__(self, root, seed):
        self.luck = random.Random(seed)
        self.folder = small_folder(root, settings=TINY)
        self.good = {}  # the last sound delivery of each day
        self.edits = set()
        self.done = []

    @property
    def settings(self):
        text = TINY
        for old, new in sorted(self.edits):
            assert old in text
            text = text.replace(old, new)
        return text

    def lob(self, *arguments):
        self.done.append(arguments)
        lob(self.folder, *arguments, code=None)

    def a_date(self):
        return self.luck.choice(VERSIONS[0]).date

    def deliver(self, index=None):
        index = self.luck.randrange(8) if index is None else index
        self.good[index] = self.luck.choice(VERSIONS)[index]
        self.good[index].write(self.folder.raw)

    def deliver_broken(self):
        self.lob("ingest")  # a file that is overwritten before any command has seen it was never delivered
        day = self.good[self.luck.choice(sorted(self.good))]
        broken = [
            dataclasses.replace(day, book=day.book[:-50]),
            dataclasses.replace(day, book=day.book[:-50], messages=day.messages[:-50]),
            dataclasses.replace(day, book=np.roll(day.book, 1, axis=0)),
        ]
        self.luck.choice(broken).write(self.folder.raw)

    def archive_the_inbox(self):
        self.lob("ingest")
        shutil.rmtree(self.folder.raw)
        self.folder.raw.mkdir()

    def edit_settings(self):
        self.edits ^= {self.luck.choice(EDITS)}
        self.folder.settings_file.write_text(self.settings)

    def run(self):
        self.lob("run", *self.luck.choice([[], [], ["--own-fold"], ["--to", self.a_date()]]))

    def walk(self):
        first, last = sorted([self.a_date(), self.a_date()])
        self.lob("run", "--from", first, "--to", last)

    def try_something(self):
        self.lob(
            "run", "--set", self.luck.choice(GUESTS), *self.luck.choice([[], ["--own-fold"], ["--from", "2024-03-01"]])
        )

    def damage_results(self):
        files = sorted(path for path in self.folder.results.glob("*/symbol=SIM*/**/*.*") if path.is_file())
        for path in self.luck.sample(files, min(3, len(files))):
            self.luck.choice(HARMS)(path)

    def damage_a_database(self):
        with contextlib.suppress(FileNotFoundError):
            self.luck.choice(HARMS)(
                self.luck.choice([self.folder.imported / "ledger.sqlite", self.folder.mlflow_database])
            )

    def prune(self):
        self.lob("prune")

    def act(self, times):
        actions = [self.deliver, self.deliver_broken, self.archive_the_inbox, self.edit_settings, self.run, self.walk]
        actions += [self.try_something, self.damage_results, self.damage_a_database, self.prune]
        for action in self.luck.sample(actions * 2, times):
            self.done.append(action.__name__)
            action()


@pytest.mark.parametrize("seed", range(40 if DRILLS else 1))
def test_after_any_sequence_one_catch_up_gives_a_fresh_folders_results(seed, tmp_path, monkeypatch):
    user = User(tmp_path / "used", seed)
    for index in user.luck.sample(range(8), 6):
        user.deliver(index)
    user.run()
    user.act(14)
    catch_up(user.folder, monkeypatch)
    lob(user.folder, "prune")

    fresh = small_folder(tmp_path / "fresh", user.good.values(), user.settings)
    lob(fresh, "run", "--from", "2024-03-01")
    days = "SELECT date, status, rows, ticks, snapshots FROM days ORDER BY date"
    assert select(user.folder, days) == select(fresh, days), user.done
    assert walk_forward(user.folder) == walk_forward(fresh) != set(), user.done
    assert champion_names(user.folder) == champion_names(fresh), user.done
    assert {path.name for path in user.folder.imported.glob("*/*.parquet")} >= {
        path.name for path in fresh.imported.glob("*/*.parquet")
    }
    assert "Damage" not in lob(user.folder, "status")
    with open_instance(user.folder) as instance:
        assert_shows_the_store(instance, user.folder)
