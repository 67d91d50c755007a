"""Strategies as a user meets them: the class, the daily chain, the report and the Python API."""

import datetime as dt
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import mlflow
import numpy as np
import pandas as pd
import pytest

from benchmarks.known_quotes import as_day
from lob_pipeline import api
from lob_pipeline.errors import LobError
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline.trading.strategies.join import Join
from lob_pipeline.trading.strategies.order_flow import OrderFlow
from lob_pipeline.trading.strategies.tuning import fit_and_tune
from lob_pipeline.trading.summary import daily_sharpe, summarize
from lob_pipeline_tests.helpers import TINY, examples, level_one, lob, select, simulated_days, small_folder, snapshot
from lob_pipeline_tests.trading.markets import ADD, CANCEL, day_of, drill, settings

SYMBOL = "SIMULATED-A"
LEAN, LEARNERS, NOTEBOOK = examples("python", "docs/strategies.md")
NAMED = 'strategies = ["mine:Lean", "imbalance"]\n[trading.orders]\nmaker_fee = -0.002\n'
OWN = "FROM walk_forward_pnl WHERE strategy = 'mine:Lean'"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("strategies"), simulated_days(6), TINY + NAMED)
    (folder.root / "mine.py").write_text(LEAN)
    assert "realistic, exact queue" in lob(folder, "run", "--only", "trading")
    return folder


def test_it_walks_forward_beside_ppo_into_the_views_mlflow_and_the_report(folder):
    walked = select(folder, "SELECT strategy, count(*) FROM walk_forward_pnl GROUP BY ALL ORDER BY ALL")
    assert walked == [("imbalance", 4), ("mine:Lean", 2), ("ppo", 4)]
    balance = "SELECT net_cash, spread_cash + move_cash - fee_cash, fills FROM walk_forward_pnl"
    net, parts, fills = np.array(select(folder, balance)).T
    assert parts == pytest.approx(net)
    assert select(folder, "SELECT count(*), round(-sum(side * size * price + fee_cash), 6) FROM fills") == [
        (fills.sum(), pytest.approx(net.sum()))
    ]
    ((best, chosen),) = select(
        folder, "SELECT max(validation_net_cash), max(validation_net_cash) FILTER (chosen) FROM strategy_trials"
    )
    client = mlflow.MlflowClient(embedded_uri(folder))
    run = client.get_run(select(folder, f"SELECT mlflow_run_id {OWN}")[0][0]).data
    assert best == chosen == run.metrics["chosen_validation_net_cash"]
    assert [(run.metrics["test_realistic_net_cash"],)] == select(folder, f"SELECT net_cash {OWN} AND date = fold_date")
    assert "mine:Lean" in (page := Path(lob(folder, "report").strip()).read_text())
    assert f"A figure of {SYMBOL}: trading" in page


def test_the_api_gives_the_stored_numbers_and_writes_nothing(folder):
    before = snapshot(folder)
    stored = dict(select(folder, f"SELECT date, net_cash {OWN}"))
    result = api.backtest("mine:Lean", SYMBOL, data=folder.root)
    assert result.net_cash == stored[dt.date(2024, 3, 8)] != 0
    assert api.backtest(result.strategy, SYMBOL, "2024-03-11", data=folder.root).net_cash == stored[max(stored)]
    replayed = api.replay(result.orders.query("kind != 'close'"), SYMBOL, "2024-03-08", data=folder.root)
    made = result.fills.query("is_maker")[["order", "time_ns", "price", "size"]]
    pd.testing.assert_frame_equal(replayed[list(made)][: len(made)], made)
    with pytest.raises(LobError, match="no fold that fits and tunes before 2024-03-05"):
        api.backtest("mine:Lean", SYMBOL, "2024-03-05", data=folder.root)
    with pytest.raises(LobError, match="Did you mean 'join'"):
        api.backtest("jion", SYMBOL, data=folder.root)
    exec(LEAN + NOTEBOOK.replace("SIMULATED-SIGNAL", SYMBOL).replace("data/demo", str(folder.root)), {})
    assert snapshot(folder) == before


def test_an_edit_refreshes_it_and_a_missing_module_retires_nothing(folder):
    module = folder.root / "mine.py"
    volumes = f"SELECT volume {OWN} ORDER BY date"
    first = select(folder, volumes)
    module.unlink()
    assert "nothing new to compute" in lob(folder, "run", "--only", "trading")
    assert select(folder, volumes) == first
    module.write_text(LEAN.replace("market.cancel(order.id)", "market.limit(BUY, 20.001, 1)"))
    assert f"on the grid, as round(price / market.tick) * market.tick is. ({module}, line 14)" in " ".join(
        lob(folder, "run", "--only", "trading", code=1, COLUMNS="999").split()
    )
    assert select(folder, volumes) == []
    module.write_text(LEAN)
    lob(folder, "run", "--only", "trading")
    assert select(folder, volumes) == first


