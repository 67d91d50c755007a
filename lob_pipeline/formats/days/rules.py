"""All that an import depends on besides the file itself."""

import datetime as dt
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lob_pipeline.configuration import Configuration, digest
from lob_pipeline.errors import LobError
from lob_pipeline.market.instruments import Instrument

IMPORT_SETTINGS = ("timezone", "sessions", "calendar", "venue")  # of the section `market`
LAYOUTS = "formats"  # the folder of the user's layouts, within the data folder


def read_layouts(folder: Path) -> dict[str, str]:
    layouts = {}
    for path in sorted(folder.glob("[!.]*.sql")):
        try:
            layouts[path.stem] = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise LobError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
    return layouts


@dataclass(frozen=True)
class ImportRules:
    configuration: Configuration = field(default_factory=Configuration)
    layouts: Mapping[str, str] = field(default_factory=dict)  # the user's SQL, by name
    symbol: str = ""  # of a table that has no such column
    date: str = ""  # the same, as YYYY-MM-DD
    only_symbols: tuple[str, ...] = ()  # empty for all
    trades_file: str = ""  # the real path of a table that is known to hold trades

    def asking_for(self, symbols: Sequence[str], dates: Sequence[dt.date]) -> ImportRules:
        """A table without such a column is taken to be of the symbol or date asked for, if that is only one."""
        symbol = symbols[0] if len(symbols) == 1 else ""
        return replace(self, only_symbols=tuple(symbols), symbol=symbol, date=str(dates[0]) if len(dates) == 1 else "")

    def instrument(self, symbol: str) -> Instrument:
        return self._instruments(symbol if symbol in self.configuration.symbol_values else "")

    def key(self, symbols: Iterable[str], layouts: Iterable[str]) -> str:
        """It changes when the import of these symbols through these layouts may change."""
        settings = [[getattr(self.instrument(each).settings, name) for name in IMPORT_SETTINGS] for each in symbols]
        return digest([settings, [self.layouts.get(name) for name in layouts]])

    @functools.cached_property
    def _instruments(self) -> Callable[[str], Instrument]:
        return functools.cache(lambda symbol: Instrument(self.configuration.settings(symbol).market))

    def __getstate__(self) -> dict[str, object]:
        """The cache cannot be sent to a worker."""
        return {name: value for name, value in vars(self).items() if name != "_instruments"}
