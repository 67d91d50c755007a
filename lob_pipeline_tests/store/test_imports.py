"""Which files make up a day, as deliveries come and go, and what is kept when parts of the folder are lost."""

import dataclasses
import re
import shutil
import zipfile

import numpy as np
import pytest

from lob_pipeline.formats.lobster.writing import write_pair
from lob_pipeline.market.faults import Fault
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.imports.importing import Imports
from lob_pipeline.store.pruning import prune
from lob_pipeline_tests.helpers import DATE, simulated_days

DAY = simulated_days(rows=2000)[0]
OTHER = simulated_days(rows=2000, seed=1)[0]


@pytest.fixture
def folder(tmp_path):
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


def test_a_missing_partner_and_its_arrival(folder, pair, clean_content):
    pair[1].unlink()
    assert "its orderbook file is missing" in imported(folder).error
    DAY.write(folder.raw)
    assert content(imported(folder)) == clean_content


def test_a_non_trading_date(folder):
    write_pair(folder.raw, "X", DATE.replace(day=3), DAY.messages, DAY.book)
    Imports(folder).run([folder.raw])
    assert "not a Nasdaq trading day" in Imports(folder).days("X")[DATE.replace(day=3)].error


def test_identical_copies_count_once_and_the_deeper_file_wins(folder, pair, clean_content):
    DAY.write(folder.raw / "again")
    write_pair(folder.raw, DAY.symbol, DATE, DAY.messages, DAY.book[:, :20])
    assert content(imported(folder)) == clean_content


def test_a_conflict_names_both_files_until_one_is_removed(folder, pair, clean_content):
    other = OTHER.write(folder.raw / "other")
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
    other = OTHER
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


def test_a_source_is_read_once_and_new_content_is_a_correction(folder, pair, clean_content):
    imports = Imports(folder)
    assert [imports.run([folder.raw]).imported for _ in range(2)] == [2, 0]
    OTHER.write(folder.raw)
    assert content(imported(folder)) != clean_content


def stored_content(folder):
    """The digests of the day, once it is shown that their copies are there."""
    digests = content(Imports(folder).days(DAY.symbol)[DATE])
    assert all(folder.imported_file(DAY.symbol, digest).exists() for digest in digests)
    return digests


def cut_bytes(folder):
    book = DAY.write(folder)[1]
    book.write_bytes(book.read_bytes()[:-9000])


BROKEN_DELIVERIES = {
    "cut within a row": (cut_bytes, Fault.UNREADABLE),
    "one file cut": (dataclasses.replace(DAY, book=DAY.book[:-5]).write, Fault.ROWS_DISAGREE),
    "both files cut": (dataclasses.replace(DAY, messages=DAY.messages[:-5], book=DAY.book[:-5]).write, None),
    "shifted": (dataclasses.replace(DAY, book=np.roll(DAY.book, 1, axis=0)).write, None),
    "backwards": (dataclasses.replace(DAY, messages=DAY.messages[::-1]).write, Fault.TIME_BACKWARDS),
}


@pytest.mark.parametrize("place", ["", "elsewhere"])
@pytest.mark.parametrize("kind", BROKEN_DELIVERIES)
def test_a_broken_delivery_never_displaces_a_good_one(kind, place, folder, pair, clean_content):
    imported(folder)
    shutil.rmtree(folder.raw)
    BROKEN_DELIVERIES[kind][0](folder.raw / place)
    refused = Imports(folder).run([folder.raw]).refused
    is_a_shorter_request = (kind, place) == ("both files cut", "elsewhere")  # which is kept, and passed over
    assert len(refused) == (0 if is_a_shorter_request else 1)
    prune(folder)
    assert stored_content(folder) == clean_content
    shutil.rmtree(folder.raw)
    folder.raw.mkdir()
    assert imported(folder).refused is None
    prune(folder)
    assert stored_content(folder) == clean_content
    assert len(list(folder.imported.glob("*/*.parquet"))) == (4 if is_a_shorter_request else 2)


@pytest.mark.parametrize("kind", [kind for kind, (_, fault) in BROKEN_DELIVERIES.items() if fault])
def test_a_broken_first_delivery_has_a_typed_fault_and_spares_other_days(kind, folder):
    deliver, fault = BROKEN_DELIVERIES[kind]
    deliver(folder.raw)
    write_pair(folder.raw, "SOUND", DATE, DAY.messages, DAY.book)
    day = imported(folder)
    assert (day.fault, DAY.symbol in day.error) == (fault, True)
    assert imported(folder, "SOUND").error is None


def test_a_shorter_day_takes_the_place_of_a_longer_one_when_told_to(folder, pair, clean_content):
    imported(folder)
    BROKEN_DELIVERIES["both files cut"][0](folder.raw)
    assert "--replace" in imported(folder).refused
    Imports(folder).run([folder.raw], replace=True)
    assert content(imported(folder)) != clean_content


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


LOSSES = {
    "deleted": lambda path: path.unlink(),
    "empty": lambda path: cut(path, 0),
    "cut in half": cut,
    "cut by a little": lambda path: cut(path, 0.99),
}


@pytest.mark.parametrize("name", ["ledger.sqlite", f"{DAY.symbol}/{DATE}.json"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_ledger_and_the_records_rebuild_each_other(name, loss, folder, pair, clean_content):
    imported(folder)
    shutil.rmtree(folder.raw)
    LOSSES[loss](folder.imported / name)
    assert [name in line for line in Imports(folder).damage()] == [True]
    prune(folder)
    assert stored_content(folder) == clean_content
    Imports(folder).run([])
    assert Imports(folder).damage() == []
    assert stored_content(folder) == clean_content


def test_prune_deletes_no_import_that_it_cannot_show_to_be_replaced(folder, pair):
    imported(folder)
    OTHER.write(folder.raw)
    successor = folder.imported_file(DAY.symbol, imported(folder).message)
    successor.rename(kept := folder.root / "kept")
    assert prune(folder)["replaced imports"][0] == 0
    kept.rename(successor)
    assert prune(folder, dry_run=True)["replaced imports"][0] == 2
    for path in (folder.imported / "ledger.sqlite", *folder.imported.glob("*/*.json")):
        path.unlink()
    assert prune(folder)["replaced imports"][0] == 0


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_copy_is_imported_again_if_its_file_is_still_there(loss, folder, tmp_path, clean_content):
    DAY.write(tmp_path / "outside")
    Imports(folder).run([tmp_path / "outside"])
    copy = folder.imported_file(DAY.symbol, clean_content[1])
    LOSSES[loss](copy)
    assert "The next run imports it again" in Imports(folder).damage()[0]
    assert Imports(folder).run([folder.raw]).imported == 1
    assert Imports(folder).damage() == []
    LOSSES[loss](copy)
    shutil.rmtree(tmp_path / "outside")
    assert content(imported(folder)) == clean_content
    assert "Copy that file in again" in Imports(folder).damage()[0]


def test_a_member_that_was_skipped_is_named_every_time(folder, pair):
    with zipfile.ZipFile(folder.raw / "download.zip", "w") as archive:
        for path in pair:
            archive.write(path, path.name)
        archive.writestr("INTC-2013-01-31-message.csv", "")
    for _ in range(2):
        assert list(map(str, Imports(folder).run([folder.raw]).misnamed)) == [
            "raw/download.zip/INTC-2013-01-31-message.csv"
        ]
