"""The commands and their options. A command that needs more than a few lines has a module of its name."""

import datetime as dt
import importlib.metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lob_pipeline.store.folder import DATA_DIR_VARIABLE, DataFolder, write_atomically

if TYPE_CHECKING:
    from lob_pipeline.configuration import Configuration

app = typer.Typer(
    help="From order-book files to book recreation models and backtested trading policies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[Path, typer.Option("--data", envvar=DATA_DIR_VARIABLE, metavar="DIR", help="The data folder.")]
Paths = Annotated[
    list[Path] | None,
    typer.Argument(help="Files, folders or archives. They are only read. [default: DATA/raw]"),
]
Preset = Annotated[
    Literal["quick", "standard", "paper"] | None,
    typer.Option(help="Training budgets. [default: standard, or as lob.toml says]"),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting; may be repeated.")
]
Symbols = Annotated[list[str] | None, typer.Option("--symbol", help="Only this symbol; may be repeated.")]
Retry = Annotated[bool, typer.Option("--retry", help="Try again the work that was set aside after crashes.")]
Name = Annotated[str | None, typer.Option("--name", help="A name for the variant that --set makes.")]
_DATE: dict[str, Any] = {"formats": ["%Y-%m-%d"], "metavar": "YYYY-MM-DD"}
_DATA = Path("data")


def _day(moment: dt.datetime | None) -> dt.date | None:
    return moment.date() if moment else None


def _open(data: Path, create: bool = True) -> DataFolder:
    from lob_pipeline.cli.opening import open_data

    return open_data(data, create)


def _configure(folder: DataFolder, preset: str | None, overrides: list[str] | None) -> Configuration:
    from lob_pipeline.configuration import Configuration, parse_overrides

    return Configuration.load(folder.settings_file, preset, parse_overrides(overrides or []))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(importlib.metadata.version("lob-pipeline"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


@app.command()
def demo(
    data: Annotated[
        Path | None,
        typer.Option("--data", metavar="DIR", help="The demo's data folder. [default: ./data/demo]"),
    ] = None,
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Run the whole chain on a simulated market, in its own folder."""
    from lob_pipeline.cli.demo import open_demo_folder, run_demo

    folder = open_demo_folder(data)
    run_demo(folder, _configure(folder, preset, overrides))


@app.command()
def ingest(
    paths: Paths = None,
    data: Data = _DATA,
    overrides: Overrides = None,
    retry: Retry = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="A file wins over the import of one that is gone, or that was longer.")
    ] = False,
) -> None:
    """Import LOBSTER, Databento and table files, and make cleaned ticks and snapshots."""
    from lob_pipeline.cli.run import run_chain
    from lob_pipeline.pipeline.updating import Request

    folder = _open(data)
    run_chain(
        folder, _configure(folder, None, overrides), Request(paths or [], branches=(), retry=retry, replace=replace)
    )


@app.command()
def run(
    paths: Paths = None,
    data: Data = _DATA,
    preset: Preset = None,
    overrides: Overrides = None,
    symbols: Symbols = None,
    first: Annotated[
        dt.datetime | None,
        typer.Option("--from", help="Walk forward through every day from this one.", **_DATE),
    ] = None,
    last: Annotated[dt.datetime | None, typer.Option("--to", help="End on this day.", **_DATE)] = None,
    only: Annotated[Literal["recreation", "trading"] | None, typer.Option(help="Run one branch.")] = None,
    own_fold: Annotated[
        bool, typer.Option("--own-fold", help="Also train a fold that ends on the last day, whatever the cadence.")
    ] = False,
    retry: Retry = False,
    name: Name = None,
) -> None:
    """Ingest, then train the folds in force on each symbol's latest day, and score their days."""
    from lob_pipeline.cli.run import run_chain
    from lob_pipeline.pipeline.updating import Request
    from lob_pipeline.stages.market.folds import BRANCHES

    folder = _open(data)
    branches = (only,) if only else BRANCHES
    request = Request(
        paths or [], branches, symbols=symbols or [], first=_day(first), last=_day(last), retry=retry, name=name
    )
    run_chain(folder, _configure(folder, preset, overrides), request, own_fold)


@app.command()
def sweep(
    choices: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE,VALUE...", help="Every combination of these is tried.")
    ],
    data: Data = _DATA,
    preset: Preset = None,
    overrides: Overrides = None,
    symbols: Symbols = None,
    first: Annotated[dt.datetime | None, typer.Option("--from", help="Compare from this day.", **_DATE)] = None,
    last: Annotated[dt.datetime | None, typer.Option("--to", help="End on this day.", **_DATE)] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Play lob.toml's policies under other fees and latencies.")
    ] = False,
) -> None:
    """Run each combination of settings on the same days, and compare it with lob.toml's and any --set."""
    from lob_pipeline.cli.sweep import run_sweep
    from lob_pipeline.configuration import parse_choices
    from lob_pipeline.pipeline.updating import Request

    folder = _open(data, create=False)
    request = Request(symbols=symbols or [], first=_day(first), last=_day(last))
    swept = parse_choices(choices) | ({"trading.replay": [True]} if replay else {})
    run_sweep(folder, _configure(folder, preset, overrides), swept, request)


@app.command()
def study(
    names: Annotated[
        list[str] | None, typer.Argument(help="Studies, or all of `recreation` or `trading`. [default: all]")
    ] = None,
    data: Data = _DATA,
    preset: Preset = None,
    overrides: Overrides = None,
    symbols: Symbols = None,
    last: Annotated[dt.datetime | None, typer.Option("--to", help="Use the fold that ends here.", **_DATE)] = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Ingest, and only say how long the rest would take.")
    ] = False,
    retry: Retry = False,
    name: Name = None,
) -> None:
    """Run the papers' experiments on a fold that ends on each symbol's latest day. An interrupted study resumes."""
    from lob_pipeline.cli.study import run_studies
    from lob_pipeline.pipeline.updating import Request

    folder = _open(data)
    request = Request(symbols=symbols or [], last=_day(last), retry=retry, name=name)
    run_studies(folder, _configure(folder, preset, overrides), names or [], request, estimate)


@app.command()
def recreate(
    paths: Annotated[
        list[Path], typer.Argument(help="Files or folders in any format, such as tables of trades and of quotes.")
    ],
    out: Annotated[list[Path], typer.Option(metavar="DIR", help="Where the Parquet file and the LOBSTER pair go.")],
    symbol: Annotated[
        list[str] | None, typer.Option(help="Only this symbol, or that of a table without one; may be repeated.")
    ] = None,
    data: Data = _DATA,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Use this model, not the champions.")] = None,
    date: Annotated[
        list[dt.datetime] | None,
        typer.Option(help="Only this day, or that of a table without dates; may be repeated.", **_DATE),
    ] = None,
    venue: Annotated[list[str] | None, typer.Option(help="The venue to use, if the files mix several.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the output of another model or fold.")] = False,
    overrides: Overrides = None,
) -> None:
    """Recreate a five-level book from trades and quotes alone."""
    from lob_pipeline.cli.recreate import Arguments, only_one, recreate_files
    from lob_pipeline.market.symbols import checked_symbol

    arguments = Arguments(
        paths=paths,
        symbols=list(dict.fromkeys(map(checked_symbol, symbol or ()))),
        dates=sorted({moment.date() for moment in date or ()}),
        venue=only_one("--venue", venue) if venue else None,
        model=only_one("--model", model) if model else None,
        out=only_one("--out", out),
        replace=replace,
    )
    folder = DataFolder.at(data)
    if folder.format_version:  # without results there is still the filter, and the folder is left as it is
        folder = _open(data, create=False)
    recreate_files(folder, _configure(folder, None, overrides), arguments)


@app.command()
def status(
    data: Data = _DATA,
    preset: Preset = None,
    symbols: Symbols = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check every file now, however large the folder.")] = False,
) -> None:
    """Show coverage, gaps, failures, damage and stale results. With --symbol, every gap and failure is listed."""
    from lob_pipeline.cli.status import print_status
    from lob_pipeline.store.status_notes import IMPORTS

    # Opening loads DuckDB to check the catalog, which a folder with a note of its status has had checked.
    folder = DataFolder.at(data)
    if not folder.status_note(IMPORTS).exists():
        folder = _open(data, create=False)
    print_status(folder, _configure(folder, preset, None), symbols or [], verify)


@app.command()
def prune(
    data: Data = _DATA, dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False
) -> None:
    """Delete superseded results, replaced imports, abandoned work and old runs. No view changes."""
    from lob_pipeline.cli.prune import print_pruned

    print_pruned(_open(data, create=False), dry_run)


@app.command()
def forget(
    data: Data = _DATA,
    symbols: Symbols = None,
    first: Annotated[dt.datetime | None, typer.Option("--from", help="Only from this day.", **_DATE)] = None,
    last: Annotated[dt.datetime | None, typer.Option("--to", help="Only up to this day.", **_DATE)] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this variant's results, by settings_id or name.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Remove a symbol, days or a variant from the store, Dagster and MLflow, after showing what will go."""
    from lob_pipeline.cli.forget import forget_selection
    from lob_pipeline.pipeline.forgetting import Selection

    folder = _open(data, create=False)
    selection = Selection(symbols or [], _day(first), _day(last), variant)
    forget_selection(folder, _configure(folder, None, None), selection, yes)


@app.command()
def report(
    data: Data = _DATA,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: DATA/report.html]")] = None,
    settings_id: Annotated[
        str | None, typer.Option(help="Show this preset or variant, by its name or identifier. [default: lob.toml's]")
    ] = None,
    symbols: Symbols = None,
) -> None:
    """Write the results as one self-contained HTML page."""
    from lob_pipeline.cli.report import report_page

    folder = _open(data, create=False)
    path = out or folder.root / "report.html"
    write_atomically(path, report_page(folder, _configure(folder, None, None), symbols or [], settings_id))
    print(path)


@app.command()
def plot(
    symbol: Annotated[str, typer.Option(help="The instrument.")],
    date: Annotated[dt.datetime, typer.Option(help="The trading date.", **_DATE)],
    time: Annotated[str, typer.Option(metavar="HH:MM:SS", help="The middle of the picture, on the local clock.")],
    seconds: Annotated[float, typer.Option(help="The time that it spans.")] = 60,
    recreated: Annotated[bool, typer.Option("--recreated", help="Also draw the recreated book.")] = False,
    strategy: Annotated[str | None, typer.Option(metavar="NAME", help="Draw its orders and fills.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="PNG, SVG or PDF. [default: DATA/plot.png]")] = None,
    data: Data = _DATA,
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Draw the book around a moment, with its trades."""
    from lob_pipeline import api
    from lob_pipeline.configuration import parse_overrides
    from lob_pipeline.errors import LobError

    folder = _open(data, create=False)
    path = out or folder.root / "plot.png"
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise LobError(f"{path}: name the picture .png, .svg or .pdf.")
    options: dict[str, Any] = {"preset": preset, "settings": parse_overrides(overrides or []), "data": data}
    api.plot(symbol, date.date(), time, seconds, recreated=recreated, strategy=strategy, **options).savefig(
        path, dpi=130
    )
    print(path)


@app.command()
def sql(
    query: str,
    data: Data = _DATA,
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Query the results, read-only. "SHOW TABLES" lists the views."""
    from lob_pipeline.cli.sql import print_query

    print_query(_open(data, create=False), query, output)


@app.command()
def ui(data: Data = _DATA, overrides: Overrides = None) -> None:
    """Start Dagster, with its schedule, and MLflow on 127.0.0.1.

    The ports are 3000 and 5050, unless runtime.dagster_port or runtime.mlflow_port is set.
    """
    from lob_pipeline.cli.ui import serve

    folder = _open(data)
    serve(folder, _configure(folder, None, overrides))
