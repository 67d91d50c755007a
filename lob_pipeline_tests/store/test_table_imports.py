"""Days that are joined from pieces of tables, as files come and go and the rules of importing change."""

import datetime as dt
import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

from lob_pipeline.configuration import Configuration
from lob_pipeline.errors import LobError
from lob_pipeline.market.schema import book_columns
from lob_pipeline.pipeline.pipeline import Pipeline
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.pruning import prune
from lob_pipeline_tests.formats.tables import neutral_table, read_day
from lob_pipeline_tests.helpers import DATE, as_tables, simulated_days

DAY = simulated_days(rows=2000)[0]
TABLE = neutral_table(DAY.symbol, DATE, DAY.messages, DAY.book[:, :4])
CORRECTED = TABLE.assign(ask_size_1=TABLE.ask_size_1 + 1)
TIE = int(np.flatnonzero(np.diff(DAY.messages[:, 0]) == 0)[300]) + 1  # a row with the time of the one before


@pytest.fixture
def folder(tmp_path):
    return DataFolder.open(tmp_path / "data")


def deliver(folder, replace=False, **tables):
    """None removes the file."""
    for name, table in tables.items():
        path = folder.raw / f"{name}.parquet"
        path.unlink() if table is None else table.to_parquet(path)
    return Imports(folder).run([folder.raw], replace=replace)


def asks(folder):
    return read_day(folder, DAY.symbol)[0].ask_size_1.tolist()


def error(folder):
    return Imports(folder).days(DAY.symbol)[DATE].error


@pytest.mark.parametrize(
    "parts", [(TABLE[:TIE], TABLE[TIE:]), (TABLE[:TIE], TABLE[50:]), (TABLE[50:TIE], TABLE), (TABLE, TABLE)]
)
def test_a_day_may_span_files_that_come_and_go(parts, folder):
    deliver(folder, a=parts[1])
    assert deliver(folder, a=None, b=parts[0]).refused == []
    prune(folder)
    assert np.array_equal(read_day(folder, DAY.symbol)[0][book_columns(1)], DAY.book[:, :4])


def test_a_correction_replaces_only_its_own_hours_even_after_a_rename(folder):
    deliver(folder, a=TABLE[:TIE], b=TABLE[TIE:])
    deliver(folder, a=None, b=None, c=TABLE[TIE:])
    deliver(folder, c=CORRECTED[TIE:])
    assert prune(folder)["replaced imports"][0] > 0
    assert asks(folder) == [*TABLE.ask_size_1[:TIE], *CORRECTED.ask_size_1[TIE:]]


def test_files_that_disagree_are_named_until_one_goes_or_is_overruled(folder):
    deliver(folder, a=TABLE, b=CORRECTED[50:])
    assert "raw/a.parquet and raw/b.parquet give different data" in error(folder)
    deliver(folder, b=None)
    assert asks(folder) == TABLE.ask_size_1.tolist()
    deliver(folder, a=None, b=CORRECTED)
    assert "--replace" in error(folder)
    deliver(folder, replace=True)
    assert asks(folder) == CORRECTED.ask_size_1.tolist()


