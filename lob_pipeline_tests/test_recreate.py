"""Recreating a book through the command, the API, the chain and the registry."""

import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lob_pipeline import api
from lob_pipeline.errors import LobError
from lob_pipeline.pipeline.choosing import choose_models
from lob_pipeline.recreation.models.ladder import Ladder
from lob_pipeline.stages.recreation.champions import best_by_side
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.tracking.tracker import embedded_uri
from lob_pipeline_tests.helpers import (
    SMALL,
    as_tables,
    champion_names,
    examples,
    fed,
    level_one,
    lob,
    select,
    simulated_days,
    sizes_of,
    small_folder,
)

MODELS = ("ladder", "lobrm_decay_t", "ridge", "xgboost", "last_seen", "median")
DAYS = simulated_days(6)
SYMBOL = DAYS[0].symbol
FUTURE = "SIMULATED-Z"
AS_FUTURE = "\n[symbols.{}.market]\nmultiplier = 10\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five days with depth, a sixth without, and a sixth of a stock and a future that never had any."""
    days = [*DAYS[:5], *(level_one(DAYS[5], symbol=symbol) for symbol in (SYMBOL, "SIMULATED-NEW", FUTURE))]
    folder = small_folder(tmp_path_factory.mktemp("recreate"), days, SMALL + AS_FUTURE.format(FUTURE))
    lob(folder, "run", "--only", "recreation", "--set", f"recreation.models={','.join(MODELS)}")
    return folder


def recreated(folder, out, *arguments):
    lob(folder, "recreate", *arguments, "--symbol", SYMBOL, "--out", out)
    return pd.read_parquet(next(out.glob("*.parquet")))


@pytest.mark.parametrize("model", MODELS)
def test_a_level_one_copy_gives_the_predictions_of_the_deep_file(folder, model, tmp_path):
    book = recreated(folder, tmp_path / "out", *level_one(DAYS[4]).write(tmp_path), "--model", model)
    scored = dict(select(folder, f"""SELECT time_ns, predicted_3 FROM predictions
        WHERE model = '{model}' AND side = 'bid' AND split = 'test'"""))  # fmt: skip
    at_trades = book[book.is_trade].set_index("time_ns").bid_size_3
    assert len(scored) > 50
    assert at_trades[list(scored)].tolist() == np.rint(list(scored.values())).tolist()
    assert book.is_trade.all() == (model in ("lobrm_decay_t", "ridge", "xgboost"))
    assert (
        (book.ask_size_2_low >= 0)
        & (book.ask_size_2_low <= book.ask_size_2)
        & (book.ask_size_2 <= book.ask_size_2_high)
    ).all()


def test_the_pair_is_lobster_shaped_marked_and_never_imported(folder, tmp_path):
    book = recreated(folder, tmp_path / "out", *DAYS[0].write(tmp_path), "--model", "ladder")
    messages, levels = (pd.read_csv(path, header=None) for path in sorted((tmp_path / "out").glob("*_5_recreated.csv")))
    assert book.look_ahead.all()
    assert (messages.shape, levels.shape) == ((len(book), 6), (len(book), 20))
    assert levels[[9, 19]].to_numpy().tolist() == book[["ask_size_3", "bid_size_5"]].to_numpy().tolist()
    assert ((levels[16] - levels[0] == 400) & (levels[2] - levels[18] == 400)).all()
    source = level_one(DAYS[0]).messages
    source = source[source[:, 0] >= book.time_ns[0]][1 : len(book)]
    assert np.array_equal(messages[[3, 4, 5]][1:], source[:, 3:])
    assert "recreated, not observed" in lob(tmp_path / "other", "ingest", tmp_path / "out", code=1)


def test_days_without_depth_flow_through_the_chain(folder):
    rows = select(folder, """SELECT symbol, day(date), day(fold_date), bool_or(look_ahead), ask_model
        FROM recreated_book GROUP BY ALL ORDER BY 1""")  # fmt: skip
    assert rows == [
        (SYMBOL, 11, 8, False, champion_names(folder)[0][0]),
        ("SIMULATED-NEW", 11, 8, False, "ladder_pooled"),
        (FUTURE, 11, None, False, "filter"),
    ]


