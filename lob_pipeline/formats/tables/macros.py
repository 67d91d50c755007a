"""SQL functions that every layout can call."""

from lob_pipeline.formats.databento.publishers import venue_of
from lob_pipeline.formats.tables import cells

_MACROS = {
    "from_epoch_ns(count)": "make_timestamp_ns(try_cast(count AS BIGINT))::TIMESTAMPTZ_NS",
    "as_date(cell)": cells.AS_DATE,
    "databento_venue(id)": f"coalesce({list(map(venue_of, range(1, 256)))}[try_cast(id AS INTEGER)], id::VARCHAR)",
    # An export has either decimals, or whole billionths with the largest 64-bit integer for no price.
    "databento_price(cell)": """CASE WHEN contains(cell::VARCHAR, '.') OR abs(try_cast(cell AS DOUBLE)) < 1e5
        THEN try_cast(cell AS DOUBLE) WHEN try_cast(cell AS DOUBLE) < 9e18 THEN try_cast(cell AS DOUBLE) / 1e9 END""",
    "databento_ns(cell)": """CASE WHEN contains(cell::VARCHAR, ':')
        THEN epoch_ns(try_cast(cell::VARCHAR AS TIMESTAMPTZ_NS)) ELSE try_cast(cell::VARCHAR AS BIGINT) END""",
    # The venue's own time, unless it says nothing of when the book changed, as in a snapshot (flag 32).
    "databento_time(event, received, flags)": """from_epoch_ns(CASE WHEN try_cast(flags AS INTEGER) & 32 = 0
        AND abs(databento_ns(received) - databento_ns(event)) <= 60e9
        THEN databento_ns(event) ELSE databento_ns(received) END)""",
}
CREATE_MACROS = ";\n".join(f"CREATE MACRO {signature} AS {body}" for signature, body in _MACROS.items())
