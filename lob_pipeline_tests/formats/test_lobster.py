"""Reading LOBSTER files, loose or packed, through `convert_source`."""

import datetime as dt
import gzip
import re
import zipfile

import numpy as np
import py7zr
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster import conversion, parsing
from lob_pipeline.formats.lobster.conversion import Content
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.sources import convert_source, find_sources
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.symbols import checked_symbol

# The reader checks each file alone, so the rows need not make a market. Arithmetic keeps the digests below fixed.
ROW = np.arange(3000)
MESSAGES = np.column_stack(
    [34_200 * 10**9 + ROW * 7_654_321_987, ROW % 7 + 1, ROW * 1013, ROW % 900 + 1, 210_000 + ROW, ROW % 2 * 2 - 1]
)
BOOK = (ROW[:, None] // 3 * 7919 + np.arange(40) ** 3 * 104_729) % 1_000_003
BOOK[::5, 36:] = 9_999_999_999, 0, -9_999_999_999, 0


def csv_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


TEXT = {
    "message": csv_of([f"{time // 10**9}.{time % 10**9:09}", *rest] for time, *rest in MESSAGES.tolist()),
    "orderbook": csv_of(BOOK.tolist()),
}
# As version 0.1.0 computed them. The keys of stored results derive from digests, so these must never change.
CONTENT = {
    "message": Content("a21c3c8ac46692f25ca743e9e9543133", 3000, 0),
    "orderbook": Content("80e770a6c745014c8e73b1fb899269cc", 3000, 10),
}
LEVEL_ONE_DIGEST = "51adfe1fca78ed3358602827046fe34d"


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(conversion, "BLOCK_BYTES", 70_000)


def name_of(kind, symbol="ABC"):
    return f"{symbol}_2024-03-04_34200000_57600000_{kind}_10.csv"


def convert(folder, kind, data, name=None):
    path = folder / (name or name_of(kind))
    path.write_bytes(data)
    (converted,) = convert_source(path, folder).files
    return converted


def numbers(converted):
    return np.column_stack(pq.read_table(converted.parquet).columns)


@pytest.mark.parametrize(("kind", "expected"), [("message", MESSAGES), ("orderbook", BOOK)])
def test_a_plain_file_gives_its_numbers_and_the_released_digest(kind, expected, tmp_path):
    converted = convert(tmp_path, kind, TEXT[kind])
    assert np.array_equal(numbers(converted), expected)
    assert converted.content == CONTENT[kind]


@pytest.mark.parametrize(("levels", "digest"), [(1, LEVEL_ONE_DIGEST), (200, CONTENT["orderbook"].digest)])
def test_any_depth_is_read_and_ten_levels_are_kept(levels, digest, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "BLOCK_BYTES", 4 << 20)  # each block costs time for each column
    lines = (b",".join((line.split(b",") * 20)[: 4 * levels]) for line in TEXT["orderbook"].splitlines())
    assert convert(tmp_path, "orderbook", b"\n".join(lines)).content == Content(digest, len(BOOK), levels)


@pytest.mark.parametrize(
    "times",
    [
        {"34200": 0, "34200.": 0, "34200.1": 100_000_000, "34200.999999999": 999_999_999},
        {"34200.088778456004": 88_778_456, "34200.1000000004999": 100_000_000, "34200.1000000005": 100_000_001},
        {"34200": 0, "34200.10000000049999999999": 100_000_000, "34200.99999999950000000001": 1_000_000_000},
    ],
)
def test_times_are_exact_to_the_nanosecond(times, tmp_path):
    converted = convert(tmp_path, "message", csv_of([time, 1, 5, 100, 210_000, 1] for time in times))
    assert (numbers(converted)[:, 0] - 34_200 * 10**9).tolist() == list(times.values())


def with_header(label):
    return lambda data: b",".join(label % n for n in range(data.split(b"\n")[0].count(b",") + 1)) + b"\n" + data


SAVED_AS = {
    "header": with_header(b"Column %d"),
    "pandas header": with_header(b"%d"),
    "title": lambda data: "Données, 2024\n\n".encode("cp1252") + data,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "semicolons": lambda data: data.replace(b",", b";"),
    "decimal commas": lambda data: data.replace(b",", b";").replace(b".", b","),
    "tabs": lambda data: data.replace(b",", b"\t"),
    "spaces after commas": lambda data: data.replace(b",", b" , ").replace(b"\n", b"\n "),
    "blank rows": lambda data: data.replace(b"\n", b"\n\n,,\n", 1) + b"," * data.split(b"\n")[0].count(b",") + b"\n",
    "a block of blank rows": lambda data: data + b",,,\n" * 40_000,
    "trailing separator": lambda data: data.replace(b"\n", b",\n"),
    "empty columns": lambda data: data.replace(b"\n", b",,,\n"),
    "written as floats": lambda data: re.sub(rb"(?m)(,-?\d+)", rb"\1.0", data),
    "no last newline": lambda data: data.rstrip(),
    "quotes": lambda data: re.sub(rb"[-\d.]+", rb'"\g<0>"', data),
    "long decimals": lambda data: re.sub(rb"\.\d{9}", rb"\g<0>004", data),
}


@pytest.mark.parametrize("kind", TEXT)
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_the_same(form, kind, tmp_path):
    assert convert(tmp_path, kind, SAVED_AS[form](TEXT[kind])).content == CONTENT[kind]


def test_gzip_letter_case_a_suffix_and_a_seventh_column(tmp_path):
    data = gzip.compress(TEXT["message"].replace(b"\n", b",null\n").replace(b"null", b"NSDQ", 9))
    converted = convert(tmp_path, "message", data, "abc_2024-03-04_MESSAGE_10 (1).CSV.gz")
    assert (converted.name.symbol, converted.name.date) == ("ABC", dt.date(2024, 3, 4))
    assert converted.content == CONTENT["message"]


def with_cell(column, cell, row=2700):
    def changed(data):
        lines = data.split(b"\n")
        cells = lines[row - 1].split(b",")
        cells[column] = cell
        lines[row - 1] = b",".join(cells)
        return b"\n".join(lines)

    return changed


BROKEN = [
    ("orderbook", with_cell(1, b"n/a"), "row 2700: ask_size_1 is 'n/a', not a number"),
    ("orderbook", with_cell(1, b"n/a", row=1), "row 1: ask_size_1 is 'n/a'"),
    ("orderbook", with_cell(1, b"\xe9"), "row 2700: ask_size_1 is .* not a number"),
    ("orderbook", with_cell(1, b""), "row 2700: ask_size_1 is empty"),
    ("orderbook", with_cell(1, b"1.5"), "row 2700: ask_size_1 is 1.5, not a whole number"),
    ("orderbook", with_cell(0, b"21.01"), "row 2700: ask_price_1 is 21.01: .* not dollars"),
    ("orderbook", with_cell(0, b"1E+10"), "row 2700: .* a spreadsheet has rounded it"),
    ("orderbook", with_cell(1, b'"20,000"'), "row 2700: .* thousands separator"),
    ("orderbook", with_cell(0, b"5 859 400"), "row 2700: .* thousands separator"),
    ("orderbook", with_cell(39, b"", row=1), "row 1: bid_size_10 is empty"),
    ("orderbook", with_cell(1, b"20.000"), "row 2700: .* thousands separator"),
    ("orderbook", with_cell(1, b"20,000"), "row 2700: 41 columns where the first row has 40"),
    ("orderbook", with_cell(1, b'"20'), "row 2700: .* damaged"),
    ("orderbook", lambda data: with_cell(9, b"?", 2)(with_cell(0, b"?", 3)(data)), "row 2: ask_size_3"),
    ("orderbook", lambda data: with_cell(9, b"1,2", 2)(with_cell(0, b"?", 3)(data)), "row 2: 41 columns"),
    ("orderbook", lambda data: with_cell(43, b"?")(data.replace(b"\n", b",1,1,1,1\n")), "row 2700: bid_size_11"),
    ("orderbook", lambda data: data[:-100], "row 3000: .* cut short"),
    ("orderbook", lambda data: data.replace(b"\n", b",1\n"), "41 columns; an order book has 4 a level"),
    ("orderbook", lambda data: data[: data.index(b"\n") + 1] + b"1" * 200_000, "a line longer than"),
    ("message", with_cell(0, b"5.48E+04"), "row 2700: time is .* a spreadsheet has rounded it"),
    ("message", with_cell(0, b"15:14:19"), "row 2700: time is '15:14:19', not a number"),
    ("message", with_cell(0, b""), "row 2700: time is empty"),
    ("message", with_cell(0, b'"54,859"'), "row 2700: .* thousands separator"),
    ("message", with_cell(0, b"54859000"), "row 2700: time is 54859000, not seconds after midnight"),
    ("message", with_cell(0, b"90000.5"), "row 2700: the time is not in seconds after midnight"),
    ("message", with_cell(1, b"9"), "row 2700: the event type"),
    ("message", with_cell(3, b"0", row=2696), "row 2696: the size is not positive"),
    ("message", with_cell(5, b"0", row=2696), "row 2696: the direction"),
    ("message", lambda data: TEXT["orderbook"], "40 columns; a message file has 6 or 7"),
    ("message", lambda data: b"", "holds no rows"),
    ("message", lambda data: data.decode().encode("utf-16"), "UTF-16"),
]


@pytest.mark.parametrize(("kind", "change", "cause"), BROKEN, ids=[cause for *_, cause in BROKEN])
def test_a_broken_file_gives_its_row_and_cause(kind, change, cause, tmp_path):
    converted = convert(tmp_path, kind, change(TEXT[kind]))
    assert (converted.content, converted.fault) == (None, Fault.UNREADABLE)
    assert re.search(cause, converted.error)


FIRST_ROW_OF_SECOND_BLOCK = TEXT["message"][:70_000].count(b"\n") + 1


@pytest.mark.parametrize("row", [700, FIRST_ROW_OF_SECOND_BLOCK])
def test_time_running_backwards_is_a_fault_of_its_own(row, tmp_path):
    converted = convert(tmp_path, "message", with_cell(0, b"34200.000000000", row)(TEXT["message"]))
    assert converted.fault == Fault.TIME_BACKWARDS
    assert f"row {row}: time runs backwards" in converted.error


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (conversion, "MAX_ROWS", "limit of 9 rows"),
        (conversion, "MAX_FILE_BYTES", "unpacks to more"),
        (parsing, "MAX_LEVELS", "10 levels and the limit is 9"),
    ],
)
def test_limits(module, limit, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 9)
    assert cause in convert(tmp_path, "orderbook", TEXT["orderbook"]).error


