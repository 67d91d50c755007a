"""What a symbol may be called."""

import re

from lob_pipeline.errors import LobError

# Symbols become folder names and partition keys, so no separator or leading dot can match.
SYMBOL = r"[A-Z0-9][A-Z0-9.+\-]{0,23}"
SIMULATED = "SIMULATED-"  # starts every symbol that the simulator makes


def is_simulated(symbol: str) -> bool:
    return symbol.startswith(SIMULATED)


def checked_symbol(text: str) -> str:
    if not re.fullmatch(SYMBOL, text.upper(), re.ASCII):
        raise LobError(f"{text!r} is not a symbol. Use up to 24 letters, digits, dots, dashes or plus signs.")
    return text.upper()
