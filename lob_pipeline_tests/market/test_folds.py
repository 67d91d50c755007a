import datetime as dt

from hypothesis import given
from hypothesis import strategies as st

from lob_pipeline.market.folds import Day, Span, histories, make_fold, scheduled_folds
from lob_pipeline.market.instruments import Instrument
from lob_pipeline.settings.market import MarketSettings

DATES = Instrument(MarketSettings()).trading_days(dt.date(2014, 11, 3), dt.date(2024, 11, 3))


def days(dates, rows=100):
    return [Day(date, rows, 100, 1000, 1000) for date in dates]


def sizes(fold):
    return [len(part) for part in fold.parts().values()]


def test_a_missing_day_is_passed_over():
    fold = make_fold(days(date for date in DATES[:12] if date.day != 14), (3, 1, 1))
    assert [[span.date.day for span in part] for part in fold.parts().values()] == [[11, 12, 13], [17], [18]]


def test_trading_folds_shrink_in_proportion():
    assert [sizes(make_fold(days(DATES[:n]), (60, 22, 20))) for n in (5, 11, 102, 200)] == [
        [3, 1, 1],
        [7, 2, 2],
        [60, 22, 20],
        [60, 22, 20],
    ]


def test_under_five_days_are_split_by_rows():
    first, second = DATES[:2]
    fold = make_fold(days([first, second]), (3, 1, 1))
    assert fold.kind == "within_day"
    assert fold.train == (Span(first, 0, 100), Span(second, 0, 20))
    assert (fold.validation, fold.test) == ((Span(second, 20, 60),), (Span(second, 60, 100),))


@given(st.integers(1, 40), st.tuples(*[st.integers(1, 30)] * 3))
def test_parts_are_in_order_and_never_empty(count, wanted):
    fold = make_fold(days(DATES[:count]), wanted)
    rows = [(span.date, row) for part in fold.parts().values() for span in part for row in range(span.start, span.stop)]
    assert rows == sorted(set(rows))
    assert rows[-1] == (DATES[count - 1], 99)
    assert min(sizes(fold)) > 0


def test_a_split_or_a_new_tick_restarts_the_history():
    mids, ticks = [1000, 1290, 640, 640, 640], [100, 100, 100, 100, 50]
    found = histories([Day(date, 1, tick, mid, mid) for date, tick, mid in zip(DATES, ticks, mids, strict=False)])
    assert [len(history) for history in found] == [2, 2, 1]


def test_retraining_is_anchored_to_the_calendar():
    in_force = scheduled_folds(days(DATES[:12]), "week")
    assert {day.day: fold.day for day, fold in in_force.items()} == {
        **{7: 7, 17: 17, 18: 17},
        **dict.fromkeys(range(10, 15), 10),
    }
    assert scheduled_folds(days(DATES[:8]), "week").items() <= in_force.items()