def test_a_pool_of_stocks_serves_another_kind_of_instrument_only_by_name(folder):
    assert choose_models(folder, FUTURE, None, {}) == {}
    with pytest.warns(UserWarning, match="the filter is used"):
        api.recreator("SIMULATED-NEW", data=folder.root, currency="CNY", tick_size=1)
    assert choose_models(folder, FUTURE, "ladder_pooled", {})["ask"].info["symbols"] == [SYMBOL]


def test_the_champion_is_the_best_on_validation_and_a_variant_does_not_move_it(folder):
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    best = """SELECT arg_min(mlflow_run_id, mae_shares) FROM recreation_scores
        WHERE split = 'validation' AND side = 'ask' AND model IN ('ladder', 'last_seen', 'median')"""
    ((run_id,),) = select(folder, best)
    assert client.get_model_version_by_alias(f"{SYMBOL}-ask", "champion").run_id == run_id
    variant = ("--set", "recreation.samples.window=5", "--set", "recreation.models=median")
    lob(folder, "run", "--only", "recreation", "--to", "2024-03-08", *variant)
    assert client.get_model_version_by_alias(f"{SYMBOL}-ask", "champion").run_id == run_id


def test_the_alias_leaves_a_fold_that_is_retired(tmp_path):
    folder = small_folder(tmp_path, DAYS, 'recreation = { models = ["median"], samples.window = 10 }')

    def champion_after_run(*arguments, code=0):
        lob(folder, "run", "--only", "recreation", *arguments, code=code)
        client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
        version = client.get_registered_model(f"{SYMBOL}-bid").aliases.get("champion")
        return version and client.get_model_version(f"{SYMBOL}-bid", version).tags["fold_date"]

    assert champion_after_run() == "2024-03-11"
    assert champion_after_run("--to", "2024-03-08") == "2024-03-11"
    for thinned, left in ((DAYS[5:], "2024-03-08"), (DAYS[:5], None)):
        for day in thinned:
            dataclasses.replace(day, messages=day.messages[-3:], book=day.book[-3:]).write(folder.raw)
        assert champion_after_run() == left