@given(st.lists(st.tuples(st.integers(0, 80), st.binary(max_size=3)), max_size=3))
def test_any_damage_to_rows_gives_valid_rows_or_our_own_error(tmp_path_factory, damage):
    data = bytearray(b"34200.1,1,5,100,210000,1\n34200.2,3,5,100,210000,1\n34200.3,1,6,100,210100,-1\n")
    for at, replacement in damage:
        data[at : at + 1] = replacement
    converted = convert(tmp_path_factory.mktemp("damage"), "message", data)
    if converted.error:
        assert converted.error.endswith(".")
    else:
        assert set(numbers(converted)[:, 1]) <= set(range(1, 8))


PAIR = {f"nested/{name_of(kind)}": text for kind, text in TEXT.items()}
either_archive = pytest.mark.parametrize("suffix", ["zip", "7z"])


def pack(folder, suffix, members=PAIR, **options):
    path = folder / f"download.{suffix}"
    if suffix == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    else:
        with py7zr.SevenZipFile(path, "w", **options) as archive:
            for name, data in members.items():
                archive.writestr(data, name)
    return path


def contents(delivery):
    return {file.name.kind: file.content for file in delivery.files}


@either_archive
def test_an_archive_gives_its_pair_and_lists_the_data_that_it_did_not_read(suffix, tmp_path):
    clutter = [f"__MACOSX/._{name_of('message')}", "LOBSTER_ReadMe.txt", ".DS_Store"]
    data = [name_of("message", "A B"), "ABC_2024-02-30_message_10.csv", "ABC_2024-03-05_message_10.txt"]
    data += ["more/days.zip", "days.tar.gz", "book.XLSX", f"{name_of('orderbook')}.bz2"]
    delivery = convert_source(pack(tmp_path, suffix, dict.fromkeys(clutter + data, b"junk") | PAIR), tmp_path)
    assert contents(delivery) == CONTENT
    assert delivery.skipped == data


