"""Vendors differ in zone, size unit and sign. Tables in another convention parse well, so their content is checked."""

import datetime as dt

import numpy as np

from lob_pipeline.errors import LobError
from lob_pipeline.formats.tables.sheets import Sheet
from lob_pipeline.market import calendar
from lob_pipeline.market.schema import LOT, PRICE_UNITS

_FEWEST_TRADES = 30  # to judge by
_BETTER_FIT = 1.1
_STRAY_SECONDS = 20  # so that a thin stock's few rows outside the hours decide nothing


def check_zone(sheet: Sheet, date: dt.date) -> None:
    """Regular hours are the busiest, so no shift by whole hours should bring clearly more into them."""
    if sheet.zoned or date not in calendar.closes():
        return
    busy = np.unique(sheet.rows["time_ns"].to_numpy() // calendar.SECOND) * calendar.SECOND
    hours = np.array([calendar.OPEN_NS, calendar.closes()[date]])
    fits = {shift: np.ptp(np.searchsorted(busy, hours + shift * calendar.HOUR)) for shift in range(-12, 13)}
    if max(fits.values()) > _BETTER_FIT * fits[0] + _STRAY_SECONDS:
        raise LobError(
            f"{sheet.source}: its rows, from {calendar.clock(busy[0])} to {calendar.clock(busy[-1])}, fit the regular "
            "hours of another time zone better than New York's. Give timestamps with their zone, such as "
            f"{date}T15:00:00Z, or New York times within regular hours."
        )


def check_trades(
    price: np.ndarray, size: np.ndarray, direction: np.ndarray, before: np.ndarray, after: np.ndarray, names: str
) -> None:
    """`before` and `after` hold ask, ask size, bid and bid size, on either side of each trade's timestamp."""
    if len(price) < _FEWEST_TRADES:
        return
    within = (np.minimum(before[:, 2], after[:, 2]) <= price) & (price <= np.maximum(before[:, 0], after[:, 0]))
    if within.mean() < 0.75:
        raise LobError(
            f"{names}: only {within.mean():.0%} of the trades lie within the quotes of their time. "
            "Check that both tables have the same stock, day, time zone and price unit."
        )
    if np.quantile(size, 0.95) < LOT and np.median(price) < 100 * PRICE_UNITS and len(size) >= 100:
        raise LobError(f"{names}: hardly a trade is of {LOT} shares, as if sizes were lots. Give shares.")
    at_bid = price == before[:, 2]
    at_quote = at_bid | (price == before[:, 0])
    if at_quote.sum() < _FEWEST_TRADES:
        return
    if (share := (size > np.where(at_bid, before[:, 3], before[:, 1]))[at_quote].mean()) > 0.4:
        raise LobError(
            f"{names}: {share:.0%} of the trades at a quote are larger than it, as if quotes were in lots. "
            "Give sizes in shares, and the trades of the quotes' own venue."
        )
    if (share := ((direction == 1) != at_bid)[at_quote].mean()) > 0.5:
        raise LobError(
            f"{names}: direction is wrong for {share:.0%} of the trades at a quote. As in LOBSTER, +1 means that the "
            "bid was hit, which is a sale. Reverse its sign, or leave the column out."
        )
