"""Tables of trades and quotes, as vendors and notebooks give them."""

import pandas as pd
import pytest

from lob_pipeline import api
from lob_pipeline.errors import LobError
from lob_pipeline_tests.helpers import DATE, as_tables, simulated_days

QUOTES = pd.DataFrame(
    [("10:00:00", 10.01, 5, 10.0, 6), ("10:00:01", 10.02, 7, 10.01, 8), ("10:00:01", 10.02, 9, 10.01, 8)],
    columns=["time", "ask_price", "ask_size", "bid_price", "bid_size"],
)
TRADES = pd.DataFrame({"time": ["2024-03-04T15:00:01Z"], "price": [10.01], "size": [5]})


@pytest.fixture(scope="module")
def merged():
    return api.trades_and_quotes(TRADES, QUOTES)


def test_an_unsigned_trade_is_signed_by_the_quote_before_and_takes_its_timestamps_last_quote(merged):
    trade = merged.iloc[-1]
    assert (trade.trade_direction, trade.trade_size, trade.ask_size, trade.time_ns) == (-1, 5, 9, 36_001e9)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_tables_as_spreadsheets_save_them(delimiter, merged, tmp_path):
    saved = QUOTES.assign(symbol="NA").rename(columns=lambda name: name.replace("_", " ").title())
    saved.to_csv(tmp_path / "q.csv", sep=delimiter, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    read = api.trades_and_quotes(TRADES, tmp_path / "q.csv", "NA")
    pd.testing.assert_frame_equal(read, merged)


@pytest.mark.parametrize(
    ("trades", "quotes", "options", "message"),
    [
        (TRADES, QUOTES.assign(EX=["Q", "N", "Q"]), {}, "quotes: it mixes the venues N, Q"),
        (TRADES.assign(venue="N"), QUOTES.assign(venue="Q"), {}, "mixes the venues N, Q"),
        (TRADES, QUOTES.assign(venue="Q"), {"venue": "N"}, "only the venues Q"),
        (TRADES, QUOTES.assign(date=["2024-03-04", "2024-03-04", "2024-03-05"]), {}, "mix the dates 2024-03-04, "),
        (TRADES, QUOTES.assign(ticker=["A", "A", "B"]), {}, "mix the symbols A, B. Name one"),
        (TRADES.assign(symbol="ORCL"), QUOTES, {"symbol": "ORLC", "date": DATE}, "has the trades.* mean 'ORCL'"),
        (TRADES.assign(time=36_001), QUOTES, {}, "no dates"),
        (TRADES, QUOTES.assign(date=DATE), {"date": DATE.replace(day=5)}, "no rows of date 2024-03-05"),
        (TRADES, QUOTES.rename(columns={"ask_size": "asksize"}), {}, "no column 'ask_size', only .*'asksize'"),
        (TRADES, QUOTES.assign(time=["10:00:00", "noon", "10 PM"]), {}, "quotes: row .: time is"),
        (TRADES.drop(columns="time").assign(time_ns=1_709_564_401e9), QUOTES, {}, "not nanoseconds after midnight"),
        (TRADES, QUOTES[::-1], {}, "quotes: time runs backwards at 10:00:00"),
        (TRADES, QUOTES.assign(ask_price=[100_100, 100_200, 100_200], bid_price=100_000), {}, "prices in dollars"),
        (TRADES, QUOTES.assign(ask_price=QUOTES.bid_price, bid_price=QUOTES.ask_price), {}, "swapped"),
        (TRADES, QUOTES.assign(bid_size=None), {}, r"no row survives cleaning \(4 one sided\)"),
        (TRADES.assign(price="ten"), QUOTES, {}, "trades: row 1: price is 'ten'"),
        (TRADES.to_dict(), QUOTES, {}, "trades: it is a dict"),
        (TRADES, QUOTES, {"tick": 0.01}, "no setting 'market.tick'"),
    ],
)
def test_faulty_tables_are_explained(trades, quotes, options, message):
    with pytest.raises(LobError, match=message):
        api.trades_and_quotes(trades, quotes, **options)


@pytest.mark.parametrize("quote", [["bid_price"], ["ask_price", "ask_size", "bid_price", "bid_size"]])
def test_trades_may_carry_their_quotes(quote, merged):
    read = api.trades_and_quotes(TRADES.assign(**dict.fromkeys(quote, 10)), QUOTES)
    pd.testing.assert_frame_equal(read, merged)


def test_a_thin_stocks_early_quote_is_not_taken_for_another_zone():
    assert len(api.trades_and_quotes(TRADES, pd.concat([QUOTES[:1].assign(time="09:00:00"), QUOTES]))) == 3


@pytest.fixture(scope="module")
def day():
    return as_tables(simulated_days()[0])


@pytest.fixture(scope="module")
def merged_day(day):
    return api.trades_and_quotes(*day)


def stamped(table, zone, keep_zone=True):
    moments = pd.to_datetime(table.date) + pd.to_timedelta((table.time * 1e9).round(), "ns")
    moments = moments.dt.tz_localize("America/New_York").dt.tz_convert(zone)
    return table.drop(columns="date").assign(time=moments if keep_zone else moments.dt.tz_localize(None))


def in_lots(table):
    return table.assign(**{name: -(-table[name] // 100) for name in table if name.endswith("size")})


def small_prints(trades):
    return trades.loc[trades.index.repeat(-(-trades["size"] // 100))].assign(size=100)


def scaled(table, suffix, factor):
    return table.assign(**{name: table[name] * factor for name in table if name.endswith(suffix)})


def one_side_a_row(table):
    if "ask_price" not in table:
        return table
    table = table.astype({"ask_size": float, "bid_size": float})
    for side in ("ask", "bid"):
        names = [f"{side}_price", f"{side}_size"]
        table.loc[(table[names] == table[names].shift()).all(axis=1), names] = None
    return table


def with_others(table):
    mine = table.assign(symbol="A", venue="Q")
    return pd.concat([mine.assign(symbol="B"), mine.assign(date="2024-03-05"), mine, mine.assign(venue="N")])


@pytest.mark.parametrize(
    "reshape",
    [
        lambda table: stamped(table, "Asia/Tokyo"),
        lambda table: stamped(table, "America/New_York", keep_zone=False).set_index("time"),
        lambda table: table.assign(time=pd.to_timedelta((table.time * 1e9).round(), "ns")),
        lambda table: table.sample(frac=1, random_state=0),
        with_others,
        one_side_a_row,
        lambda table: table.astype({name: "float32" for name in table if name.endswith("price")}),
    ],
)
def test_other_forms_of_a_day_give_the_same_table(day, merged_day, reshape):
    reshaped = api.trades_and_quotes(*map(reshape, day), "a", date=str(DATE), venue="Q")
    pd.testing.assert_frame_equal(reshaped, merged_day)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, q: (stamped(t, "UTC", False), stamped(q, "UTC", False)), "quotes: .* 14:30:.* another time zone"),
        (lambda t, q: (t, stamped(q, "America/Chicago", False)), "quotes: .* another time zone"),
        (lambda t, q: (t.assign(time=t.time + 4 * 3600), q), "trades: .* another time zone"),
        (lambda t, q: (t.assign(price=t.price + 10), q), "only 0% of the trades lie within"),
        (lambda t, q: (t.assign(direction=-t.direction), q), "direction is wrong"),
        (lambda t, q: (t, in_lots(q)), "as if quotes were in lots"),
        (lambda t, q: (in_lots(t), in_lots(q)), "as if sizes were lots"),
        (lambda t, q: (small_prints(t), in_lots(q)), "as if quotes were in lots"),
        (lambda t, q: (scaled(t, "price", 100), scaled(q, "price", 100)), "as in cents"),
    ],
)
def test_another_convention_is_refused(day, spoil, message):
    with pytest.raises(LobError, match=message):
        api.trades_and_quotes(*spoil(*day))


@pytest.mark.parametrize(("first", "last"), [(9.5, 10.5), (13.5, 16), (11, 11.2)])
def test_part_of_a_day_is_not_taken_for_another_zone(day, first, last):
    part = [table[table.time.between(first * 3600, last * 3600)] for table in day]
    assert len(api.trades_and_quotes(*part)) > 50


def test_counters_of_each_table_order_nothing_across_them(day, merged_day):
    own = api.trades_and_quotes(*(table.assign(sequence=range(len(table))) for table in day))
    pd.testing.assert_frame_equal(own, api.trades_and_quotes(*(table.drop(columns="sequence") for table in day)))
    assert not own.equals(merged_day)


def test_fractional_sizes_stay_exact(day, merged_day):
    found = api.trades_and_quotes(*(scaled(table, "size", 1e-4) for table in day))
    for name in ("ask_size", "trade_size"):
        assert found[name].tolist() == (merged_day[name] / 10_000).tolist()


def test_the_book_ends_with_its_quotes_and_says_so(day):
    trades, quotes = day
    quotes = quotes[quotes.time < 15 * 3600]
    with pytest.warns(match=f"ends with the quotes.* {(trades.time > quotes.time.max()).sum()} after last quote"):
        assert api.trades_and_quotes(trades, quotes).time_ns.max() < 15 * 3600e9


def test_a_bad_row_costs_only_itself(day):
    trades, quotes = (table.drop(columns="sequence").reset_index(drop=True) for table in day)
    noon = trades[trades.time > 12 * 3600].index[0]
    bad_trades = trades.astype({"price": object})
    bad_trades.loc[noon, "size"] = 0
    bad_trades.loc[noon + 1, "price"] = "?"
    bad_trades.loc[noon + 9, "direction"] = 0
    bad_quotes = pd.concat([quotes[:9000], quotes[:1], quotes[9000:]])
    with pytest.warns(match="1 no size, 1 out of order, 1 unreadable"):
        found = api.trades_and_quotes(bad_trades, bad_quotes)
    pd.testing.assert_frame_equal(found, api.trades_and_quotes(trades.drop([noon, noon + 1]), quotes))


def test_a_day_may_have_no_trade():
    with pytest.warns(match="trades: it has no rows"):
        assert api.trades_and_quotes(TRADES[:0], QUOTES, date=DATE).trade_size.tolist() == [0, 0, 0]
