"""Which symbol an instrument id stands for. Venues reuse their ids, so the answer depends on the date."""

import collections
import datetime as dt

import databento_dbn as dbn

_EPOCH = dt.date(1970, 1, 1)


class Symbology:
    def __init__(self, metadata: dbn.Metadata) -> None:
        self._mappings = metadata.mappings
        self._is_by_id = metadata.stype_out != dbn.SType.INSTRUMENT_ID
        self._day: int | None = None
        self._symbols: dict[int, str] = {}
        self._announced: dict[int, str] = {}

    def announce(self, mapping: dbn.SymbolMappingMsg) -> None:
        """A recording of the live feed names its instruments in records, where a download does so in its header."""
        self._announced[mapping.instrument_id] = mapping.stype_out_symbol

    def symbol_of(self, instrument: int, day: int) -> str:
        if day != self._day:
            self._day = day
            self._symbols = self._symbols_on(_EPOCH + dt.timedelta(day))
        return self._symbols.get(instrument) or self._announced.get(instrument, "")

    def _symbols_on(self, date: dt.date) -> dict[int, str]:
        instruments = collections.defaultdict(set)
        for requested, intervals in self._mappings.items():
            for interval in intervals:
                found = str(interval["symbol"])
                symbol = found if self._is_by_id else requested
                instrument = requested if self._is_by_id else found
                if interval["start_date"] <= date < interval["end_date"] and instrument.isdigit():
                    instruments[symbol].add(int(instrument))
        # Instruments that share a symbol are told apart by their ids, since their books must not be mixed.
        return {
            instrument: symbol if len(sharing) == 1 else f"{symbol}-{instrument}"
            for symbol, sharing in sorted(instruments.items())
            for instrument in sharing
        }
