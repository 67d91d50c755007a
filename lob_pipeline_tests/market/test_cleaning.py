import datetime as dt

import numpy as np
import pytest

from lob_pipeline.market.clock import HOUR, MINUTE
from lob_pipeline.market.faults import DataError, Fault
from lob_pipeline.market.schema import EMPTY_PRICE
from lob_pipeline_tests.helpers import TEN, clean, simulated_days

QUOTE = [100_100, 5, 100_000, 7]


def deep_order(time_ns):
    return [time_ns, 1, 1, 100, 90_000, 1]


def notice(time_ns, code):
    return [time_ns, 7, 0, 0, code, -1]


def kept_rows(messages, **options):
    ticks, summary = clean(messages, [QUOTE] * len(messages), **options)
    return ticks["row"].to_pylist() if ticks else [], summary


def test_a_normal_day_keeps_ten_until_half_past_three():
    end = 15 * HOUR + 30 * MINUTE
    rows, summary = kept_rows([deep_order(time) for time in (TEN - 1, TEN, end - 1, end)])
    assert rows == [1, 2]
    assert summary.dropped["outside_hours"] == 2


def test_a_half_day_ends_at_half_past_twelve():
    end = 12 * HOUR + 30 * MINUTE
    messages = [deep_order(time) for time in (TEN, end - 1, end, 14 * HOUR)]
    assert kept_rows(messages, date=dt.date(2023, 11, 24))[0] == [0, 1]
    assert kept_rows(messages, date=dt.date(2023, 11, 22))[0] == [0, 1, 2, 3]


def test_a_halt_lasts_until_trading_resumes_and_starts_a_new_run():
    messages = [deep_order(TEN), notice(TEN + 1, -1), deep_order(TEN + 2), notice(TEN + 3, 0)]
    messages += [deep_order(TEN + 4), notice(TEN + 5, 1), deep_order(TEN + 6)]
    ticks, summary = clean(messages, [QUOTE] * 7)
    assert (ticks["row"].to_pylist(), ticks["run"].to_pylist()) == ([0, 6], [0, 1])
    assert (summary.dropped["halt"], summary.halts_ns, summary.ends_in_halt) == (5, [TEN + 1], False)


@pytest.mark.parametrize("opening", [[notice(TEN - 5, -1)], []], ids=["before the kept hours", "before the file"])
def test_a_halt_may_start_early(opening):
    rows, _ = kept_rows([*opening, deep_order(TEN), notice(TEN + 1, 1), deep_order(TEN + 2)])
    assert rows == [len(opening) + 2]


def test_a_halt_may_never_end():
    rows, summary = kept_rows([deep_order(TEN), notice(TEN + 1, -1), deep_order(TEN + 2)])
    assert (rows, summary.ends_in_halt) == ([0], True)


def test_bad_books_are_dropped_and_counted_by_reason():
    books = [QUOTE, [99_900, 5, 100_000, 7], [100_000, 5, 100_000, 7], [EMPTY_PRICE, 0, 100_000, 7]]
    books += [[100_100, 5, -EMPTY_PRICE, 0], QUOTE]
    ticks, summary = clean([deep_order(TEN + n) for n in range(6)], books)
    assert ticks["row"].to_pylist() == [0, 5]
    assert summary.dropped == {"outside_hours": 0, "halt": 0, "one_sided": 2, "crossed": 1, "locked": 1, "stub": 0}


def test_batch_size_changes_nothing():
    day = simulated_days()[0]
    whole, pieces = clean(day.messages, day.book), clean(day.messages, day.book, batch_rows=777)
    assert whole[0].equals(pieces[0])
    assert whole[1] == pieces[1]


def test_rows_shifted_in_the_middle_are_found():
    day = simulated_days()[0]
    with pytest.raises(DataError, match=r"from row 50\d\d the book does not follow") as refusal:
        clean(np.delete(day.messages, 5000, axis=0), np.delete(day.book, 6000, axis=0))
    assert refusal.value.fault == Fault.ROWS_DISAGREE


def test_a_day_without_trading_is_refused():
    with pytest.raises(DataError, match="did not trade on 2024-03-03") as refusal:
        clean([deep_order(TEN)], [QUOTE], date=dt.date(2024, 3, 3))
    assert refusal.value.fault == Fault.NOT_A_TRADING_DAY


@pytest.mark.parametrize(
    ("ask", "bid", "stubs"),
    [
        (21.00, 0.01, 1),
        (199_999.99, 20.99, 1),
        (199_999.99, 0.01, 1),
        (0.0500, 0.0001, 1),
        (3.01, 2.00, 1),
        (3.00, 2.00, 0),
        (0.0003, 0.0001, 0),
        (700_500.00, 699_000.00, 0),
    ],
)
def test_a_stub_is_told_from_a_wide_spread(ask, bid, stubs):
    summary = clean([deep_order(TEN)], [[round(ask * 1e4), 5, round(bid * 1e4), 7]])[1]
    assert (summary.dropped["stub"], summary.ticks) == (stubs, 1 - stubs)


def test_stubs_at_either_end_of_the_day_leave_its_tick_and_mids_alone():
    books = [[100_100, 5, 100, 7], QUOTE, [1_999_999_900, 5, 100, 7]]
    summary = clean([deep_order(TEN + n) for n in range(3)], books)[1]
    assert (summary.tick_size, summary.first_mid, summary.last_mid) == (100, 100_050, 100_050)
