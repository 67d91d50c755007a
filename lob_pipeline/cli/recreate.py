"""`lob recreate`."""

import contextlib
import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lob_pipeline.cli.display import console, print_lines
from lob_pipeline.configuration import Configuration
from lob_pipeline.engine.plan import Plans
from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.formats.days.pieces import counts_in_words
from lob_pipeline.formats.days.rules import LAYOUTS, ImportRules, read_layouts
from lob_pipeline.formats.lobster.names import RECREATED
from lob_pipeline.formats.lobster.recreated import RecreatedFiles, fits_lobster
from lob_pipeline.formats.sources import KNOWN_FILES, find_sources, follows_rules
from lob_pipeline.market.clock import clock
from lob_pipeline.pipeline.cautions import FILTER_ACCURACY, OUT_OF_DATE, cautions
from lob_pipeline.pipeline.choosing import are_out_of_date, choose_models
from lob_pipeline.pipeline.given_days import GivenDays, given_days
from lob_pipeline.stages.recreation.pooling import POOLED
from lob_pipeline.stages.recreation.recreating import recreate_day
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.results import Result


@dataclass(frozen=True)
class Arguments:
    paths: Sequence[Path]
    symbols: Sequence[str]  # empty for every symbol of the input
    dates: Sequence[dt.date]  # empty for every day of the input
    venue: str | None
    model: str | None
    out: Path
    replace: bool


def _open_input(
    folder: DataFolder, configuration: Configuration, arguments: Arguments
) -> contextlib.AbstractContextManager[GivenDays]:
    paths = [file for path in arguments.paths for file in _files_of(path, arguments.out)]
    if arguments.venue:
        if not any(map(follows_rules, paths)):
            raise LobError("--venue chooses among a file's rows, and LOBSTER files have one venue. Leave it out.")
        configuration = configuration.overridden({"market.venue": arguments.venue})
    rules = ImportRules(configuration, read_layouts(folder.root / LAYOUTS))
    return given_days(paths, rules.asking_for(arguments.symbols, arguments.dates))


def _files_of(path: Path, out: Path) -> list[Path]:
    """Of a folder: all but earlier output, and its .txt files only if it has nothing else to read."""
    sources = find_sources([path])[0]
    if not path.is_dir():
        return [path]
    files = [file for file in sources if not (file.parent == out.resolve() and f"_{RECREATED}" in file.name)]
    if not (files := files or sorted(path.glob("[!.]*.txt"))):
        raise LobError(f"There is no data in {path}. These are read: {KNOWN_FILES}.")
    return files


@contextlib.contextmanager
def _collecting(errors: list[str]) -> Iterator[None]:
    """Note a failure instead of raising it, so that the other symbols and days are still recreated."""
    try:
        yield
    except LobError as error:
        errors.append(str(error))


def _describe(folder: DataFolder, symbol: str, packages: Mapping[str, Result], is_chosen: bool) -> None:
    plans = Plans(folder)
    if not packages:
        hint = near_miss(symbol, {*plans.symbols()} - {symbol}) if folder.format_version else ""
        why = "" if is_chosen else f" {folder.root} has no model for it.{hint}"
        console.print(f"{symbol} gets the filter, which needs no training.{why}")
        console.print(FILTER_ACCURACY)
        return
    for side, result in packages.items():
        console.print(f"{side}: {result.arguments['model']}, fold {result.slot.date}, preset {result.slot.settings_id}")
    if (pool := packages["ask"]).slot.symbol == POOLED:
        # One that has depth, and so models of its own, is likelier to be meant.
        likeliest = near_miss(symbol, pool.info["symbols"]) or near_miss(symbol, plans.symbols())
        hint = "" if symbol in plans.symbols() else likeliest
        console.print(
            f"This is not a model of {symbol}, but the pooled one, trained on {', '.join(pool.info['symbols'])}.{hint}"
        )
        console.print("For an instrument of another kind than those, `--model filter` was more accurate on our data.")
    if are_out_of_date(folder, packages):
        console.print(OUT_OF_DATE)


def _recreate(
    arguments: Arguments, symbol: str, date: dt.date, days: GivenDays, packages: Mapping[str, Result]
) -> None:
    taq = days.read(symbol, date)
    book = recreate_day(taq, date, packages)
    if not len(book):
        raise LobError(
            f"{symbol} has no trade on {date}, and this model works at trade times only. Use --model ladder."
        )
    files = RecreatedFiles(arguments.out, symbol, date)
    if not arguments.replace:
        files.check_same_models(book)
    replaced = files.existing()
    written = files.write(taq, book)
    zone = taq.units.timezone.rpartition("/")[2].replace("_", " ")
    span = f"from {clock(taq.time_ns[0])} to {clock(taq.time_ns[-1])} in {zone}"
    console.print(f"\n{symbol} {date}: {len(book):,} rows {span}, {len(taq.trades.row):,} at trades")
    source = days.source(symbol, date)
    if source.venue:
        console.print(f"Venue: {source.venue}.")
    if source.dropped:
        console.print(f"Rows that were left out: {counts_in_words(source.dropped.items())}.")
    console.print("\n".join(map(str, written)))
    if not fits_lobster(taq):
        console.print("There is no LOBSTER pair, which cannot hold this day's times, prices or sizes.")
    if len(book) < len(taq):
        console.print("This model works at trade times only. `--model ladder` gives a row for every quote change.")
    for caution in cautions(taq, book, packages):
        console.print(caution)
    if replaced:
        console.print("These replace the earlier files of this day.")
    if book["look_ahead"][0].as_py():
        console.print(f"The model has seen {date} or a later day, so these rows are marked look_ahead.")


def recreate_files(folder: DataFolder, configuration: Configuration, arguments: Arguments) -> None:
    """Recreate every symbol and day that can be, then raise for those that could not."""
    if others := [name for name in configuration.overrides if not name.startswith("market.")]:
        raise LobError(f"Only market.* can be set here. {others[0]} belongs to `lob run`.")
    with _open_input(folder, configuration, arguments) as days:
        errors = list(days.report.errors)
        # A symbol that is missing because its file could not be read needs no second error.
        asked = [symbol for symbol in arguments.symbols if symbol in days.symbols() or not errors]
        for symbol in asked if arguments.symbols else days.symbols():
            with _collecting(errors):
                packages = choose_models(folder, symbol, arguments.model, configuration.overrides)
                _describe(folder, symbol, packages, is_chosen=bool(arguments.model))
                for date in arguments.dates or days.dates(symbol):
                    with _collecting(errors):
                        _recreate(arguments, symbol, date, days, packages)
        print_lines("On reading", days.report.notes)
    if errors:
        raise LobError("\n".join(dict.fromkeys(errors)))


def only_one[T](option: str, values: Sequence[T]) -> T:
    """The value of an option that must not be repeated. Typer would keep the last one without a word."""
    if len(set(values)) > 1:
        raise LobError(f"{option} is given more than once. Run the command once for each, with an --out of its own.")
    return values[0]
