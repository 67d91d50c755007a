"""Whole days against independent references: LOBSTER's files of the same day, and Databento's real samples."""

import collections
import datetime as dt
import itertools

import databento_dbn as dbn
import pandas as pd

from benchmarks.days import ingest
from benchmarks.dbn_files import as_mbo, write_dbn
from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.formats.databento.records import CENT, HEADER, Read
from lob_pipeline_tests.formats.tables import read_day
from lob_pipeline_tests.helpers import lob, select, simulated_days, small_folder


def snapshots(folder):
    return select(folder, "SELECT * EXCLUDE (symbol, settings_id) FROM snapshots ORDER BY time_ns")


def test_a_day_as_dbn_has_the_snapshots_of_its_lobster_files(tmp_path):
    (day,) = simulated_days()
    lobster = DataFolder.open(tmp_path / "lobster")
    day.write(lobster.raw)
    ingest(lobster, lobster.raw)
    folder = small_folder(tmp_path / "dbn")
    records = as_mbo(day.messages, day.book, pd.Timestamp(day.date, tz="America/New_York").value)
    whole = write_dbn(folder.raw / "whole.dbn.zst", HEADER, records).read_bytes()
    (folder.raw / "cut.dbn.zst").write_bytes(whole[: len(whole) // 2])
    printed = " ".join(lob(folder, "ingest", code=1).split())
    assert "cut.dbn.zst: it is cut off or damaged" in printed
    assert len(snapshots(lobster)) > 50
    assert snapshots(folder) == snapshots(lobster)


def test_the_intc_day_as_dbn_has_the_snapshots_of_its_lobster_files(market_data, tmp_path):
    lobster = DataFolder.open(tmp_path / "lobster")
    ingest(lobster, market_data / "days/INTC_2013-01-31_2013-01-31_10.7z")
    rows = read_day(lobster, "INTC", dt.date(2013, 1, 31))[0].to_numpy()
    midnight_ns = pd.Timestamp("2013-01-31", tz="America/New_York").value
    folder = DataFolder.open(tmp_path / "dbn")
    ingest(folder, write_dbn(folder.raw / "intc.dbn", HEADER, as_mbo(rows[:, :6], rows[:, 6:], midnight_ns)))
    assert len(snapshots(folder)) == 1727
    assert snapshots(folder) == snapshots(lobster)


def test_the_arl_book_matches_its_reference_at_every_sequence_number(market_data):
    found = Read(market_data / "vendors/databento/arl-20250717.mbo.csv")
    books = collections.defaultdict(list)
    for row in found.rows:
        books[row.time_ns].append((row.asks, row.bids))
    reference = pd.read_csv(market_data / "vendors/databento/arl-20250717.mbp-10.csv")
    reference = reference.drop_duplicates("sequence", keep="last")
    assert len(reference) == 3360
    for time, of_time in itertools.groupby(reference.to_dict("records"), lambda record: record["ts_event"]):
        # Rows have no sequence number, so those that share a time must come in order, and end with the last.
        ours = iter(books[pd.Timestamp(time).value])
        for record in of_time:
            expected = (reference_side(record, "ask"), reference_side(record, "bid"))
            assert expected in ours, record["sequence"]
        assert books[pd.Timestamp(time).value][-1] == expected
    assert not found.dropped
    assert not found.is_partial


def reference_side(record, side):
    levels = ((record[f"{side}_px_0{depth}"], record[f"{side}_sz_0{depth}"]) for depth in range(10))
    return {round(price * 100, 2): size for price, size in levels if size}


def test_the_es_hour_counts_each_trade_once(market_data):
    path = market_data / "vendors/databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
    records = dbn.DBNDecoder(compression=dbn.Compression.ZSTD).write_and_decode(path.read_bytes())[1:]
    expected = collections.Counter()
    for trade in (record for record in records if record.action == dbn.Action.TRADE):
        expected[trade.ts_event, trade.price / CENT, {"A": 1, "B": -1, "N": 0}[str(trade.side)]] += trade.size
    found = Read(path)
    traded = collections.Counter()
    for time_ns, (event, _, size, cents, direction), asks, bids in found.rows:
        if event in ("EXECUTION", "CROSS"):
            traded[time_ns, cents, direction] += size
            assert min(asks) > max(bids)
    assert traded == expected
    assert not found.dropped


def test_the_samples_are_ingested(market_data, tmp_path):
    futures = "[symbols.ESH4.market]\ncalendar = 'CMES'\n[symbols.ESU4.market]\ncalendar = 'CMES'\n"
    venues = {"ASAI": "XCHI", "CGAU": "XCIS", "HL": "IEXG", "RIOT": "XCHI"}
    stocks = "".join(f"[symbols.{symbol}.market]\nvenue = '{venue}'\n" for symbol, venue in venues.items())
    folder = small_folder(tmp_path, settings=futures + stocks)
    lob(folder, "ingest", *market_data.glob("vendors/databento/*.dbn.zst"))
    assert select(folder, "SELECT symbol, date::TEXT, venue, levels, status FROM days ORDER BY symbol") == [
        ("ASAI", "2024-07-03", "XCHI", 10, "ok"),
        ("CGAU", "2024-07-03", "XCIS", 1, "ok"),
        ("ESH4", "2023-12-26", "GLBX", 10, "ok"),
        ("ESU4", "2024-07-02", "GLBX", 1, "ok"),
        ("HL", "2024-07-03", "IEXG", 1, "ok"),
        ("RIOT", "2024-07-03", "XCHI", 10, "ok"),
    ]
    # Two files hold these 120 trades.
    assert select(folder, "SELECT count(*), sum(trade_size) FROM snapshots WHERE symbol = 'ESU4'") == [(120, 253)]
