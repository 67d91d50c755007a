"""Checks against real Nasdaq days, which are not part of the project. LOB_TEST_DATA names their folder."""

import pytest

from lob_pipeline_tests.helpers import lob, select, small_folder

SUMS = ["trade_size", *(f"{side}_size_{level}" for side in ("ask", "bid") for level in (1, 2, 5))]


@pytest.fixture(scope="module")
def real_run(market_data, tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("real"), settings="")
    return folder, lob(folder, "run", market_data / "days", "--only", "recreation", "--set", "recreation.models=median")


def test_snapshots_match_an_independent_implementation(real_run, market_data):
    query = f"""SELECT symbol, date, rows, count(*), min(time_ns), {", ".join(f"sum({name})" for name in SUMS)}
        FROM snapshots JOIN days USING (symbol, date) GROUP BY ALL ORDER BY ALL"""
    expected = (market_data / "expected-snapshots.csv").read_text().splitlines()[1:]
    assert [",".join(map(str, row)) for row in select(real_run[0], query)] == expected


def test_folds_pass_over_the_missing_day_and_the_thin_day_is_named(real_run):
    folder, printed = real_run
    days = select(folder, "SELECT split, day(date) FROM folds WHERE symbol = 'AMZN' ORDER BY date")
    assert days == [("train", 10), ("train", 11), ("train", 12), ("validation", 13), ("test", 17)]
    assert "FARO 2013-10-16, recreation: 69 snapshots" in printed
    assert "within the day: INTC, MSFT, ORCL" in printed


def test_files_that_lobster_itself_wrote(market_data, tmp_path):
    folder = small_folder(tmp_path, settings="market.open_margin_minutes = 0")
    printed = lob(folder, "ingest", market_data / "format", code=1)
    assert "message_10.csv: its orderbook file is missing" in printed
    found = select(folder, "SELECT symbol, status, ticks, disagreements FROM days ORDER BY symbol")
    assert found == [("AAPL", "ok", 672, 0), ("AMZN", "error", 0, 0), ("MSFT", "ok", 1000, 0)]
