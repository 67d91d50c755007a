"""The readers of Databento's files. Each decodes blocks of records, which `market` turns into neutral rows."""

import pyarrow as pa

from lob_pipeline.formats.databento import batch_download, dbn_file, mbo_csv
from lob_pipeline.formats.databento.market import neutral_rows
from lob_pipeline.formats.rows import Reader

DBN = Reader(dbn_file.SUFFIXES, lambda path, reading: neutral_rows(dbn_file.blocks(pa.OSFile(str(path)))))
BATCH_DOWNLOAD = Reader((".zip",), batch_download.read, batch_download.has_dbn_files)
MBO_CSV = Reader(
    (".csv", ".csv.zst", ".csv.gz", ".tsv", ".txt"),
    lambda path, reading: neutral_rows(mbo_csv.blocks(path, reading)),
    mbo_csv.is_mbo,
)
READERS = (DBN, BATCH_DOWNLOAD, MBO_CSV)
