import re
from pathlib import Path

import pytest

from docs.reference import PAGES
from lob_pipeline.configuration import Configuration
from lob_pipeline.store.catalog import query_rows
from lob_pipeline.store.folder import DataFolder

ROOT = Path(__file__).parents[1]
TEXT = "".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_generated_pages_are_current(path):
    assert path.read_text() == PAGES[path](), "run `python -m docs.reference`"


@pytest.mark.parametrize("sql", re.findall(r"```sql\n(.*?)```", TEXT, re.DOTALL))
def test_sql_examples_run_even_before_there_are_results(sql, tmp_path):
    assert query_rows(DataFolder.open(tmp_path), sql) == []


@pytest.mark.parametrize("text", re.findall(r"```toml\n(.*?)```", TEXT, re.DOTALL))
def test_settings_examples_load(text, tmp_path):
    (tmp_path / "lob.toml").write_text(text)
    assert Configuration.load(tmp_path / "lob.toml") != Configuration()
