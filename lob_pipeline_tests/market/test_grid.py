"""One simulated day, moved to other price grids, must keep its sizes."""

import numpy as np
import pytest

from lob_pipeline.market.faults import DataError
from lob_pipeline.market.schema import EMPTY_PRICE, SIDES, Event
from lob_pipeline.market.snapshots import snapshots
from lob_pipeline.market.taq import is_taq_row, taq_from_ticks
from lob_pipeline.recreation.following import quote_records
from lob_pipeline.recreation.ladder.features import Describer
from lob_pipeline.report.figures import depth_heat_maps
from lob_pipeline_tests.helpers import TEN, clean, simulated_days, taq_of

SIZES = [f"{side}_size_{level}" for side in SIDES for level in range(1, 6)]
ACROSS_A_DOLLAR = np.array([*range(9900, 10_000), *range(10_000, 20_000, 100)])
# From a price's distance from $21.00, in cents, to the price that it becomes; and the tick that the day then has.
GRIDS = {
    "five cents": (lambda steps: 210_000 + 500 * steps, 500),
    "half a cent": (lambda steps: 210_000 + 50 * steps, 50),
    "penny stock": (lambda steps: 5000 + steps, 1),
    "mostly above a dollar": (lambda steps: ACROSS_A_DOLLAR[102 + steps], 100),
    "mostly below a dollar": (lambda steps: ACROSS_A_DOLLAR[98 + steps], 1),
}


def cleaned_on(grid):
    day = simulated_days()[0]
    messages, book = day.messages.copy(), day.book.copy()
    messages[:, 4] = grid(messages[:, 4] // 100 - 2100)
    book[:, ::2] = grid(book[:, ::2] // 100 - 2100)
    rows, summary = clean(messages, book)
    executions = rows.filter(rows["type"].to_numpy() == Event.EXECUTION)
    taq = taq_from_ticks(rows.filter(is_taq_row(rows)), summary.tick_size)
    return summary, snapshots(executions, summary.tick_size, 10), taq


@pytest.mark.parametrize("name", GRIDS)
def test_another_grid_gives_the_same_sizes_and_features(name):
    grid, tick_size = GRIDS[name]
    usual_summary, usual, usual_taq = cleaned_on(lambda steps: 210_000 + 100 * steps)
    summary, moved, taq = cleaned_on(grid)
    assert (taq.bid_price.min() < 10_000 <= taq.ask_price.max()) == ("dollar" in name)
    assert (summary.tick_size, summary.one_tick_spread) == (tick_size, usual_summary.one_tick_spread)
    assert moved.select(SIZES).equals(usual.select(SIZES))
    assert np.array_equal(moved["trade_price"], grid(usual["trade_price"].to_numpy() // 100 - 2100))
    found, expected = (next(Describer("bid").blocks(quote_records(each), each.trades.row)) for each in (taq, usual_taq))
    for feature in ("excess", "standing", "emptied", "filled", "distance"):
        assert np.array_equal(found[feature], expected[feature])


def tick_of(*prices, **settings):
    """Each row has ask and bid prices, level by level."""
    book = [[value for price in row for value in (price, 5)] for row in prices]
    return clean([[TEN + n, 1, 1, 100, 1, 1] for n in range(len(book))], book, **settings)[1].tick_size


def test_a_few_rows_do_not_decide_the_tick():
    cents, penny = [(100_100, 100_000)] * 200, [(9001, 9000)] * 200
    assert tick_of((100_050, 100_000), *cents) == 100
    assert tick_of((10_000, 9999), *cents) == 100
    assert tick_of((10_500, 10_000), *penny) == 1
    assert tick_of(*cents, *[(100_050, 100_000)] * 50) == 50


def test_five_cents_need_several_prices_and_a_stub_behind_the_best_is_not_one():
    assert tick_of((100_500, 100_000)) == 100
    assert tick_of((100_500, 100_000, 101_000, 99_500)) == 500
    assert tick_of((100_500, 100_000, 100_600, 99_500)) == 100
    assert tick_of((100_500, 100_000, 101_000, 99_500), (100_500, 100_000, 1_999_999_900, -EMPTY_PRICE)) == 500


def test_a_set_tick_wins_and_quotes_that_fit_no_tick_are_refused():
    assert tick_of((100_100, 100_000), tick_size=0.005) == 50
    with pytest.raises(DataError, match=r"row 2: .* \$0.01 tick. Set market.tick_size"):
        tick_of((100_100, 100_000), (100_050, 100_000), tick_size=0.01)
    with pytest.raises(DataError, match=r"row 1: .* Set market.tick_size"):
        tick_of((100_001, 100_000))


@pytest.mark.parametrize(("tick_size", "best"), [(1, 10_851), (25, 9950)])
def test_a_set_tick_that_us_stocks_lack_holds_on_both_sides_of_a_dollar(tick_size, best):
    book = np.ravel([(best + n * tick_size, n + 1, best - (n + 1) * tick_size, 9) for n in range(5)])
    rows, _ = clean([[TEN, 4, 1, 100, best, -1]], [book], tick_size=tick_size / 1e4)
    assert [*snapshots(rows, tick_size, 5).select(SIZES).to_pylist()[0].values()] == [1, 2, 3, 4, 5, 9, 9, 9, 9, 9]


def test_the_heat_maps_size_does_not_follow_the_price_range():
    taq = taq_of((0, 1001, 7, 1000, 7, 0, 0, 0), (1, 100_001, 9, 100_000, 9, 0, 0, 0))
    figure = depth_heat_maps("", taq.time_ns, taq, {"true": dict.fromkeys(SIDES, np.ones((2, 4)))})
    cells = figure.axes[0].collections[0].get_array()
    assert len(cells) <= 400
    assert (cells[0, 0], cells[-1, 1]) == (7, 9)
