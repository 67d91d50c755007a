"""What a symbol may be called."""

import re
from collections.abc import Iterable, Sequence

from lob_pipeline.errors import LobError, suggestion

# Nasdaq's suffixes: class, preferred, warrants, units, rights, when issued, called, test, emerging company,
# when distributed, convertible and partly paid.
_SUFFIX_MARKS = ".-+=^#*~!$%@"
# Symbols become folder names and Dagster partition keys, so none may start with a dot, or hold "/" or "|".
SYMBOL = rf"[A-Z0-9][A-Z0-9{re.escape(_SUFFIX_MARKS)}]{{0,23}}"
SIMULATED = "SIMULATED-"  # starts every symbol that the simulator makes


def is_simulated(symbol: str) -> bool:
    return symbol.startswith(SIMULATED)


def checked_symbol(text: str) -> str:
    if not re.fullmatch(SYMBOL, text.upper(), re.ASCII):
        raise LobError(
            f"{text!r} is not a symbol. Use up to 24 letters, digits and Nasdaq's suffixes: {' '.join(_SUFFIX_MARKS)}"
        )
    return text.upper()


def chosen_symbols(typed: Iterable[str], known: Sequence[str]) -> list[str]:
    symbols = list(dict.fromkeys(symbol.upper() for symbol in typed))
    if unknown := [symbol for symbol in symbols if symbol not in known]:
        raise LobError(f"There is no data for {unknown[0]}. {suggestion(unknown[0], known)}")
    return symbols