@drill
def test_a_setting_that_is_given_makes_a_variant_and_is_not_tuned(folder):
    lob(folder, "run", "--only", "trading", "--set", "trading.parameters.mine:Lean.enter=0.2")
    assert select(folder, "SELECT settings FROM strategy_trials WHERE settings_id <> 'quick'") == [("{}",)]
    assert "no strategy 'jion'" in lob(folder, "run", "--set", "trading.parameters.jion.enter=1", code=1)


class Fitted(api.Strategy):
    share: float = 1
    grid: ClassVar = {"share": [0.5, 2]}

    def fit(self, train, validation):
        self.usual = np.array([day.sizes(api.BUY)[:, 0].mean() for day in train])
        self.count = np.int64(len(train))

    def net_cash(self, day):
        return -abs(self.share - 1.9)


def test_a_day_without_depth_can_be_played_under_price_features(tmp_path):
    deep, shallow = simulated_days(2, rows=8000)
    folder = small_folder(tmp_path, [deep, level_one(shallow)], TINY)
    lob(folder, "ingest")

    def net_cash(**settings):
        played = api.backtest("join", deep.symbol, shallow.date, fit=False, settings=settings, data=folder.root)
        return played.summary.net_cash

    assert net_cash(**{"trading.ppo.price_features": True}) == net_cash() != 0


def test_what_fit_learns_and_tuning_chooses_is_stored(tmp_path):
    day = day_of([(5, ADD, 5, 300, 2000, 1)])
    fit_and_tune(Fitted(), [day], [day]).strategy.save(tmp_path)
    loaded = Fitted()
    loaded.load(tmp_path)
    assert (loaded.usual.tolist(), loaded.count, loaded.share) == ([500], 1, 2)
    loaded.model = object()
    with pytest.raises(LobError, match=r"Fitted\.model .* extend `save` and `load`"):
        loaded.save(tmp_path)
    with pytest.raises(LobError, match="Did you mean 'share'"):
        Fitted(shares=1)
    with pytest.raises(LobError, match=r"levels cannot be 1\.5"):
        Fitted(levels=1.5)


def test_numba_may_not_drop_a_fraction_or_guess_at_an_attribute():
    class Truncates(api.Strategy):
        compiled = True
        total = 0

        def on_book(self, market):
            self.total += market.mid

    class Mistyped(Truncates):
        def on_book(self, market):
            self.total = self.totl

    for kind, message in ((Truncates, "total is given a fraction"), (Mistyped, "named 'totl'")):
        with pytest.raises(LobError, match=message):
            kind().trade(day_of([]))


def test_order_flow_by_hand():
    leans = []

    class Watched(OrderFlow):
        def lean(self, market):
            leans.append(super().lean(market))
            return leans[-1]

    Watched(compiled=False, memory_seconds=0.1).trade(
        day_of([(5, ADD, 5, 200, 2000, 1), (105, CANCEL, 11, 100, 2001, -1)])
    )
    flow = 200 / np.e + 100
    assert leans == pytest.approx([0, 200 / (200 + 400), flow / (flow + 350)])


@drill
def test_the_front_of_the_queue_flatters_and_a_cautious_estimate_does_not():
    day = as_day(simulated_days(rows=200_000)[0])
    always = Join(enter=-1, leave=-1, inventory=1000)
    front, exact, cautious = (
        len(always.trade(replace(day, settings=settings(queue=queue))).fills)
        for queue in ("front", "exact", "cautious")
    )
    assert front > exact > cautious > 0


def test_drawdown_spans_days_and_seeds_are_averaged():
    days = pd.DataFrame({"date": [1, 2, 3], "net_cash": [2.0, -3, 4], "high_cash": [5, 1, 4], "low_cash": [0, -4, -3]})
    days = days.assign(drawdown_cash=[3, 5, 3], resting_orders=[10, 30, 0], fill_rate=[0.5, 0.1, None], seed=0)
    blank = ["fills", "spread_cash", "move_cash", "fee_cash", "queue_seconds", "filled_orders", "volume"]
    blank += [f"markout_{later}" for later in ("1ms", "10ms", "100ms", "1s", "10s", "1min")]
    days = days.assign(**dict.fromkeys(blank, 1), queue_model="exact")
    summary = summarize(days)
    assert (summary.drawdown_cash, summary.fill_rate) == (5 + 4, pytest.approx(0.2))
    assert (summary.sharpe, summary.sharpe_low) == (pytest.approx(1 / 13**0.5), None)
    assert summarize(pd.concat([days, days.assign(seed=1, net_cash=0.0)])).net_cash == 1.5


@pytest.mark.parametrize("true_sharpe", [0, 0.5])
def test_the_sharpe_interval_covers_the_truth(true_sharpe):
    samples = np.random.default_rng(0).normal(true_sharpe, 1, (1000, 20))
    intervals = [daily_sharpe(profits)[1] for profits in samples]
    assert 0.94 < np.mean([low < true_sharpe < high for low, high in intervals]) < 0.985
