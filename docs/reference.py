"""Writes settings.md and views.md from the code: `python -m docs.reference`. A test checks that they are current."""

import json
from pathlib import Path

from lob_pipeline.configuration import setting_fields
from lob_pipeline.settings.presets import PRESETS
from lob_pipeline.store.views import variants_view
from lob_pipeline.store.views.selecting import view_columns
from lob_pipeline.store.views.tables import TABLES

_SETTINGS = """\
# Settings

Generated from `lob_pipeline/settings/`. Each source overrides the one before it:

1. the preset: `--preset`, else `preset = "..."` in `lob.toml`, else `standard`
2. `DATA/lob.toml`, and then its `[symbols.SYMBOL]` tables
3. `--set name=value`, or the `pipeline` resource in Dagster's launchpad

```toml
preset = "quick"

[trading.rules]
fee = 0.002

[symbols.MSFT.market]
open_margin_minutes = 5
```

Editing `lob.toml`, its preset too, replaces the results that it affects. An override or `--preset` instead makes a
*variant*, whose rows stand beside the others under a `settings_id` such as `standard-3fa2c1d0`; filter on that
column when you add up. Nothing under `runtime` makes a variant. Nor does choosing models, strategies, seeds or
states: that is a *guest run*, whose rows join the others until the next run that is not one. They then leave the
walk-forward views.

| setting | standard | quick | paper | meaning |
|---|---|---|---|---|
"""

_VIEWS = """\
# Views

Generated from `lob_pipeline/store`. Query them with `lob sql`, or open `DATA/lob.duckdb` with `read_only=True`. They
work while runs write, and show only finished, current results ([how](operations.md#queries)). Prices and sizes are in
the [instrument's own units](instruments.md#prices-sizes-and-cash). Every view but `variants` also has `symbol` and
[`settings_id`](settings.md).

```sql
SELECT symbol, model, avg(l1_z) AS l1_z FROM recreation_scores WHERE split = 'test' GROUP BY ALL ORDER BY symbol, l1_z
```

```sql
SELECT symbol, settings_id, strategy, state, seed, sum(net_cash) AS net_cash
FROM walk_forward_pnl WHERE fill_model = 'realistic' GROUP BY ALL
```
"""


def settings_page() -> str:
    rows = []
    for name, info in setting_fields():
        values = [info.default, *(PRESETS[preset].get(name, ...) for preset in ("quick", "paper"))]
        cells = ["" if value is ... else "unset" if value is None else f"`{json.dumps(value)}`" for value in values]
        rows.append(f"| `{name}` | {' | '.join(cells)} | {info.description} |\n")
    return _SETTINGS + "".join(rows)


def views_page() -> str:
    parts, first_with = [_VIEWS], {}
    for table in TABLES.values():
        parts.append(f"\n## {table.name}\n\nOne row per {table.grain}.\n\n")
        twin = first_with.setdefault(table.columns, table.name)
        if twin != table.name:
            parts.append(f"The columns are those of [{twin}](#{twin}).\n")
            continue
        parts.append("| column | meaning |\n|---|---|\n")
        parts += [f"| `{column.name}` | {column.text} |\n" for column in view_columns(table)[1:-1]]
    parts.append(
        f"\n## {variants_view.NAME}\n\nOne row per {variants_view.GRAIN}.\n\n| column | meaning |\n|---|---|\n"
    )
    parts += [f"| `{column.name}` | {column.text} |\n" for column in variants_view.COLUMNS]
    return "".join(parts)


PAGES = {Path(__file__).with_name("settings.md"): settings_page, Path(__file__).with_name("views.md"): views_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
