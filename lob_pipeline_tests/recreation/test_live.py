"""A quote at a time against the whole table."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from lob_pipeline import api
from lob_pipeline.errors import LobError
from lob_pipeline.market.clock import SECOND
from lob_pipeline.market.quotes import QuoteJudge
from lob_pipeline.market.schema import SIDES
from lob_pipeline.recreation.book import recreate_book
from lob_pipeline.recreation.live import Recreator
from lob_pipeline.recreation.uncertainty import calibrate
from lob_pipeline_tests.helpers import fed, sizes_of
from lob_pipeline_tests.recreation.test_models import fitted, parts


@pytest.mark.parametrize("name", ["ladder", "ladder_pooled", "filter", "best_size", "last_seen", "median"])
def test_it_gives_exactly_the_sizes_of_the_batch(name):
    _, _, validation, test = parts("bid")
    model = fitted(name)[0]
    calibrate(model, [validation])
    sides = {side: model.for_side(side) for side in SIDES}
    taq = test.taq.select(slice(None, None, len(test.taq) // 2500))
    taq = dataclasses.replace(taq, time_ns=taq.time_ns + 4000 * SECOND * (np.arange(len(taq)) > 2000))
    book = recreate_book(taq, sides).to_pandas()
    recreator = Recreator(sides, taq.grid, taq.units, QuoteJudge())
    sizes, warmth = fed(recreator, taq.to_table().to_pandas())
    assert np.array_equal(sizes, sizes_of(book))
    assert warmth == book.is_warm.tolist()
    assert set(warmth) == {False, True}
    if model.has_own_intervals:
        assert np.array_equal(recreator.interval(), [sizes_of(book, end)[-1] for end in ("_low", "_high")])


def test_a_trade_may_come_before_or_after_its_quote_or_alone():
    model = fitted("ladder")[0]
    taq = parts("bid")[3].taq.select(slice(1500))
    sides = {side: model.for_side(side) for side in SIDES}
    rows = taq.to_table().to_pandas()
    quote_columns = ["ask_price", "ask_size", "bid_price", "bid_size"]
    rows.loc[rows.trade_size > 0, quote_columns] = np.nan
    rows = rows.ffill().dropna()  # each trade is now a row of its own, which repeats the quote before it
    expected, _ = fed(Recreator(sides, taq.grid, taq.units, QuoteJudge()), rows)
    recreator = Recreator(sides, taq.grid, taq.units, QuoteJudge())
    for row, sizes in zip(rows.itertuples(), expected, strict=True):
        if row.trade_size:
            recreator.trade(row.time_ns, row.trade_price, row.trade_size, row.trade_direction)
        else:
            assert np.array_equal(recreator.quote(row.time_ns, *(getattr(row, name) for name in quote_columns)), sizes)


@pytest.fixture
def recreator(tmp_path):
    return api.recreator("XYZ", model="filter", data=tmp_path)


def test_its_memory_does_not_grow(recreator):
    def climb(start, stop):
        for step in range(start, stop):
            recreator.quote(step * SECOND, (1001 + step) / 100, 300, (1000 + step) / 100, 200)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = climb(0, 200), climb(200, 2500)
    tracemalloc.stop()
    assert late - early < 20_000


def test_unusable_quotes_are_passed_over_and_mistakes_are_named(recreator, tmp_path):
    assert not recreator.quote(0, 10.0, 100, 10.0, 100).any()
    sizes = recreator.quote(1, 10.01, 300, 10.0, 300)
    assert sizes.shape == (2, 4) and sizes.all()
    for unusable in ((9.99, 9, 10.0, 9), (10.01, 0, 10.0, 9), (np.nan, 9, 10.0, 9), (10.01, 9, 0.01, 9)):
        assert np.array_equal(recreator.quote(2, *unusable), sizes)
    with pytest.raises(LobError, match=r"not multiples of the tick, \$0\.01"):
        recreator.quote(2, 10.015, 9, 10.0, 9)
    with pytest.raises(LobError, match=r"time_ns 1 is before 2.*reset"):
        recreator.trade(1, 10.0, 100, 1)
    recreator.reset()
    assert np.array_equal(recreator.quote(1, 10.01, 300, 10.0, 300), sizes)
    with pytest.raises(LobError, match="The tick of BTC is not known"):
        api.recreator("BTC", model="filter", data=tmp_path, currency="USDT")


def test_coins_in_thousandths(tmp_path, recreator):
    coins = api.recreator("BTC", model="filter", data=tmp_path, currency="USDT", tick_size=0.1, size_unit=0.001)
    assert np.array_equal(coins.quote(0, 100.1, 0.3, 100.0, 0.2), recreator.quote(0, 10.01, 300, 10.0, 200) / 1000)
