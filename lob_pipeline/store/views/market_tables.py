"""The tables of cleaned days and their folds."""

from lob_pipeline.market.cleaning import DROP_REASONS
from lob_pipeline.market.schema import SIDES, Event
from lob_pipeline.store.views.columns import (
    CURRENCY,
    DAY,
    FOLD,
    PART,
    TIME,
    Table,
    flag,
    integer,
    ladder,
    number,
    price,
    size,
    string,
)

_RUN = integer("run", "The number of halts and breaks between sessions so far that day")

MARKET_TABLES = (
    Table(
        "days",
        "snapshots",
        "symbol and date",
        (
            string("status", "`ok` when usable, `empty` when no row survives cleaning, or `error`"),
            string("reason", "The file, cause and remedy, unless `ok`"),
            integer("rows", "Rows imported from the files"),
            integer("ticks", "Rows kept"),
            integer("snapshots", "Trade times"),
            integer("levels", "Levels kept, at most 10"),
            price("tick_size", "The price step; for a US stock that crosses $1, that of the side with more quotes"),
            number("one_tick_spread", "Share of the time with a spread of one tick"),
            integer("halts", "Trading halts"),
            flag("ends_in_halt", "Halted at the end of the kept hours"),
            integer("disagreements", "Messages at the best price that the book's change does not match"),
            *(integer(f"dropped_{reason}", f"Rows dropped: {reason.replace('_', ' ')}") for reason in DROP_REASONS),
            integer("dropped_by_reader", "Rows of the files that were not imported, and so are not among `rows`"),
            string("reader_reasons", "Their number for each reason"),
            integer("breaks", "Breaks between sessions within the kept hours"),
            number("size_unit", "The step between sizes"),
            CURRENCY,
            string("venue", "Whose book it is, if the file says; `consolidated` for the best quote of all venues"),
            flag("is_partial_book", "Orders from before the file's start are missing, so the day is never used"),
        ),
    ),
    Table(
        "ticks",
        "ticks",
        "cleaned book row",
        (
            TIME,
            integer("row", "Row among the day's imported rows, from 0"),
            _RUN,
            integer("type", ", ".join(f"{event.value} {event.name.lower().replace('_', ' ')}" for event in Event)),
            size("size", "The message's size"),
            price("price", "The message's price"),
            integer("direction", "The resting order's side: +1 bid, -1 ask"),
            flag("top_changed", "The best quotes differ from the file's row before"),
            *(
                column(f"{side}_{field}_{level}", f"The {side} {field} at occupied level {level}")
                for level in range(1, 11)
                for side in SIDES
                for column, field in ((price, "price"), (size, "size"))
            ),
        ),
        is_large=True,
    ),
    Table(
        "snapshots",
        "snapshots",
        "trade time",
        (
            TIME,
            _RUN,
            price("ask_price", "The best ask after the last execution"),
            price("bid_price", "The best bid after the last execution"),
            *ladder("BIGINT", "The size"),
            price("trade_price", "The size-weighted mean price, rounded to a tick"),
            size("trade_size", "The size executed"),
            integer("trade_direction", "+1 if most of the volume hit the bid, else -1"),
        ),
        is_large=True,
    ),
    Table(
        "folds",
        "folds",
        "fold, branch, part and date",
        (
            *FOLD,
            string("branch", "`recreation` or `trading`"),
            PART,
            DAY,
            integer("start", "The part's first snapshot (recreation) or book row (trading) that day, from 0"),
            integer("stop", "One past its last"),
        ),
    ),
)
