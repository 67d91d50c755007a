"""Reading tables: our own columns, vendors' layouts, and the user's."""

import dataclasses
import datetime as dt
import gzip
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from benchmarks.days import ingest
from lob_pipeline.formats import readers
from lob_pipeline.formats.rows import Reading, Unplaced
from lob_pipeline.formats.tables import parsing, reader
from lob_pipeline.formats.tables.plain_csv import Irregular, plain_batches
from lob_pipeline.market.clock import HOUR
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import EMPTY_PRICE, Event, book_columns
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline_tests.formats.tables import neutral_table, read_day
from lob_pipeline_tests.helpers import DATE, TEN, examples, lob, select, simulated_days, small_folder

DAY = simulated_days(rows=2000)[0]
TABLE = neutral_table("A", DATE, DAY.messages, DAY.book)
CSV = TABLE.to_csv(index=False)
NS = 1_709_564_400 * 10**9  # 10:00 in New York on DATE
TOP = book_columns(1)


@pytest.fixture
def folder(tmp_path):
    return DataFolder.open(tmp_path / "my [data] 'here'")


def run(folder, files, settings="", **layouts):
    folder.settings_file.write_text(settings)
    (folder.root / "formats").mkdir(exist_ok=True)
    for name, sql in layouts.items():
        (folder.root / "formats" / f"{name}.sql").write_text(sql)
    for name, content in files.items():
        (folder.raw / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Imports(folder).run([folder.raw])


def assert_is_the_day(folder, symbol="A"):
    rows, day_format = read_day(folder, symbol)
    is_trade = DAY.messages[:, 1] == Event.EXECUTION
    assert np.array_equal(rows[book_columns(10)], DAY.book)
    assert np.array_equal(rows.time_ns, DAY.messages[:, 0])
    assert np.array_equal(rows.type, np.where(is_trade, Event.EXECUTION, Event.BOOK_UPDATE))
    assert np.array_equal(rows[["size", "price", "direction"]], DAY.messages[:, 3:] * is_trade[:, None])
    assert (day_format.price_decimals, day_format.size_decimals, day_format.paired) == (4, 0, False)


def in_utc(table):
    return table.assign(time=table.time.dt.tz_localize("America/New_York").dt.tz_convert("UTC"))


SAVED = {
    "it's [a]*.csv": CSV,
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "zoned.parquet": in_utc(TABLE).to_parquet(),
    "zoned.csv": in_utc(TABLE).to_csv(),
    "titled.csv": "\ufeffExport, by me\r\n\r\n" + CSV.replace("\n", "\r\n") + "," * 44 + "\r\n",
    "mixed.csv": CSV.replace("\n", "\r\n", 5),
    "german.csv": TABLE.rename(columns=str.upper).to_csv(sep=";", decimal=","),
    "from_zero.tsv": TABLE.set_axis(
        [*(f"{name[:-1]}{place // 4}" for place, name in enumerate(TOP * 10)), *TABLE.columns[40:]], axis=1
    ).to_csv(sep="\t"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_day_however_it_is_saved(name, folder):
    report = run(folder, {name: SAVED[name]})
    assert (report.errors, report.notes) == ([], [])
    assert_is_the_day(folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.encode("utf-16"), "Save it as UTF-8"),
        (CSV.partition("\n")[2], "no header row"),
        (CSV.replace("2024-03-04", "03/04/2024"), "row 1: time is '03/04/2024"),
        (CSV.replace(",A,", ",A|B,"), "'A|B' is not a symbol"),
        (CSV.replace("ask_size_3", "other"), "no column 'ask_size_3'"),
        (CSV.replace("bid_size_3", "bid_size_2"), "two columns named bid_size_2"),
        (CSV.replace(",A,", ",A,,", 50), "line 2 does not match the header"),
        (TABLE.assign(trade_size=["1,200", *TABLE.trade_size[1:]]).to_csv(), "thousands separator"),
        (TABLE.assign(bid_size_9=[*TABLE.bid_size_9[1:], "1\xa0200"]).to_csv(), "thousands separator"),
        (TABLE.assign(ask_price_2=np.inf).to_csv(), "row 1: ask_price_2 is 'inf', not a number"),
        (TABLE.assign(bid_size_10="some").to_csv(), "row 1: bid_size_10 is 'some', not a number"),
        ("stamp,sym,px\n1,A,2\n", "only 'stamp', 'sym', 'px'.\nRename"),
        ("when_time,sym,px\n1,A,2\n", 'formats/NAME.sql:\nSELECT\n    "when_time" AS time'),
    ],
    ids=lambda value: value[:20] if len(value) < 100 else "",
)
def test_a_table_that_cannot_be_read_is_explained(content, message, folder):
    (error,) = run(folder, {"t.csv": content}).errors
    assert error.startswith("raw/t.csv: ")
    assert message in error


def test_unreadable_rows_are_judged_against_the_whole_file_even_if_they_come_first(folder, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_ROWS", 2048)
    table = pd.concat([TABLE.assign(symbol=symbol) for symbol in "BCA"], ignore_index=True)
    table.loc[:29, "ask_size_1"] = -1
    table["ask_size_1"] = table.ask_size_1.astype(str).replace("-1", "?")
    assert run(folder, {"t.parquet": table.to_parquet()}).errors == []
    assert read_day(folder, "B")[1].dropped == {"unreadable": 30}
    assert_is_the_day(folder)


def rows_read(path):
    """All that the reader yields, or its error, in a form that can be compared."""
    try:
        return [
            rows if isinstance(rows, Unplaced) else (rows.dropped, as_lists(rows))
            for rows in reader.read_table(path, Reading(path.parent))
        ]
    except DataError as error:
        return str(error)


def as_lists(rows):
    columns = {name: values.tolist() for name, values in rows.columns.items()}
    return rows.symbol.to_pylist(), rows.time_ns.tolist(), rows.price_decimals, rows.size_decimals, columns


LINE = "2024-03-04 10:00:01,A,10.01,3,10,2,x"
PLAIN_LINES = [LINE.replace(",3,", cell) for cell in (",,", ",NA,", ",nan,", ", 3 ,", ",3e0,", ",0.25,")]
IRREGULAR_LINES = [
    *(LINE.replace(",3,", cell) for cell in (",?,", ",inf,", ',"3",', ',"1,200",', ",3,3,", ",Null,")),
    LINE.replace(",A,", ',"A",'),
    LINE.replace(",A,", ",,"),
    LINE.replace(":01", ":01 PM"),
    LINE.replace("x", '"x'),
    LINE.replace("x", "é"),
    ",,,,,,",
]


@pytest.mark.parametrize("lines", ["\n".join(PLAIN_LINES), *IRREGULAR_LINES])
def test_arrow_reads_a_csv_as_duckdb_does_or_leaves_the_rest_to_it(lines, tmp_path, monkeypatch):
    """Each line is long, so that Arrow has yielded rows before it comes to the one in question."""
    monkeypatch.setattr(reader, "CSV_BATCH_ROWS", 400)
    before = (LINE.replace(",3,", f",{row},") + "x" * 2000 for row in range(1, 700))
    header = "time,symbol,ask_price,ask_size,bid_price,bid_size,note"
    (path := tmp_path / "t.csv").write_text("\n".join([header, *before, lines, LINE]), "latin-1")
    read_by_arrow = []

    def counted(*arguments):
        for batch in plain_batches(*arguments):
            yield batch
            read_by_arrow.append(len(batch))

    monkeypatch.setattr(parsing, "plain_batches", counted)
    found = rows_read(path)
    assert read_by_arrow == ([400] if lines in IRREGULAR_LINES else [400, 306])
    monkeypatch.setattr(parsing, "plain_batches", mock.Mock(side_effect=Irregular))
    assert found == rows_read(path)


def test_many_symbols_in_small_batches_keep_their_own_decimals(folder, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_ROWS", 2048)
    fine = TABLE.astype({"ask_size_1": float}).assign(symbol="FINE")
    fine.loc[len(fine) - 1, ["ask_price_10", "ask_size_1"]] = [99 + 1 / 64, 0.001]
    tables = [fine, *(TABLE.assign(symbol=symbol) for symbol in "ABCDE")]
    run(folder, {"t.parquet": pd.concat(tables).sort_values("time", kind="stable").to_parquet()})
    for symbol in "AE":
        assert_is_the_day(folder, symbol)
    rows, day_format = read_day(folder, "FINE")
    assert (day_format.price_decimals, day_format.size_decimals) == (6, 3)
    assert rows[["ask_price_10", "ask_size_1"]].iloc[-1].tolist() == [99_015_625, 1]
    assert np.array_equal(rows[TOP][:-1], DAY.book[:-1, :4] * [100, 1000, 100, 1000])


def test_a_day_beyond_the_limit_is_refused_and_spares_the_others(folder, monkeypatch):
    monkeypatch.setattr(readers, "READERS", [dataclasses.replace(reader.TABLES, most_rows=len(TABLE) - 1)])
    run(folder, {"t.parquet": pd.concat([TABLE, TABLE[1:].assign(symbol="B")]).to_parquet()})
    assert f"limit of {len(TABLE) - 1:,} rows" in Imports(folder).days("A")[DATE].error
    assert len(read_day(folder, "B")[0]) == len(TABLE) - 1


@pytest.mark.parametrize(("date", "lot"), [(DATE, 100), (dt.date(2025, 11, 3), 1)])
def test_wrds(date, lot, folder):
    quotes = """DATE,TIME_M,EX,BID,BIDSIZ,ASK,ASKSIZ,QU_COND,QU_CANCEL,SYM_ROOT,SYM_SUFFIX
D,9:59:59.000000001,N,10.00,2,0,0,R,,BRK,B
D,10:00:00.0,N,10.00,2,10.01,3,R,,BRK,B
D,10:00:00.5,P,9.00,1,11.00,1,R,,BRK,B
D,10:00:00.6,N,9.00,1,11.00,1,R,B,BRK,B
D,10:00:02.0,N,10.00,2,10.01,3,C,,BRK,B"""
    trades = """date,time_m,ex,sym_root,sym_suffix,tr_scond,size,price,tr_corr
D,10:00:01,N,BRK,B,@F I,7,10.01,00
D,10:00:01,N,BRK,B,4 B,8,10.01,00
D,10:00:01,N,BRK,B,,9,10.01,08"""
    files = {
        name: text.replace("\nD,", f"\n{date:%Y%m%d},") for name, text in {"q.csv": quotes, "t.csv": trades}.items()
    }
    run(folder, files, 'market.venue = "n"')
    rows, day_format = read_day(folder, "BRK.B", date)
    assert rows[["time_ns", "size", "direction", *TOP]].to_numpy().tolist() == [
        [TEN - 999_999_999, 0, 0, EMPTY_PRICE, 0, 100_000, 2 * lot],
        [TEN, 0, 0, 100_100, 3 * lot, 100_000, 2 * lot],
        [TEN + 10**9, 7, -1, 100_100, 3 * lot, 100_000, 2 * lot],
        [TEN + 2 * 10**9, 0, 0, EMPTY_PRICE, 0, -EMPTY_PRICE, 0],
    ]
    assert day_format.venue == "N"
    assert day_format.dropped == dict.fromkeys(
        ["other_venue", "cancelled_quote", "sale_condition", "corrected_trade"], 1
    )


POLYGON_TRADES = f"""ticker,conditions,correction,exchange,price,sip_timestamp,size
A,"14,41",0,11,10.01,{NS + 1},5
A,,0,4,10.01,{NS + 1},6
A,"2,37",0,12,10.01,{NS + 1},7
Ap,,0,12,10.01,{NS + 1},8"""
TARDIS_TRADES = f"exchange,symbol,timestamp,local_timestamp,id,side,price,amount\nx,A,{NS // 1000 + 1},1,1,buy,10.01,5"
MBP = "ts_recv,ts_event,publisher_id,action,side,price,size,flags,bid_px_00,ask_px_00,bid_sz_00,ask_sz_00,symbol"
STAMP = "2024-03-04T15:00:00.00000000"
VENDORS = {
    "polygon": (
        f"ticker,ask_price,ask_size,bid_price,bid_size,sequence_number,sip_timestamp\nA,10.01,3,10,2,1,{NS}",
        POLYGON_TRADES,
        "consolidated",
    ),
    "wrds nbbo": (
        "date,time_m,sym_root,best_bid,best_bidsizeshares,best_ask,best_asksizeshares\n2024-03-04,10:00:00,A,10,2,10.01,3",
        "date,time_m,ex,sym_root,size,price\n2024-03-04,10:00:01,N,A,5,10.01\n2024-03-04,10:00:01,D,A,6,10.01",
        "consolidated",
    ),
    "tardis quotes": (
        "exchange,symbol,timestamp,local_timestamp,ask_amount,ask_price,bid_price,bid_amount\n"
        f"x,A,{NS // 1000},1,3,10.01,10,2",
        TARDIS_TRADES,
        "x",
    ),
    "tardis snapshots": (
        "exchange,symbol,timestamp,local_timestamp,asks[0].price,asks[0].amount,bids[0].price,bids[0].amount\n"
        f"x,A,{NS // 1000},1,10.01,3,10,2",
        TARDIS_TRADES,
        "x",
    ),
    "databento pretty": (
        f"{MBP}\n{STAMP}9Z,{STAMP}0Z,2,T,B,10.01,5,0,10.00,10.01,2,8,A\n{STAMP}9Z,{STAMP}0Z,2,C,A,10.01,5,128,10.00,10.01,2,3,A",
        None,
        "XNAS",
    ),
    "databento raw": (
        f"{MBP}\n{NS + 9},{NS},2,A,A,10010000000,3,128,10000000000,10010000000,2,3,A",
        f"ts_recv,ts_event,publisher_id,action,side,price,size,flags,symbol\n{NS + 9},{NS},2,T,B,10010000000,5,0,A",
        "XNAS",
    ),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_vendor_gives_the_same_purchase_and_quote(vendor, folder):
    quotes, trades, venue = VENDORS[vendor]
    assert run(folder, {"q.csv": quotes} | ({"t.csv": trades} if trades else {})).errors == []
    rows, day_format = read_day(folder, "A")
    found = rows[rows.type == Event.EXECUTION][["size", "price", "direction", *TOP]]
    assert found.to_numpy().tolist() == [[5, 100_100, -1, 100_100, 3, 100_000, 2]]
    assert (rows.time_ns[0], day_format.venue) == (TEN, venue)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_worked_example_of_the_docs(suffix, folder):
    table = pd.DataFrame(
        {
            "timestamp": pd.to_datetime(["2025-03-07 21:00:00.5", "2025-03-07 21:00:01.0", "2025-03-10 09:00:00.5"]),
            "volume": [2, 2, 7],
            "amount": [60_000, 60_000, 210_050],
        }
    )
    for level in range(1, 6):
        table[[f"ask{level}", f"bid{level}", f"askSize{level}", f"bidSize{level}"]] = [
            3000 + level,
            3001 - level,
            level,
            9,
        ]
    files = {f"rb.{suffix}": table.to_csv() if suffix == "csv" else table.to_parquet()}
    (layout,) = examples("duckdb", "docs/formats.md")
    (settings,) = examples("toml", "docs/formats.md")
    run(folder, files, settings, rebar=layout)
    rows = read_day(folder, "RB", dt.date(2025, 3, 10))[0]
    assert rows[["time_ns", "size", "price", "direction", "ask_size_5"]].to_numpy().tolist() == [
        [-51 * HOUR + 500_000_000, 2, 30_000_000, 1, 5],
        [-51 * HOUR + 10**9, 0, 0, 0, 5],
        [9 * HOUR + 500_000_000, 5, 30_010_000, -1, 5],
    ]


def test_a_layout_sees_the_types_of_the_whole_file_and_what_it_leaves_out_is_counted(folder):
    lines = [f"{NS + row},10.01,{1.5 if row == 999 else 'x' if row == 500 else 1},000001" for row in range(1000)]
    layout = f"""SELECT from_epoch_ns(ns) AS time, code || getvariable('file_name')[1] AS symbol, px AS ask_price,
        2 * qty AS ask_size, 10 AS bid_price, 1 AS bid_size FROM source WHERE ns > {NS + 1};"""
    report = run(folder, {"z.csv": "\n".join(["ns,px,qty,code", *lines])}, mine=layout)
    assert read_day(folder, "000001Z")[0].ask_size_1.tolist() == [2] * 996 + [3]
    assert "1 unreadable, 2 filtered by the layout" in report.notes[0]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("COPY source TO '{root}/made.csv'", "must be one SELECT"),
        ("FROM source; CREATE TABLE t (a INT)", "must be one SELECT"),
        ("FROM read_text('{root}/lob.toml')", "mine.sql does not fit: Cannot access file"),
        ("SELECT nothing FROM source", 'mine.sql does not fit: Referenced column "nothing"'),
        ("SELECT a AS price FROM source", "mine.sql does not fit: it yields no column 'time'"),
        ("SELEC 1", "mine.sql is not valid SQL"),
    ],
)
def test_a_layout_can_only_read_its_file_and_its_faults_are_named(sql, message, tmp_path):
    folder = DataFolder.open(tmp_path)
    assert message in run(folder, {"t.csv": "a,b\n1,2\n"}, mine=sql.format(root=tmp_path)).errors[0]
    assert not (tmp_path / "made.csv").exists()


def test_two_layouts_for_one_file_are_refused(folder):
    (error,) = run(folder, {"t.csv": CSV}, a="FROM source", b="FROM source").errors
    assert "formats/a.sql and formats/b.sql fit it equally" in error


def test_a_real_day_as_a_table_gives_the_snapshots_of_its_lobster_files(market_data, tmp_path):
    files = DataFolder.open(tmp_path / "files")
    ingest(files, next(market_data.glob("days/MSFT*")))
    date = dt.date(2012, 6, 21)
    rows = read_day(files, "MSFT", date)[0].to_numpy()
    table = DataFolder.open(tmp_path / "table")
    neutral_table("MSFT", date, rows[:, :6], rows[:, 6:]).to_parquet(table.raw / "msft.parquet")
    ingest(table, table.raw)
    expected = select(files, "FROM snapshots ORDER BY time_ns")
    assert len(expected) > 800
    assert select(table, "FROM snapshots ORDER BY time_ns") == expected


@pytest.mark.parametrize(
    ("vendor", "settings"), [("wrds", 'venue = "N"'), ("tardis", 'timezone = "UTC"\nsessions = ["00:00-24:00"]')]
)
def test_real_vendors_tables_give_usable_days(vendor, settings, market_data, tmp_path):
    folder = small_folder(tmp_path, settings=f"[market]\nopen_margin_minutes = 0\n{settings}")
    lob(folder, "ingest", market_data / "vendors" / vendor)
    assert select(folder, "SELECT status, count(*), sum(snapshots) > 100 FROM days GROUP BY ALL") == [("ok", 2, True)]
