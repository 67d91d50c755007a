import pytest

from benchmarks.dbn_files import header, write_dbn
from lob_pipeline.formats.databento import market
from lob_pipeline_tests.formats.databento.records import ABC, Read, mbo


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(market, "_RECORDS_A_BOOK", 0)  # so that small blocks stay small

    def read(records, schema="mbo", mappings=ABC, **options):
        records = mbo(records) if isinstance(records, str) else records
        return Read(write_dbn(tmp_path / "day.dbn", header(schema, mappings, **options), records))

    return read
