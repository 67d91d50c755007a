from lob_pipeline.market.snapshots import snapshots
from lob_pipeline.market.taq import is_taq_row, taq_from_ticks
from lob_pipeline_tests.helpers import TEN, clean, simulated_days, taq_of


def book(asks, bids):
    return [x for ask, bid in zip(asks, bids, strict=True) for x in (ask[0] * 100, ask[1], bid[0] * 100, bid[1])]


def test_a_snapshot_is_the_last_executions_book_on_a_one_tick_ladder():
    bids = [(1000, 1), (999, 2), (996, 3), (995, 4), (990, 5)]
    first = book([(1002, 9), (1003, 9), (1004, 9), (1005, 9), (1006, 9)], bids)
    last = book([(1003, 10), (1005, 20), (1006, 30), (1008, 40), (1009, 50)], bids)
    ticks, _ = clean([[TEN, 4, 1, 100, 100_100, -1], [TEN, 4, 2, 300, 100_200, -1]], [first, last])
    (row,) = snapshots(ticks, 100, 5).to_pylist()
    assert [row[f"ask_size_{level}"] for level in range(1, 6)] == [10, 0, 20, 30, 0]
    assert [row[f"bid_size_{level}"] for level in range(1, 6)] == [1, 2, 0, 0, 3]
    # (100 x 10.01 + 300 x 10.02) / 400 = 10.0175
    assert (row["trade_size"], row["trade_price"], row["trade_direction"]) == (400, 100_200, -1)


def test_direction_goes_to_the_larger_side_and_to_the_bid_on_a_tie():
    def execution(seconds, size, direction):
        return seconds, 101, 1, 100, 1, 100, size, direction

    taq = taq_of(execution(0, 5, -1), execution(0, 5, 1), execution(1, 6, -1), execution(1, 5, 1))
    assert (taq.trades.direction.tolist(), taq.trades.row.tolist()) == ([1, -1], [1, 3])


def test_levels_that_the_file_lacks_are_null():
    ticks, _ = clean([[TEN, 4, 1, 100, 100_100, -1]], [book([(1001, 5), (1002, 6)], [(1000, 7), (999, 8)])])
    (row,) = snapshots(ticks, 100, 2).to_pylist()
    assert [row[f"ask_size_{level}"] for level in range(1, 6)] == [5, 6, None, None, None]


def test_a_level_one_file_gives_the_same_trades_and_quotes():
    day = simulated_days()[0]
    at_top = (day.book[1:, :4] != day.book[:-1, :4]).any(axis=1)
    taqs = []
    for ticks, _ in (clean(day.messages, day.book), clean(day.messages[1:][at_top], day.book[1:, :4][at_top])):
        taq = taq_from_ticks(ticks.filter(is_taq_row(ticks)), 100)
        taqs.append({name: values.tolist() for name, values in taq.columns().items()})
    assert taqs[0] == taqs[1]