@either_archive
def test_a_broken_member_spares_the_rest_of_its_archive(suffix, tmp_path):
    broken = {name_of("orderbook", "CUT"): TEXT["orderbook"][:-100], name_of("message", "EMPTY"): b""}
    files = convert_source(pack(tmp_path, suffix, broken | PAIR), tmp_path).files
    assert [file.content for file in files] == [None, None, *CONTENT.values()]
    assert [file.member for file in files if file.error] == list(broken)


def test_an_archive_of_other_files_names_one(tmp_path):
    with pytest.raises(DataError, match=r"no LOBSTER files, only others such as quotes\.csv"):
        convert_source(pack(tmp_path, "zip", {"quotes.csv": b"1"}), tmp_path)


def test_a_password(tmp_path):
    with pytest.raises(DataError, match="password-protected"):
        convert_source(pack(tmp_path, "7z", password="secret"), tmp_path)


@either_archive
def test_an_incomplete_archive(suffix, tmp_path):
    archive = pack(tmp_path, suffix)
    archive.write_bytes(archive.read_bytes()[:-500])
    with pytest.raises(DataError, match="damaged or incomplete"):
        convert_source(archive, tmp_path)


@either_archive
def test_any_damage_to_an_archive_gives_its_content_or_our_own_error(suffix, tmp_path):
    archive = pack(tmp_path, suffix)
    sound = archive.read_bytes()
    random = np.random.default_rng(0)
    for attempt in range(24):
        at = random.choice([random.integers(len(sound)), random.integers(60), len(sound) - random.integers(1, 500)])
        archive.write_bytes(sound[:at] + random.bytes(attempt % 2) + sound[at + random.choice([1, 100]) :])
        try:
            files = convert_source(archive, tmp_path).files
        except DataError:
            continue
        assert files
        assert all(file.error or file.content == CONTENT[file.name.kind] for file in files)


