"""What all figures share. They are narrow, so that their text can be read on a phone."""

import io
import textwrap
from pathlib import Path
from typing import IO, Any

from matplotlib.figure import Figure

BLUE = "#1f6fb2"
ORANGE = "#d9822b"
GREY = "#777777"
_WIDTH_INCHES = 4.6
_TITLE_LETTERS = 44
_DOTS_AN_INCH = 150


def panels(title: str, count: int = 1, height: float = 2.8, **options: Any) -> tuple[Figure, Any]:
    """A figure of `count` panels, one above the other, and their axes. `height` is each one's, in inches."""
    figure = Figure(figsize=(_WIDTH_INCHES, height * count + 0.5), layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_LETTERS), fontsize=11, fontweight="bold", parse_math=False)
    column = figure.subplots(count, 1, squeeze=False, **options)[:, 0]
    for axes in column:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        axes.set_axisbelow(True)
    return figure, column


def legend_below(figure: Figure, axes: Any) -> None:
    """Of the lines of `axes`."""
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        columns = min(len(labels), 3, max(42 // (max(map(len, labels)) + 6), 1))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, columnspacing=1)


def save_png(figure: Figure, target: Path | IO[bytes]) -> None:
    figure.savefig(target, format="png", dpi=_DOTS_AN_INCH)


def as_png(figure: Figure) -> bytes:
    save_png(figure, picture := io.BytesIO())
    return picture.getvalue()
