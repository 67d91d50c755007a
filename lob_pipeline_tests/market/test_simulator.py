import collections

import numpy as np

from benchmarks.known_truth import play_planted_rule
from lob_pipeline.market.simulator import simulate
from lob_pipeline.market.taq import is_taq_row, taq_from_ticks
from lob_pipeline.settings.trading import RuleSettings
from lob_pipeline.trading.one_share.backtest import trade_columns
from lob_pipeline.trading.one_share.book_rows import rows_from_table
from lob_pipeline.trading.one_share.tape import make_tape
from lob_pipeline.trading.strategies import yardsticks
from lob_pipeline_tests.helpers import UNSCALED, clean, simulated_days


def test_a_seed_repeats_and_another_differs():
    first, again, other = (next(simulate("A", 1, rows=2000, seed=seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.book, again.book)
    assert not np.array_equal(first.book[:100], other.book[:100])
    assert first.symbol == "SIMULATED-A"


def test_every_message_explains_the_books_change():
    day = simulated_days()[0]
    levels = [dict(zip(row[::2], row[1::2], strict=True)) for row in day.book.tolist()]
    resting = collections.Counter()
    for (_, event, order, size, price, _), before, after in zip(
        day.messages[1:].tolist(), levels, levels[1:], strict=False
    ):
        change = {1: size, 5: 0}.get(event, -size)
        assert after.get(price, 0) - before.get(price, 0) == change
        assert all(after[other] == before[other] for other in after.keys() & before.keys() - {price})
        if event == 1 or order in resting:
            resting[order] += change
            assert (resting[order] == 0) if event == 3 else (resting[order] >= 0)


def test_a_day_resembles_a_large_tick_stock():
    day = next(simulate("A", 1))
    ticks, summary = clean(day.messages, day.book)
    taq = taq_from_ticks(ticks.filter(is_taq_row(ticks)), 100)
    assert summary.one_tick_spread > 0.97
    assert 1200 < len(taq.snapshots) < 2200
    assert 3 < len(ticks) / len(np.unique(ticks["time_ns"])) < 4.5
    assert 15_000 < ticks["ask_size_2"].to_numpy().mean() < 25_000


def test_the_planted_signal_has_its_stated_strength():
    days = [rows_from_table(clean(day.messages, day.book)[0], 100) for day in simulate("A", 16)]
    tapes = [(day, make_tape(day, UNSCALED, "realistic", RuleSettings())) for day in days]
    profits = np.concatenate([trade_columns(play_planted_rule(*pair), pair[0])["net_ticks"] for pair in tapes])
    rule, _ = yardsticks.tune_imbalance(tapes)
    played = (rule.play(tape, yardsticks.imbalance(day, tape.decision_rows)) for day, tape in tapes)
    assert 0.55 <= (profits > 0).mean() <= 0.65
    assert sum(each.episode.account["profit"] for each in played) < profits.sum() / 2
