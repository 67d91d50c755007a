"""The report: one HTML page that needs nothing else."""

import base64
import datetime as dt
import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from lob_pipeline.market.symbols import is_simulated
from lob_pipeline.report import figures, walk_figures, walk_findings, walk_tables
from lob_pipeline.report.collecting import Gathered, gather
from lob_pipeline.report.drawing import as_png
from lob_pipeline.report.findings import findings
from lob_pipeline.report.sections import SECTIONS
from lob_pipeline.report.tables import Shown
from lob_pipeline.report.walks import Branch, Walk, walks
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Slot
from lob_pipeline.store.variants import variant_label

_MOST_OPEN_SYMBOLS = 4  # beyond it, a table stands for the symbols' findings, and their sections start folded
_MOST_DRAWN_SYMBOLS = 12
_LABELS = ("", "symbol", "side", "model", "strategy", "data", "seed", "state", "variant")
_WIDE_PIXELS = 900  # the figures of studies of data format 1


class Grid(NamedTuple):
    """A table whose first columns are joined into one label, which stays in view as the rest scrolls."""

    headings: list[str]
    rows: list[list[str]]


class Picture(NamedTuple):
    encoded: str
    is_wide: bool


def _grid(table: pd.DataFrame) -> Grid:
    names = list(map(str, table.columns))
    count = max(len(list(itertools.takewhile(_LABELS.__contains__, names))), 1)
    cells = [["–" if pd.isna(cell) else str(cell) for cell in row] for row in table.itertuples(index=False)]
    rows = [[" · ".join(filter(None, row[:count])), *row[count:]] for row in (names, *cells)]
    return Grid(rows[0], rows[1:])


def _grids(shown: Shown) -> dict[str, Grid]:
    return {caption: _grid(table) for caption, table in shown.items() if len(table) or not len(table.columns)}


def _pictures(files: Sequence[bytes]) -> list[Picture]:
    """A PNG file gives its width in bytes 16 to 20."""
    return [Picture(base64.b64encode(file).decode(), int.from_bytes(file[16:20]) > _WIDE_PIXELS) for file in files]


def _symbol(walk: Walk, is_drawn: bool) -> dict[str, Any]:
    def part(title: str, branch: Branch, finding: str, tables: Shown, drawn: Sequence[Any]) -> dict[str, Any]:
        return {
            "title": title,
            "settings": variant_label(walk.folder, branch.settings_id),
            "is_stale": branch.is_stale,
            "finding": finding,
            "tables": _grids(tables),
            "pictures": _pictures(list(map(as_png, drawn))),
        }

    parts = []
    if walk.recreation:
        drawn = walk_figures.recreation_figures(walk) if is_drawn else []
        finding = walk_findings.recreation_finding(walk)
        parts.append(part("Recreation", walk.recreation, finding, walk_tables.recreation_tables(walk), drawn))
    if walk.trading:
        drawn = walk_figures.trading_figures(walk) if is_drawn else []
        finding = walk_findings.trading_finding(walk)
        parts.append(part("Trading", walk.trading, finding, walk_tables.trading_tables(walk), drawn))
    return {"name": walk.symbol, "data": walk_tables.data_in_words(walk), "parts": parts, "is_drawn": is_drawn}


def _study(name: str, gathered: Gathered) -> dict[str, Any]:
    section = SECTIONS[name]
    pictures = [picture for own in gathered.pictures[:_MOST_DRAWN_SYMBOLS] for picture in own]
    if name == "hourly_loss" and len(gathered.table):  # as in the paper, all symbols in one figure
        pictures = [as_png(figures.hourly_loss(gathered.table))]
    return {
        **section._asdict(),
        **vars(gathered),
        "name": name,
        "tables": _grids(section.arrange(name, gathered.table)) if len(gathered.table) else {},
        "pictures": _pictures(pictures),
    }


def render_report(
    folder: DataFolder,
    symbols: Sequence[str],
    settings_ids: Sequence[str],
    own_preset: str,
    stale: Collection[Slot],
    unset_fees: Collection[str] = (),
) -> str:
    """Of these symbols and settings, or with none, of all symbols and the folder's own settings.

    `unset_fees` are the symbols that lob.toml leaves with a fee that is not meant for them.
    """
    presets = [settings_id.partition("-")[0] for settings_id in settings_ids]
    walked = walks(folder, symbols, [*settings_ids, *presets, own_preset], stale)
    names = [walk.symbol for walk in walked]
    studies = {name: gather(folder, name, names, settings_ids, own_preset, stale) for name in SECTIONS}
    is_many = len(walked) > _MOST_OPEN_SYMBOLS
    traded = [walk.symbol for walk in walked if walk.trading and "-" not in walk.trading.settings_id]  # no variant
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        made=f"{dt.datetime.now():%Y-%m-%d %H:%M}",
        simulated=walk_findings.listed(list(filter(is_simulated, names))),
        stale=walk_findings.listed(sorted({slot.symbol for slot in stale})),
        unset_fees=walk_findings.listed([symbol for symbol in traded if symbol in unset_fees]),
        is_many=is_many,
        across=list(walk_findings.across_symbols(walked)) if is_many else [],
        across_pictures=_pictures(list(map(as_png, walk_figures.across_symbols(walked)))) if is_many else [],
        by_symbol=_grid(walk_tables.by_symbol(walked)) if is_many else None,
        symbols=[_symbol(walk, is_drawn=index < _MOST_DRAWN_SYMBOLS) for index, walk in enumerate(walked)],
        findings=list(findings(studies)),
        studies=[_study(name, study) for name, study in studies.items() if study.sources or study.lacking],
        not_run=[SECTIONS[name].title for name, study in studies.items() if not study.sources and not study.lacking],
    )