def test_members_cannot_write_outside_the_scratch_folder(tmp_path):
    (scratch := tmp_path / "a" / "scratch").mkdir(parents=True)
    archive = pack(tmp_path, "zip", {f"../../{name_of(kind)}": text for kind, text in TEXT.items()})
    assert contents(convert_source(archive, scratch)) == CONTENT
    assert {path.parent for path in tmp_path.rglob("*.*") if path != archive} == {scratch}


def test_a_folder_gives_its_sources_and_the_other_files_that_look_like_data(tmp_path):
    (nested := tmp_path / "a 'b' [c]").mkdir()
    sources = [nested / name_of("message"), tmp_path / "days.ZIP"]
    others = [tmp_path / "days.rar", tmp_path / "trades.xlsx"]
    for path in (*sources, *others, tmp_path / "README.md", tmp_path / f".{name_of('message')}"):
        path.touch()
    assert find_sources([tmp_path]) == (sources, others)
    with pytest.raises(LobError, match=r"days.rar: no reader takes .* LOBSTER files"):
        find_sources(others[:1])


def test_each_of_nasdaqs_suffixes_makes_a_symbol(tmp_path):
    symbols = [f"ABC{suffix}" for suffix in ("", *"+=^#*~!$%@-", ".A", "-A%", "%25", "^#")]
    delivery = convert_source(pack(tmp_path, "zip", {name_of("message", each): b"" for each in symbols}), tmp_path)
    assert [checked_symbol(file.name.symbol) for file in delivery.files] == symbols


@given(st.text(st.sampled_from("aB1._-/\\ +='|,[\0İ"), max_size=8), st.text(max_size=4))
def test_any_accepted_symbol_is_a_safe_folder_name_and_partition_key(symbol, suffix):
    name = parse_name(f"{symbol}_2024-03-04_message_10{suffix}.csv")
    assert name is None or re.fullmatch(r"[A-Z0-9][A-Z0-9.+=-]*", name.symbol)
