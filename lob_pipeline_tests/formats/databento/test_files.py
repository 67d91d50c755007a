"""The forms that a delivery takes (DBN, live recordings, CSV exports, batch downloads), and their faults."""

import datetime as dt
import zipfile

import databento_dbn as dbn
import pandas as pd
import pytest

from benchmarks.dbn_files import INSTRUMENT, header, write_dbn
from lob_pipeline.formats.databento import mbo_csv
from lob_pipeline.formats.sources import convert_source
from lob_pipeline.market.faults import DataError
from lob_pipeline_tests.formats.databento.records import ABC, HEADER, OPENING, SECOND, START, Read, by_price, mbo


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("name", ["day.dbn", "DAY.mbo.dbn.zst"])
def test_every_version_as_the_library_writes_it(tmp_path, read, version, name):
    records = mbo(OPENING)
    fields = ("publisher_id", "instrument_id", "ts_event", "order_id", "price", "size", "ts_recv", "flags")
    encoded = [
        dbn.MBOMsg(
            **{field: int(record[field]) for field in fields},
            action=dbn.Action(chr(record["action"])),
            side=dbn.Side(chr(record["side"])),
        )
        for record in records
    ]
    path = write_dbn(tmp_path / name, header("mbo", ABC, version=version), *map(bytes, encoded))
    assert Read(path).rows == read(records).rows


def test_a_recording_of_the_live_feed(tmp_path, read):
    """It states no schema, names its symbols in records, and has a time of sending after each record."""
    raw = dbn.SType.RAW_SYMBOL
    mapping = dbn.SymbolMappingMsg(0, INSTRUMENT, START, raw, "ABC", raw, "ABC", START, START + SECOND)
    first, *others = (record.tobytes() for record in mbo(OPENING))
    trade = by_price("trades", (1, "T", "B", 5, 0, 0)).tobytes()
    records = [bytes(mapping), first, bytes(dbn.SystemMsg(START, "Heartbeat")), trade, *others]
    sent = [bytes([record[0] + 2]) + record[1:] + bytes(8) for record in records]
    found = Read(write_dbn(tmp_path / "live.dbn", header(None, [], ts_out=True), *sent))
    assert found.books == read(OPENING).books
    assert found.dropped == {"other_schema": 1}


RECORDS = mbo(OPENING).tobytes()
BROKEN = {
    "does not start as a DBN file": [b"", b"<html>403 Forbidden</html>"],
    "header is cut off": [HEADER[:50]],
    "version 9 of DBN": [b"DBN\x09" + HEADER[4:] + RECORDS],
    "cut off within record 3": [HEADER + RECORDS[:-1], HEADER + RECORDS[:-50]],
    "record 2 is damaged": [
        HEADER + RECORDS[:56] + start + RECORDS[58:] for start in (b"\0\0", b"\x0d\xa0", b"\x0e\xee")
    ],
    "ohlcv-1m, is not supported. Request one of these schemas: mbo": [header("ohlcv-1m", ABC)],
    "does not say which symbols": [header("mbo", []) + RECORDS],
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_explained(tmp_path, message):
    for content in BROKEN[message]:
        with pytest.raises(DataError, match=message):
            Read(write_dbn(tmp_path / "day.dbn", content))


TRADING = f"{OPENING}; 3 A B 98.046875 5 6412777162812 L; 4 T B 101 5 0 -; 4 F A 101 5 2 -; 4 C A 101 5 2 L"


def export(path, records, pretty=True):
    """As Databento's own library writes CSV."""
    options = {"pretty_px": pretty, "pretty_ts": pretty}
    compression = dbn.Compression.ZSTD if path.suffix == ".zst" else dbn.Compression.NONE
    with path.open("wb") as file, dbn.Transcoder(file, dbn.Encoding.CSV, compression, **options) as transcoder:
        transcoder.write(HEADER + records.tobytes())
    return path


@pytest.mark.parametrize(("name", "pretty"), [("day.csv", True), ("day.csv.zst", False)])
def test_the_csv_export_gives_the_rows_of_its_dbn(tmp_path, monkeypatch, read, name, pretty):
    monkeypatch.setattr(mbo_csv, "BATCH_ROWS", 5)
    assert Read(export(tmp_path / name, mbo(TRADING), pretty)).books == read(TRADING).books


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6412777162812", "6.41278E+12", "row 4: its order_id cannot be read"),
        ("0.980468750", "n0ne", "row 4: its price cannot be read"),
        (",6412777162812,", ",", "line 5 does not match the header"),
        (",flags,", ",marks,", "has no column flags"),
        (",symbol", ",name", "map_symbols"),
    ],
)
def test_a_csv_that_would_give_a_wrong_book_is_refused(tmp_path, old, new, message):
    path = export(tmp_path / "day.csv", mbo(TRADING))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        Read(path)


def test_a_csv_names_an_instrument_by_its_first_row_of_each_day(tmp_path, monkeypatch):
    monkeypatch.setattr(mbo_csv, "BATCH_ROWS", 2)
    path = export(tmp_path / "day.csv", mbo(f"{OPENING}; 86400 A B 50 4 3 L; 172800 A B 49 1 4 L"))
    pd.read_csv(path, dtype=str).assign(symbol=["abc", "ABC.", "", "XYZ", "XYZ"]).to_csv(path, index=False)
    found = {symbol: rows[-1][2:] for (symbol, _), rows in Read(path).books.items()}
    assert found == {"ABC": ({101: 20}, {99: 10}), "XYZ": ({}, {50: 4, 49: 1})}


def test_two_exports_joined_with_their_headers(tmp_path, read):
    records = mbo(TRADING)
    path = tmp_path / "day.csv"
    path.write_text(export(path, records[:3]).read_text() + export(path, records[3:]).read_text())
    found = Read(path)
    assert found.books == read(TRADING).books
    assert found.dropped == {"unreadable": 1}


def test_a_batch_download_with_an_evening_in_the_next_file_and_a_weekend(tmp_path):
    """UTC days start at 19:00 in New York, nine hours after `START`."""
    files = {"20240305": "32500 A B 98 1 7 L", "20240304": TRADING, "20240310": "518400 A B 98 1 7 S"}
    with zipfile.ZipFile(tmp_path / "XNAS-20240311-ABCDEF.zip", "w") as archive:
        archive.writestr("manifest.json", "{}")
        for date, script in files.items():
            member = write_dbn(tmp_path / f"xnas-itch-{date}.mbo.dbn.zst", HEADER, mbo(script))
            archive.write(member, member.name)
    delivery = convert_source(tmp_path / "XNAS-20240311-ABCDEF.zip", tmp_path)
    ((symbol, date, piece),) = delivery.pieces
    assert (symbol, date, piece.stored.rows, piece.is_partial_book) == ("ABC", dt.date(2024, 3, 4), 6, False)
    assert delivery.unplaced == {"market_closed": 1}
    ((*_, late),) = convert_source(write_dbn(tmp_path / "late.dbn", HEADER, mbo(TRADING)[1:]), tmp_path).pieces
    assert late.is_partial_book


def test_a_damaged_member_of_a_batch_download_is_named(tmp_path):
    path = tmp_path / "batch.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("day.dbn", HEADER + RECORDS)
    path.write_bytes(path.read_bytes().replace(RECORDS[:56], RECORDS[56:112]))
    with pytest.raises(DataError, match=r"day\.dbn cannot be unpacked"):
        Read(path)