LATER = TABLE[TIE:]
BROKEN = {
    "cut at a row": LATER[:-20].to_csv(),
    "cut in a row": LATER.to_csv()[:-2000],
    "swapped": LATER.assign(ask_price_1=LATER.bid_price_1, bid_price_1=LATER.ask_price_1).to_csv(),
    "backwards": LATER[::-1].to_csv(),
    "cut while packed": None,
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_table_never_displaces_a_good_one(kind, folder):
    path = folder.raw / "b.csv.gz"
    whole = gzip.compress(LATER.to_csv().encode())
    path.write_bytes(whole)
    deliver(folder, a=TABLE[:TIE])
    path.write_bytes(gzip.compress(BROKEN[kind].encode()) if BROKEN[kind] else whole[:-2000])
    report = deliver(folder, a=None)
    assert ["b.csv.gz" in line for line in report.refused + report.errors] == [True]
    prune(folder)
    path.unlink()
    deliver(folder)
    assert Imports(folder).days(DAY.symbol)[DATE].refused is None
    prune(folder)
    deliver(folder, a=CORRECTED[:TIE])
    assert asks(folder) == [*CORRECTED.ask_size_1[:TIE], *LATER.ask_size_1]


def test_a_shorter_table_is_taken_when_told_to(folder):
    deliver(folder, a=TABLE)
    assert "--replace" in deliver(folder, a=TABLE[:TIE]).refused[0]
    deliver(folder, replace=True)
    assert len(asks(folder)) == TIE


def test_trades_and_quotes_may_come_apart_and_a_lost_day_is_joined_again(folder):
    trades, quotes = (table.assign(symbol=DAY.symbol) for table in as_tables(DAY))
    deliver(folder, trades=trades)
    assert "no file has its quotes" in error(folder)
    deliver(folder, quotes=quotes)
    deliver(folder, trades=None, quotes=None)
    folder.imported_file(DAY.symbol, Imports(folder).days(DAY.symbol)[DATE].orderbook).unlink()
    (folder.imported / "ledger.sqlite").unlink()
    assert "The next run makes it again" in Imports(folder).damage()[-1]
    deliver(folder)
    assert Imports(folder).damage() == []
    assert len(asks(folder)) == len(quotes) + len(trades)


def test_lobster_files_and_a_table_that_agree_give_the_deeper_day(folder):
    DAY.write(folder.raw)
    deliver(folder, a=TABLE)
    assert np.array_equal(read_day(folder, DAY.symbol)[0][book_columns(10)], DAY.book)


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_venue_is_chosen_by_a_setting_and_never_mixed(in_one_file, folder):
    tables = {"a": TABLE.assign(venue="T"), "b": CORRECTED.assign(venue="P")}
    deliver(folder, **({"a": pd.concat(tables.values())} if in_one_file else tables))
    assert "mixes the venues P, T" in error(folder)
    for venue, table in (("T", TABLE), ("P", CORRECTED)):
        folder.settings_file.write_text(f'[symbols."{DAY.symbol}".market]\nvenue = "{venue}"')
        assert deliver(folder).refused == []
        assert asks(folder) == table.ask_size_1.tolist()
    with (
        Pipeline(folder, Configuration(overrides={"market.venue": "T"})) as pipeline,
        pytest.raises(LobError, match=r"lob\.toml"),
    ):
        pipeline.import_files([folder.raw])


def test_rows_that_lack_the_venue_of_the_others_are_explained(folder):
    deliver(folder, a=TABLE.assign(venue=[None, *"T" * (len(TABLE) - 1)]))
    assert "some of its rows have the venue T, and others none" in error(folder)


def test_new_rules_import_again_from_any_path_or_say_that_the_file_is_gone(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    TABLE.assign(time=TABLE.time.dt.tz_localize("America/New_York")).to_parquet(outside / "a.parquet")
    imports = Imports(folder)
    imports.run([outside])
    folder.settings_file.write_text('market.open_margin_minutes = 0\n[symbols.OTHER.market]\nvenue = "T"')
    assert imports.changed([]) == ({}, [])

    folder.settings_file.write_text('[market]\ntimezone = "Pacific/Auckland"\nsessions = ["03:30-10:00"]')
    assert list(imports.changed([])[0]) == [outside / "a.parquet"]
    assert [imports.run([]).imported for _ in range(2)] == [1, 0]
    moved = DATE + dt.timedelta(1)
    assert list(imports.days(DAY.symbol)) == [moved]

    (layout := folder.root / "formats" / "mine.sql").parent.mkdir()
    layout.write_text("SELECT * REPLACE (7 AS ask_size_1) FROM source")
    assert imports.run([]).outdated == []
    shutil.rmtree(outside)
    layout.write_text("FROM source")
    assert "a.parquet was imported with another layout" in imports.run([]).outdated[0]
    assert imports.damage() == imports.run([]).outdated
    assert set(read_day(folder, DAY.symbol, moved)[0].ask_size_1) == {7}


def test_a_trading_day_is_one_of_the_symbols_own_calendar(folder):
    deliver(folder, a=TABLE.assign(time=TABLE.time - pd.Timedelta(days=1)))
    sunday = DATE - dt.timedelta(1)
    assert "not a Nasdaq trading day" in Imports(folder).days(DAY.symbol)[sunday].error
    folder.settings_file.write_text('market.sessions = ["00:00-24:00"]')
    deliver(folder)
    assert len(read_day(folder, DAY.symbol, sunday)[0]) == len(TABLE)


@pytest.mark.parametrize(
    ("later_times", "hours_by_day"),
    [
        (["2025-03-25T10:00"], {25: [-75, 10]}),  # Monday was a holiday
        (["2025-03-24T21:00", "2025-03-25T10:00"], {24: [-51], 25: [-3, 10]}),  # Monday's day session is missing
        (["2025-04-25T10:00"], {24: [-51], 25: [10]}),
    ],
)
def test_without_a_calendar_an_evening_belongs_to_the_next_day_session(later_times, hours_by_day, folder):
    folder.settings_file.write_text('[market]\ntimezone = "Asia/Shanghai"\nsessions = ["21:00-23:00", "09:00-15:00"]')
    times = np.array(["2025-03-21T21:00", *later_times], "M8[ns]")
    deliver(folder, a=TABLE[: len(times)].assign(time=times))
    days = {date.day: read_day(folder, DAY.symbol, date)[0] for date in Imports(folder).days(DAY.symbol)}
    assert {day: (rows.time_ns / 3600e9).tolist() for day, rows in days.items()} == hours_by_day
