"""Tables differ in time zone, units and signs. One in another convention parses well, so its content is checked."""

import datetime as dt

import numpy as np

from lob_pipeline.formats.days.blocks import Block
from lob_pipeline.formats.days.trades import quotes_around
from lob_pipeline.market.clock import HOUR, SECOND, clock
from lob_pipeline.market.faults import DataError
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.market.schema import LOT, SIDES, DayFormat

_FEWEST_TRADES = 30  # to judge by
_FEWEST_DROPS = 10
_FEWEST_WHOLE_PRICES = 5
_BETTER_FIT = 1.1
_STRAY_SECONDS = 20  # so that a thin stock's few rows outside the hours decide nothing
_NOT_A_US_STOCK = "If it is not a US stock, set its market.calendar or market.sessions."


def check_zone(time_ns: np.ndarray, date: dt.date, instrument: Instrument, source: str) -> None:
    """The sessions are the busiest hours, so no shift by whole hours should bring clearly more into them."""
    seconds = time_ns // SECOND
    busy = seconds[np.diff(seconds, prepend=seconds[0] - 1) > 0] * SECOND
    sessions = np.array(instrument.sessions_on(date, time_ns), np.int64).reshape(-1, 2)
    fits = {shift: np.diff(np.searchsorted(busy, sessions + shift * HOUR)).sum() for shift in range(-12, 13)}
    if max(fits.values()) > _BETTER_FIT * fits[0] + _STRAY_SECONDS:
        raise DataError(
            f"{source}: its rows, from {clock(busy[0])} to {clock(busy[-1])}, fit the trading "
            f"hours of another time zone better than those of {instrument.timezone}. Give timestamps with their "
            f"zone, such as {date}T15:00:00Z, or set the symbol's market.timezone and market.sessions."
        )


def check_quotes(quotes: Block, instrument: Instrument, source: str) -> None:
    is_two_sided = (quotes["ask_size_1"] > 0) & (quotes["bid_size_1"] > 0)
    ask = quotes["ask_price_1"][is_two_sided]
    bid = quotes["bid_price_1"][is_two_sided]
    if np.count_nonzero(ask < bid) > len(ask) / 2:
        raise DataError(f"{source}: its bid is mostly above its ask. Check that the columns are not swapped.")
    dollar = 10**quotes.decimals.price
    if not _is_us_stock(instrument) or instrument.settings.tick_size or (ask % dollar).any() or (bid % dollar).any():
        return
    prices = np.union1d(ask, bid) // dollar
    if len(prices) >= _FEWEST_WHOLE_PRICES or (len(prices) > 2 and not (prices % 100).any()):
        raise DataError(
            f"{source}: every price is a whole number, as in cents or 1/10,000 dollar. Give prices in dollars, or set "
            f"market.tick_size if they are. {_NOT_A_US_STOCK}"
        )


def check_trades_fit(trades: Block, quotes: Block, names: str) -> None:
    """Whether the two are of one market, and in one unit of size."""
    if len(trades) < _FEWEST_TRADES:
        return
    price = trades["price"]
    before = quotes_around(trades, quotes, "left")
    after = quotes_around(trades, quotes, "right")
    within = np.zeros((2, len(trades)), bool)
    for quote in (before, after):
        within[0] |= (quote["bid_price_1"] <= price) | (quote["bid_size_1"] == 0)
        within[1] |= (quote["ask_price_1"] >= price) | (quote["ask_size_1"] == 0)
    if (share := within.all(axis=0).mean()) < 0.75:
        raise DataError(
            f"{names}: only {share:.0%} of the trades lie within the quotes of their time. "
            "Check that both have the same symbol, day, time zone and price unit."
        )
    if _exceed_their_quotes(trades, before, after) or _dwarf_the_drops(trades, before, after):
        raise DataError(
            f"{names}: the trades are far larger than the quotes that they take from, as if quotes were in lots. "
            "Give both sizes in one unit, such as shares, and the trades of the quotes' own venue."
        )


def _exceed_their_quotes(trades: Block, before: Block, after: Block) -> bool:
    queues = [
        quote[f"{side}_size_1"] * (quote[f"{side}_price_1"] == trades["price"])
        for quote in (before, after)
        for side in SIDES
    ]
    queue = np.maximum.reduce(queues)
    at_quote = queue > 0
    is_larger = trades["size"] > queue
    return bool(at_quote.sum() >= _FEWEST_TRADES and is_larger[at_quote].mean() > 0.4)


def _dwarf_the_drops(trades: Block, before: Block, after: Block) -> bool:
    """Small trades fit inside a large quote even if it is in lots, but it then falls by a hundredth of their size."""
    starts = np.flatnonzero(np.diff(trades["time_ns"], prepend=trades["time_ns"][0] - 1))
    ratios = []
    for side in SIDES:
        best = before[f"{side}_price_1"]
        traded = np.add.reduceat(trades["size"] * (trades["price"] == best), starts)
        drop = ((before[f"{side}_size_1"] - after[f"{side}_size_1"]) * (after[f"{side}_price_1"] == best))[starts]
        is_caused = (traded > 0) & (drop > 0)
        ratios.append(traded[is_caused] / drop[is_caused])
    ratio = np.concatenate(ratios)
    return bool(len(ratio) >= _FEWEST_DROPS and np.median(ratio) > LOT / 5)


def check_trade_conventions(trades: Block, quotes: Block, instrument: Instrument, names: str) -> None:
    """The unit of size and the sign, which only a table of unknown origin can have wrong."""
    is_in_shares = _is_us_stock(instrument) and trades.decimals.size == 0
    is_cheap = len(trades) >= 100 and np.median(trades["price"]) < 100 * 10**trades.decimals.price
    if is_in_shares and is_cheap and np.quantile(trades["size"], 0.95) < LOT:
        raise DataError(
            f"{names}: hardly a trade is of {LOT} shares, as if sizes were lots. Give shares. {_NOT_A_US_STOCK}"
        )
    before = quotes_around(trades, quotes, "left")
    at_bid = trades["price"] == before["bid_price_1"]
    is_judged = (at_bid | (trades["price"] == before["ask_price_1"])) & (trades["direction"] != 0)
    if is_judged.sum() >= _FEWEST_TRADES and (share := ((trades["direction"] == 1) != at_bid)[is_judged].mean()) > 0.5:
        raise DataError(
            f"{names}: direction is wrong for {share:.0%} of the trades at a quote. +1 means that the bid was hit, "
            "which is a sale. Reverse its sign, or leave the column out."
        )


def _is_us_stock(instrument: Instrument) -> bool:
    return instrument.units(DayFormat()).is_us_stock
