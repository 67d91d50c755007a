import re

import pytest

from docs.reference import PAGES
from lob_pipeline.configuration import Configuration
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.querying import query_rows
from lob_pipeline_tests.helpers import ROOT, examples


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_generated_pages_are_current(path):
    assert path.read_text() == PAGES[path](), "run `python -m docs.reference`"


@pytest.mark.parametrize("sql", examples("sql"))
def test_sql_examples_run_even_before_there_are_results(sql, tmp_path):
    assert query_rows(DataFolder.open(tmp_path), sql) == []


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_examples_load(text, tmp_path):
    (tmp_path / "lob.toml").write_text(text)
    assert Configuration.load(tmp_path / "lob.toml") != Configuration()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ], anchor
