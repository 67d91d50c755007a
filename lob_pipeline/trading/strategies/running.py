"""Runs a strategy's `on_book` through a day: as plain Python, or the same code under Numba."""

import copy
import functools
import inspect
import re
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.errors import NumbaError, TypingError, UnsupportedBytecodeError
from numba.core.typed_passes import NopythonTypeInference

from lob_pipeline.compiled.objects import cast_to, record_class
from lob_pipeline.errors import LobError
from lob_pipeline.market.schema import TICK_LEVELS
from lob_pipeline.trading.exchange.compiled_market import as_market
from lob_pipeline.trading.exchange.feed import MOMENT, REMOVAL
from lob_pipeline.trading.exchange.loops import next_turn, play_compiled
from lob_pipeline.trading.exchange.playing import VIEW, Log, open_exchange, open_market, play_to_the_end
from lob_pipeline.trading.exchange.records import FILL, ORDER, STATE, Exchange
from lob_pipeline.trading.strategies.base import Strategy
from lob_pipeline.trading.strategies.days import Day

_NUMBA_BOILERPLATE = (
    r"Failed in|- |No implementation|>>>|There are \d|Overload (in|of)|With arg|Rejected as|\w+Error: Failed"
)
_ANY_RECORD = np.dtype([("first_byte", np.uint8)])
_HANDLE = numba.from_dtype(_ANY_RECORD)
_VIEW = numba.from_dtype(VIEW)
_EXCHANGE = numba.typeof(
    Exchange(
        np.zeros(1, STATE)[0],
        np.empty(0, MOMENT),
        np.empty((1, 1, 2, 2), np.int64),
        *(np.empty(0, kind) for kind in (REMOVAL, REMOVAL, np.int64, ORDER, ORDER, FILL)),
    )
)
_DECIDE = numba.void(_HANDLE, _VIEW)


def run(fitted: Strategy, day: Day) -> Log:
    if not 1 <= fitted.levels <= TICK_LEVELS:
        raise LobError(f"{type(fitted).__name__}.levels must be from 1 to {TICK_LEVELS}, not {fitted.levels}.")
    strategy = copy.deepcopy(fitted)
    strategy.start()
    exchange = open_exchange(day.feed, day.settings, every_ms=strategy.every_ms)
    market, view = open_market(day.feed, strategy.levels)
    if strategy.compiled:
        memory = _as_record(strategy)
        decide = _compiled_on_book(type(strategy), memory.dtype)  # type: ignore[arg-type]
        handle = memory.view(np.uint8)[:1].view(_ANY_RECORD)[0]
        return play_to_the_end(day.feed, exchange, lambda: _compiled_loop()(exchange, view, decide, handle))
    arguments: Any = exchange.state.base, view.base, tuple(exchange[1:])

    def play() -> None:
        while next_turn(*arguments):
            strategy.on_book(market)

    return play_to_the_end(day.feed, exchange, play)


@functools.cache
def _compiled_loop() -> Any:
    """Left to itself, Numba would compile the loop anew for each strategy's function."""
    types = _EXCHANGE, _VIEW, numba.types.FunctionType(_DECIDE), _HANDLE
    return play_compiled.compile(types)  # type: ignore[attr-defined]


def _as_record(strategy: Strategy) -> np.ndarray:
    """One record of its numbers and arrays, which compiled code gets as `self`."""
    values = {}
    for name in dir(strategy):
        if not name.startswith("__") and not isinstance(getattr(type(strategy), name, None), property):
            value = getattr(strategy, name)
            if isinstance(value, int | float | np.generic | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
                values[name] = np.asarray(value)
    for name in values:
        if values[name].dtype.kind == "i" and strategy.is_annotated_float(name):
            values[name] = values[name].astype(float)
    layout = np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], layout)


@register_pass(mutates_CFG=False, analysis_only=True)
class _RefuseTruncation(AnalysisPass):
    """Numba would silently drop the fraction of a number that is stored in a whole-number attribute."""

    _name = "refuse_truncation"

    def __init__(self) -> None:
        AnalysisPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for store in block.find_insts(ir.SetAttr):
                held = state.typemap[store.target.name].typeof(store.attr)
                if (
                    isinstance(state.typemap[store.value.name], numba.types.Float)
                    and held not in numba.types.real_domain
                ):
                    raise TypingError(f"{store.attr} is given a fraction, so start it as 0.0, not 0.", store.loc)
        return False


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_RefuseTruncation, NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]


@functools.cache
def _compiled_on_book(kind: type[Strategy], layout: np.dtype) -> Any:
    members: dict[str, Any] = {}
    for parent in reversed(kind.__mro__):
        if parent not in Strategy.__mro__:
            members |= {name: member for name, member in vars(parent).items() if not name.startswith("__")}
    options = {"boundscheck": True, "forceinline": True, "pipeline_class": _Compiler}
    as_strategy = cast_to(record_class(kind.__name__, layout, members, **options))
    on_book = numba.njit(kind.on_book, **options)
    try:
        return numba.njit(_DECIDE)(lambda memory, view: on_book(as_strategy(memory), as_market(view)))
    except (NumbaError, UnsupportedBytecodeError, KeyError) as error:
        raise LobError(
            f"Numba cannot compile {kind.__name__}.on_book: {_cause(error, inspect.getfile(kind.on_book))}. It may use "
            "the numbers and arrays that `self` has after `start`, its own methods and the market's. Correct it, or "
            "set compiled = False."
        ) from error


def _cause(error: Exception, file: str) -> str:
    """Numba's own message runs to hundreds of lines."""
    if isinstance(error, KeyError):
        return f"there is no number or array named {error}"
    lines = [line.strip() for line in str(error).splitlines()]
    reasons = (line for line in lines if line and not re.match(_NUMBA_BOILERPLATE, line))
    calls = [
        f"those types do not go together in {line.removeprefix('>>> ')}" for line in lines if line.startswith(">>> ")
    ]
    reason = next(reasons, "")
    where = re.search(rf'{re.escape(Path(file).name)}", line (\d+)', str(error))
    if calls and reason.startswith(("File", "During", "No match")):
        reason = calls[-1]
    return reason.rstrip(".") + (f" ({file}, line {where[1]})" if where else "")
