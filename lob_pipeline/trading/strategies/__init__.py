"""The register of built-in strategies. Each is imported only when it is used."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lob_pipeline.errors import LobError, suggestion

if TYPE_CHECKING:
    from lob_pipeline.trading.strategies.base import Strategy


@dataclass(frozen=True)
class Entry:
    where: str  # module:class, within this package
    seeded: bool = False  # whether seeds give different results
    version: int = 1  # raise it to refresh stored results; for a yardstick, raise that of the stage `yardsticks` too


YARDSTICKS = {
    "imbalance": Entry("yardsticks:Imbalance"),
    "buy_and_hold": Entry("yardsticks:BuyAndHold"),
    "random": Entry("yardsticks:Random", seeded=True),
    "never_trade": Entry("yardsticks:NeverTrade"),
    "hindsight": Entry("yardsticks:Hindsight"),
}
STRATEGIES = {
    **YARDSTICKS,
    "join": Entry("join:Join"),
    "order_flow": Entry("order_flow:OrderFlow"),
    "quoting": Entry("quoting:Quoting", seeded=True),
}


def entry(name: str) -> Entry:
    if name not in STRATEGIES:
        raise LobError(f"There is no strategy {name!r}. {suggestion(name, STRATEGIES)} Name your own as module:Class.")
    return STRATEGIES[name]


def built_in(name: str) -> type[Strategy]:
    return pkgutil.resolve_name(f"{__name__}.{entry(name).where}")
