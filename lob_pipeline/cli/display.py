"""Tables and progress bars."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

# File names and query results are text, never markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
Counts = Mapping[str, tuple[int, int]]  # done and total, by what is being counted


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return repr(round(value, digits) or float(f"{value:.2g}")) if digits > 3 else f"{value:,.{digits}f}"
    return "" if value is None else str(value)


def print_table(
    title: str | None, rows: Sequence[Mapping[Any, Any]], names: Sequence[str] = (), digits: int = 3
) -> None:
    """A table wider than the terminal runs over its edge, rather than lose digits."""
    if not rows and not names:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(names or rows[0]):
        numeric = any(isinstance([*row.values()][index], int | float) for row in rows)
        table.add_column(name, justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*(_cell(value, digits) for value in row.values()))
    if title:
        console.print(f"\n{title}", style="bold")
    Console(markup=False, highlight=False, emoji=False, width=10_000).print(table)


def print_lines(title: str, lines: Sequence[str], most: int | None = 20, out: Console = console) -> None:
    if lines:
        out.print(f"\n{title}", style="bold red" if out is errors else "bold")
        out.print("\n".join(f"  {line}" for line in lines[:most]))
        if most and len(lines) > most:
            out.print(f"  ... and {len(lines) - most} more.")


@contextlib.contextmanager
def progress_bars(counts: Callable[[], Counts]) -> Iterator[None]:
    """One bar for each thing that `counts` reports, polled in the background."""
    columns = TextColumn("{task.description:>19}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    stop, bars = threading.Event(), dict[str, TaskID]()
    with Progress(*columns, console=errors, refresh_per_second=4) as progress:

        def follow() -> None:
            stopping = False
            while not stopping:
                stopping = stop.wait(0.2)
                for name, (done, total) in counts().items():
                    if name not in bars:
                        bars[name] = progress.add_task(name)
                    progress.update(bars[name], completed=done, total=total)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            stop.set()
            follower.join()
