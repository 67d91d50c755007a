import gzip
import re
import zipfile

import numpy as np
import py7zr
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.errors import LobError
from lob_pipeline.formats.lobster import conversion
from lob_pipeline.formats.lobster.names import parse_name
from lob_pipeline.formats.lobster.parsing import parse_block, read_layout
from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline_tests.helpers import DATE, simulated_days

DAY = simulated_days(rows=2000)[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "BLOCK_BYTES", 70_000)
    return DataFolder.open(tmp_path / "data")


@pytest.fixture
def pair(folder):
    return DAY.write(folder.raw)


def imported(folder, symbol=DAY.symbol):
    imports = Imports(folder)
    assert imports.run([folder.raw]).errors == []
    return imports.days(symbol)[DATE]


def content(day):
    assert day.error is None
    return day.message, day.orderbook


@pytest.fixture(scope="module")
def clean_content(tmp_path_factory):
    folder = DataFolder.open(tmp_path_factory.mktemp("clean"))
    DAY.write(folder.raw)
    return content(imported(folder))


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def header(data):
    return b",".join(b"Column %d" % n for n in range(data.split(b"\n")[0].count(b",") + 1)) + b"\n" + data


SAVED_AS = {
    "header": header,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "semicolons": lambda data: data.replace(b",", b";"),
    "decimal commas": lambda data: data.replace(b",", b";").replace(b".", b","),
    "tabs": lambda data: data.replace(b",", b"\t"),
    "blank rows": lambda data: data + b"\n\n" + b"," * data.split(b"\n")[0].count(b",") + b"\n",
    "trailing separator": lambda data: data.replace(b"\n", b",\n"),
    "written as floats": lambda data: re.sub(rb"(?m)(,-?\d+)", rb"\1.0", data),
    "no last newline": lambda data: data.rstrip(),
    "quotes": lambda data: re.sub(rb"[-\d.]+", rb'"\g<0>"', data),
    "long decimals": lambda data: re.sub(rb"\.\d{9}", rb"\g<0>004", data),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_import_the_same(form, folder, pair, clean_content):
    for path in pair:
        edit(path, SAVED_AS[form])
    assert content(imported(folder)) == clean_content


def pack(folder, pair, kind, **options):
    target = folder.raw / f"download.{kind}"
    with (zipfile.ZipFile if kind == "zip" else py7zr.SevenZipFile)(target, "w", **options) as archive:
        for path in pair:
            archive.write(path, f"nested/{path.name}")
            archive.writestr(*[f"__MACOSX/._{path.name}", "junk"][:: 1 if kind == "zip" else -1])
            path.unlink()
    return target


@pytest.mark.parametrize("kind", ["zip", "7z"])
def test_archives(kind, folder, pair, clean_content):
    pack(folder, pair, kind)
    assert content(imported(folder)) == clean_content


def test_gzip_letter_case_suffixes_and_a_seventh_column(folder, pair, clean_content):
    nested = folder.raw / "a 'b' [c]"
    nested.mkdir()
    message = pair[0].read_bytes().replace(b"\n", b",null\n")
    (nested / f"{pair[0].stem.lower()} (1).CSV.gz").write_bytes(gzip.compress(message))
    pair[0].unlink()
    assert content(imported(folder)) == clean_content


def at_row_700(change):
    def changed(data):
        lines = data.split(b"\n")
        lines[699] = b",".join(change(lines[699].split(b",")))
        return b"\n".join(lines)

    return changed


BROKEN = [
    (1, at_row_700(lambda cells: [cells[0], b"n/a", *cells[2:]]), "row 700: ask_size_1 is 'n/a', not a number"),
    (1, at_row_700(lambda cells: [cells[0], b"", *cells[2:]]), "row 700: ask_size_1 is empty"),
    (1, at_row_700(lambda cells: [b"21.01", *cells[1:]]), "row 700: ask_price_1 is 21.01: .* not dollars"),
    (1, at_row_700(lambda cells: [b"1E+10", *cells[1:]]), "row 700: .* a spreadsheet has rounded it"),
    (1, at_row_700(lambda cells: [cells[0], b'"20,000"', *cells[2:]]), "row 700: .* thousands separator"),
    (0, at_row_700(lambda cells: [b"34200.0", *cells[1:]]), "row 700: time runs backwards"),
    (0, at_row_700(lambda cells: [cells[0], b"9", *cells[2:]]), "row 700: the event type"),
    (1, lambda data: data[:-100], f"row {len(DAY.book)}: .* cut short"),
    (1, lambda data: data[: data.index(b"\n", 9000) + 1], "rows but .* one is cut short"),
    (0, lambda data: b"", "holds no rows"),
    (0, lambda data: data.decode().encode("utf-16"), "UTF-16"),
]


@pytest.mark.parametrize(("which", "change", "cause"), BROKEN)
def test_a_broken_file_is_named_with_row_and_cause_and_spares_other_days(which, change, cause, folder, pair):
    edit(pair[which], change)
    write_pair(folder.raw, "OTHER", DATE, DAY.messages, DAY.book)
    error = imported(folder).error
    assert pair[which].name in error
    assert re.search(cause, error)
    assert imported(folder, "OTHER").error is None


def test_a_missing_partner_and_its_arrival(folder, pair, clean_content):
    pair[1].unlink()
    assert "its orderbook file is missing" in imported(folder).error
    DAY.write(folder.raw)
    assert content(imported(folder)) == clean_content


@pytest.mark.parametrize("kind", ["zip", "7z"])
@pytest.mark.parametrize("damage", [lambda data: data[:-500], lambda data: data[:3000] + bytes(50) + data[3050:]])
def test_a_damaged_archive(kind, damage, folder, pair):
    edit(pack(folder, pair, kind, **{"compression": zipfile.ZIP_DEFLATED} if kind == "zip" else {}), damage)
    report = Imports(folder).run([folder.raw])
    errors = report.errors + [day.error for day in Imports(folder).days(DAY.symbol).values()]
    assert [f"download.{kind}" in error and "damaged" in error for error in errors] == [True]


def test_a_password(folder, pair):
    pack(folder, pair, "7z", password="secret")
    assert "password-protected" in Imports(folder).run([folder.raw]).errors[0]


def test_a_non_trading_date(folder):
    write_pair(folder.raw, "X", DATE.replace(day=3), DAY.messages, DAY.book)
    Imports(folder).run([folder.raw])
    assert "not a Nasdaq trading day" in Imports(folder).days("X")[DATE.replace(day=3)].error


@pytest.mark.parametrize(("limit", "cause"), [("MAX_ROWS", "rows"), ("MAX_FILE_BYTES", "unpacks to more")])
def test_limits(limit, cause, folder, pair, monkeypatch):
    monkeypatch.setattr(conversion, limit, 100)
    assert cause in imported(folder).error


def test_identical_copies_count_once_and_the_deeper_file_wins(folder, pair, clean_content):
    DAY.write(folder.raw / "again")
    write_pair(folder.raw, DAY.symbol, DATE, DAY.messages, DAY.book[:, :20])
    assert content(imported(folder)) == clean_content


def test_two_hundred_levels_give_the_first_ten(folder, clean_content):
    write_pair(folder.raw, DAY.symbol, DATE, DAY.messages, np.tile(DAY.book, 20))
    assert content(imported(folder)) == clean_content


def test_a_conflict_names_both_files_until_one_is_removed(folder, pair, clean_content):
    other = simulated_days(rows=2000, seed=1)[0].write(folder.raw / "other")
    error = imported(folder).error
    assert all(str(path.relative_to(folder.root)) in error for path in (pair[1], other[1]))
    for files in (other, pair):
        for path in files:
            path.unlink()
        assert content(imported(folder)) == clean_content


def test_a_file_that_disagrees_with_an_archived_one_replaces_it_only_when_told_to(folder, pair, clean_content):
    imported(folder)
    for path in pair:
        path.unlink()
    other = simulated_days(rows=2000, seed=1)[0]
    written = other.write(folder.raw / "other")
    assert "--replace" in imported(folder).error
    for path in written:
        path.unlink()
    assert content(imported(folder)) == clean_content
    other.write(folder.raw / "other")
    Imports(folder).run([folder.raw], replace=True)
    assert content(imported(folder)) != clean_content


def test_a_renamed_file_leaves_no_day_behind(folder, pair, clean_content):
    for date in ("2024-03-03", "2024-03-05", "2024-03-04"):
        pair = [path.rename(path.with_name(re.sub(r"2024-03-0.", date, path.name))) for path in pair]
        Imports(folder).run([folder.raw])
        assert list(map(str, Imports(folder).days(DAY.symbol))) == [date]
    assert content(imported(folder)) == clean_content


def test_a_file_is_one_source_however_its_path_is_spelled(folder, pair):
    assert [Imports(folder).run([path]).imported for path in (folder.raw, folder.raw / ".." / "raw")] == [2, 0]


@pytest.mark.parametrize("kind", ["zip", "7z"])
def test_any_damage_to_an_archive_gives_its_content_or_an_error_that_names_it(kind, folder, pair, clean_content):
    archive = pack(folder, pair, kind, **{"compression": zipfile.ZIP_DEFLATED} if kind == "zip" else {})
    sound, random = archive.read_bytes(), np.random.default_rng(0)
    for attempt in range(24):
        at = random.choice([random.integers(len(sound)), random.integers(60), len(sound) - random.integers(1, 500)])
        archive.write_bytes(sound[:at] + random.bytes(attempt % 2) + sound[at + random.choice([1, 100]) :])
        imports = Imports(DataFolder.open(folder.root / str(attempt)))
        errors, days = imports.run([archive]).errors, imports.days(DAY.symbol).values()
        assert errors or days
        assert all(archive.name in error for error in errors)
        assert all(archive.name in day.error if day.error else content(day) == clean_content for day in days)


def test_a_source_is_read_once_and_new_content_is_a_correction(folder, pair, clean_content):
    imports = Imports(folder)
    assert [imports.run([folder.raw]).imported for _ in range(2)] == [2, 0]
    simulated_days(rows=2000, seed=1)[0].write(folder.raw)
    assert content(imported(folder)) != clean_content


def test_archive_members_cannot_write_outside_the_folder(folder, pair, tmp_path, clean_content):
    with zipfile.ZipFile(folder.raw / "climbing.zip", "w") as archive:
        for path in pair:
            archive.writestr(f"../../../{path.name}", path.read_bytes())
            path.unlink()
    assert content(imported(folder)) == clean_content
    assert list(tmp_path.rglob("*.csv")) == []


@given(st.text(st.sampled_from("aB1._-/\\ +'\0İ"), max_size=8), st.text(max_size=4))
def test_any_accepted_symbol_is_a_safe_folder_name(symbol, suffix):
    name = parse_name(f"{symbol}_2024-03-04_message_10{suffix}.csv")
    assert name is None or re.fullmatch(r"[A-Z0-9][A-Z0-9.+-]*", name.symbol)


@given(st.lists(st.tuples(st.integers(0, 80), st.binary(max_size=3)), max_size=3))
def test_any_damage_to_rows_gives_a_table_or_our_own_error(damage):
    data = bytearray(b"34200.1,1,5,100,210000,1\n34200.2,3,5,100,210000,1\n34200.3,1,6,100,210100,-1\n")
    for at, replacement in damage:
        data[at : at + 1] = replacement
    try:
        layout, start = read_layout(bytes(data), "message")
        table = parse_block(memoryview(bytes(data))[start:], layout)
    except LobError as error:
        assert str(error).endswith(".")
    else:
        assert set(table["type"].to_pylist()) <= set(range(1, 8))