def test_tables_the_api_and_the_pyfunc_in_a_new_process_agree_with_lobster_files(folder, tmp_path):
    trades, quotes = as_tables(DAYS[5])
    from_pair = recreated(folder, tmp_path / "pair", *level_one(DAYS[5]).write(tmp_path))
    trades.to_csv(tmp_path / "t.csv", index=False)
    quotes.to_parquet(tmp_path / "q.parquet")
    from_files = recreated(folder, tmp_path / "tables", tmp_path / "q.parquet", tmp_path / "t.csv")
    from_api = api.recreate(pa.table(trades), pa.table(quotes), SYMBOL, data=folder.root).to_pandas()
    pd.testing.assert_frame_equal(from_api, from_files)
    pd.testing.assert_frame_equal(*(book[book.is_trade].reset_index(drop=True) for book in (from_files, from_pair)))

    api.trades_and_quotes(trades, quotes).to_parquet(tmp_path / "in.parquet")
    script = f"""import mlflow, pandas
mlflow.set_tracking_uri({embedded_uri(folder)!r})
model = mlflow.pyfunc.load_model("models:/{SYMBOL}-ask@champion")
model.predict(pandas.read_parquet("in.parquet")).to_parquet("out.parquet")"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    loaded = pd.read_parquet(tmp_path / "out.parquet")
    assert np.array_equal(loaded[loaded.is_trade], from_api[from_api.is_trade][loaded.columns])


def test_a_folder_of_tables_and_other_margins(folder, tmp_path):
    for name, table in zip(("trades", "quotes"), as_tables(DAYS[5]), strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    book = recreated(folder, tmp_path / "out", tmp_path, "--set", "market.open_margin_minutes=0")
    assert book.time_ns[0] < 34_300e9
    paths = tmp_path / "trades.csv", str(tmp_path / "quotes.csv")
    pd.testing.assert_frame_equal(api.recreate(*paths, SYMBOL, data=folder.root, open_margin_minutes=0), book)


def test_the_pooled_model_is_announced_and_a_simulated_one_serves_no_real_stock(folder, tmp_path):
    def printed(symbol, *options, code=0):
        pair = level_one(DAYS[5], symbol=symbol).write(tmp_path)
        return lob(folder, "recreate", *pair, "--symbol", symbol, "--out", tmp_path / "out", *options, code=code)

    assert f"the pooled one, trained on {SYMBOL}. Did you mean '{SYMBOL}'?" in printed("SIMULATED-B")
    assert "ORCL gets the filter" in printed("ORCL")
    assert "SIMULATED-B gets the filter" in printed("SIMULATED-B", "--replace", "--set=market.currency=CNY")
    assert "simulated stocks say nothing" in printed("ORCL", "--model", "ladder_pooled", code=1)
    assert "Did you mean 'lobrm_" in printed(SYMBOL, "--model", "lobrm", code=1)


def test_the_live_champions_give_the_batchs_sizes(folder):
    trades, quotes = (table[table.time < 45_000] for table in as_tables(DAYS[5]))
    for symbol in (SYMBOL, "SIMULATED-NEW"):
        book = api.recreate(trades, quotes, symbol, data=folder.root)
        sizes, _ = fed(api.recreator(symbol, data=folder.root), api.trades_and_quotes(trades, quotes))
        assert np.array_equal(sizes, sizes_of(book))
    with pytest.raises(LobError, match="ridge needs a whole table"):
        api.recreator(SYMBOL, model="ridge", data=folder.root)


def test_a_call_says_when_the_champions_are_out_of_date(folder):
    settings = folder.settings_file.read_text()
    folder.settings_file.write_text(settings.replace("window = 10", "window = 5"))
    try:
        with pytest.warns(UserWarning, match="have changed since these models were trained"):
            api.recreator(SYMBOL, data=folder.root)
    finally:
        folder.settings_file.write_text(settings)


def test_an_empty_folder_gives_a_book_from_the_filter_and_stays_empty(tmp_path):
    trades, quotes = (table[table.time < 36_060] for table in as_tables(DAYS[0]))
    trades.to_csv(tmp_path / "t.csv", index=False)
    quotes.to_csv(tmp_path / "q.csv", index=False)
    files = tmp_path / "t.csv", tmp_path / "q.csv"
    printed = lob(tmp_path / "data", "recreate", *files, "--symbol", "XYZ", "--out", tmp_path / "out")
    assert "On our data its mean error" in printed
    assert "All rows rest on too little" in printed
    assert not (tmp_path / "data").exists()
    with pytest.warns(UserWarning) as warned:
        book = api.recreate(trades, quotes, "XYZ", data=tmp_path / "data")
        api.recreate(trades[:0], quotes.assign(ask_price=quotes.ask_price + 0.05), "XYZ", data=tmp_path / "data")
    for phrase in ("the filter is used", "rest on too little", "one tick in only 0%"):
        assert any(phrase in str(warning.message) for warning in warned)
    pd.testing.assert_frame_equal(book, pd.read_parquet(next((tmp_path / "out").glob("*.parquet"))))
    assert set(book.ask_model) == {"filter"}
    assert sizes_of(book).all()


def test_a_model_of_trade_times_is_champion_only_if_floors_are_its_only_rivals():
    def winner(**errors):
        slot = mock.Mock(date=DAYS[0].date)
        packages = [
            mock.Mock(
                slot=slot,
                skipped=None,
                arguments={"side": side, "model": name},
                info={"validation_mae_shares": error, "any_row": name != "ridge"},
            )
            for name, error in errors.items()
            for side in ("ask", "bid")
        ]
        return best_by_side(packages)["ask"].arguments["model"]

    assert winner(ridge=1, ladder=2, median=3) == "ladder"
    assert winner(ridge=1, ladder=3, median=2) == "median"
    assert winner(ridge=1, median=2) == "ridge"


def test_the_ladder_trains_once_for_both_sides_on_the_days_before_the_fold_too(tmp_path):
    folder = small_folder(tmp_path, DAYS, 'recreation = { models = ["ladder"], samples.window = 10 }')
    with mock.patch.object(Ladder, "fit", autospec=True, side_effect=Ladder.fit) as fit:
        lob(folder, "run", "--only", "recreation")
    assert [len(call.args[1]) for call in fit.call_args_list] == [4]
    scored = "SELECT mae_shares FROM {} WHERE model = 'ladder' AND split = 'test' {} ORDER BY side"
    at_trades = select(folder, scored.format("depth_scores", "AND times = 'trade'"))
    assert at_trades == select(folder, scored.format("recreation_scores", ""))


def test_a_users_model_reaches_the_tables_the_registry_and_the_report(tmp_path):
    settings = 'recreation = { models = ["mine:TopRatio"], samples.window = 10 }'
    folder = small_folder(tmp_path / "data", DAYS[:1], settings)
    code = folder.root / "mine.py"
    code.write_text(examples("python", "docs/recreate.md")[-1])
    run = "run", "--only", "recreation"
    lob(folder, *run)
    lob(folder, *run, "--set", "recreation.parameters.mine:TopRatio.quantile=0.9")
    sizes = "SELECT avg(predicted_2) FROM predictions WHERE model = 'mine:TopRatio' GROUP BY settings_id"
    (usual,), (higher,) = select(folder, f"{sizes} ORDER BY settings_id")
    assert higher > usual
    assert "mine:TopRatio" in Path(lob(folder, "report").strip()).read_text()

    source = code.read_text()
    code.unlink()
    client = mlflow.MlflowClient(embedded_uri(folder), embedded_uri(folder))
    champion = mlflow.pyfunc.load_model(client.get_model_version_by_alias(f"{SYMBOL}-ask", "champion").source)
    book = api.recreate(*as_tables(DAYS[1]), SYMBOL, data=folder.root)
    assert champion.predict(api.trades_and_quotes(*as_tables(DAYS[1]))).ask_size_3.equals(book.ask_size_3)

    code.write_text(source.replace("return []", "return 1 / 0"))
    assert re.search(r"ZeroDivisionError: .*mine.py, line \d+", lob(folder, *run, code=1))


def test_the_pool_leaves_out_simulated_stocks_and_with_a_future_in_it_is_no_default(tmp_path):
    folder = small_folder(tmp_path / "data", [DAYS[0], dataclasses.replace(DAYS[1], symbol="X")])
    lob(folder, "ingest")
    assert choose_models(folder, "NEW", None, {})["ask"].info["symbols"] == ["X"]
    folder.settings_file.write_text(SMALL + AS_FUTURE.format("X"))
    assert choose_models(folder, "NEW", None, {}) == {}
    folder.settings_file.write_text('recreation.pooled_symbols = ["X", "Y"]')
    with pytest.raises(LobError, match="names Y, but only these can be pooled: X"):
        choose_models(folder, "NEW", None, {})


def test_a_champion_of_earlier_settings_is_pointed_out(folder, tmp_path):
    copy = DataFolder.open(shutil.copytree(folder.root, tmp_path / "copy"))
    arguments = ("recreate", *level_one(DAYS[5]).write(tmp_path), "--symbol", SYMBOL, "--out", tmp_path / "out")
    assert "have changed" not in lob(copy, *arguments)
    copy.settings_file.write_text(SMALL.replace("window = 10", "window = 5"))
    assert "have changed" in lob(copy, *arguments)


def contents(out):
    return {path.name: path.read_bytes() for path in out.iterdir()}


def test_the_output_of_another_model_or_fold_is_replaced_only_when_asked(folder, tmp_path):
    out = tmp_path / "out"
    command = (folder, "recreate", *level_one(DAYS[5]).write(tmp_path), "--symbol", SYMBOL, "--out", out)
    assert "replace" not in lob(*command, "--model", "median").replace(str(tmp_path), "")
    first = contents(out)
    assert "These replace" in lob(*command, "--model", "median")
    assert "made by median, fold 2024-03-08, and this book by ridge" in lob(*command, "--model", "ridge", code=1)
    assert contents(out) == first

    (parquet,) = out.glob("*.parquet")
    pd.read_parquet(parquet).assign(fold_date=DAYS[0].date).to_parquet(parquet)
    assert "made by median, fold 2024-03-04" in lob(*command, "--model", "median", code=1)
    parquet.unlink()
    assert "made by an unknown model" in lob(*command, "--model", "median", code=1)
    assert "These replace" in lob(*command, "--model", "ridge", "--replace")
    assert set(pd.read_parquet(parquet).ask_model) == {"ridge"}


def test_the_pair_is_named_for_the_hours_that_it_holds(folder, tmp_path):
    def names(day, *options):
        recreated(folder, tmp_path / "out", *day.write(tmp_path), *options)
        return sorted(path.name.removeprefix(f"{SYMBOL}_{day.date}_") for path in (tmp_path / "out").glob("*.csv"))

    def pair(hours):
        return [f"{hours}_{kind}_5_recreated.csv" for kind in ("message", "orderbook")]

    day = DAYS[5]
    assert names(day) == pair("36000000_55800000")
    morning = day.messages[:, 0] < 43_200e9
    until_noon = dataclasses.replace(day, messages=day.messages[morning], book=day.book[morning])
    assert names(until_noon, "--set", "market.open_margin_minutes=0") == pair("34200000_43200000")


@pytest.mark.parametrize("as_pairs", [True, False])
def test_every_symbol_and_date_is_recreated_and_a_missing_one_spares_the_rest(folder, as_pairs, tmp_path):
    symbols = (SYMBOL, "SIMULATED-NEW")
    days = [level_one(day, symbol=symbol) for day in DAYS[3:] for symbol in symbols]
    (given := tmp_path / "in").mkdir()
    if as_pairs:
        for day in days:
            day.write(given)
    else:
        for index, name in enumerate(("trades", "quotes")):
            table = pd.concat(as_tables(day)[index].assign(symbol=day.symbol) for day in days)
            table.to_parquet(given / f"{name}.parquet", index=False)
    dates = ("2024-03-01", "2024-03-07", "2024-03-11")
    options = [f"--symbol={symbol}" for symbol in symbols] + [f"--date={date}" for date in dates]
    assert dates[0] in lob(folder, "recreate", given, *options, "--out", tmp_path / "out", code=1)
    expected = {f"{symbol}_{date}_recreated.parquet" for symbol in symbols for date in dates[1:]}
    assert {path.name for path in (tmp_path / "out").glob("*.parquet")} == expected
    lob(folder, "recreate", given, "--out", given / "all")
    assert len(list(given.glob("all/*.parquet"))) == len(days)


def test_a_day_that_lobster_files_cannot_hold_gets_only_its_parquet_file(folder, tmp_path):
    for name, table in zip(("trades", "quotes"), as_tables(DAYS[5]), strict=True):
        sizes = {column: table[column] / 1000 for column in table if column.endswith("size")}
        table.assign(**sizes, venue="Q").to_parquet(tmp_path / f"{name}.parquet")
    out = tmp_path / "out"
    for _ in range(2):  # the second time, its own output lies among the input
        printed = lob(folder, "recreate", tmp_path, "--symbol", SYMBOL, "--out", out, "--model", "last_seen")
    assert "Venue: Q." in printed
    assert "no LOBSTER pair" in printed
    (written,) = out.iterdir()
    assert (pd.read_parquet(written).ask_size_2 % 1).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model ridge --model median", "--model is given more than once"),
        ("--venue T --venue N", "--venue is given more than once"),
        ("--out elsewhere", "--out is given more than once"),
        ("--symbol SIMULATED-NEW --date 2024-03-11", "it has no symbol column"),
        ("--date 2024-03-08 --date 2024-03-11", "it has no dates"),
    ],
)
def test_a_repeated_option_that_cannot_be_followed_is_refused(folder, options, message, tmp_path):
    for name, table in zip(("trades", "quotes"), as_tables(DAYS[5]), strict=True):
        table.drop(columns="date").to_parquet(tmp_path / f"{name}.parquet")
    out = tmp_path / "out"
    assert message in lob(folder, "recreate", tmp_path, "--symbol", SYMBOL, "--out", out, *options.split(), code=1)
    assert not out.exists()
