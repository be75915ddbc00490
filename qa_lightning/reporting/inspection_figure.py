"""An `Inspection` as a figure: the context in lines, each above its heat maps."""

import io
import textwrap
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from qa_lightning.inference.inspection import Inspection
from qa_lightning.reporting.plots import STYLE

TOKENS_A_LINE = 60
LONGEST_LABEL = 16  # characters
CELL, LETTER, MARGIN = 0.15, 0.075, 0.25  # inches
MOST_PIXELS = 30_000  # of a side; matplotlib draws no more than 2**16
COLOURS = "Blues"


def draw(inspection: Inspection, kind: str) -> bytes:
    """`kind` is pdf, svg or png."""
    file = io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        if kind == "svg":  # which holds text, to be drawn with the viewer's fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _figure(inspection)
        dpi = min(150, MOST_PIXELS / figure.get_figheight())
        figure.savefig(file, format=kind, dpi=dpi)
    return file.getvalue()


def _figure(inspection: Inspection) -> Figure:
    """Laid out in inches, so that a cell has one size whatever the lengths are."""
    tokens, asked = map(_labels, (inspection.context_tokens, inspection.question_tokens))
    panels = [("pointers", ["start", "end"], np.stack([inspection.start, inspection.end]))]
    panels += [(name, asked, weights.T) for name, weights in inspection.attention.items()]
    lines = [slice(at, at + TOKENS_A_LINE) for at in range(0, len(tokens), TOKENS_A_LINE)]
    title = textwrap.fill(" ".join(asked), 110)

    left = MARGIN + _room(["start", *asked])
    width = left + CELL * TOKENS_A_LINE + MARGIN + _room([name for name, _, _ in panels])
    head = 2 * MARGIN + 0.2 * len(title.splitlines()) + 0.5
    panel_heights = [CELL * len(rows) + 0.08 for _, rows, _ in panels]
    height = head + sum(_room(tokens[line]) + sum(panel_heights) + MARGIN for line in lines)
    figure = Figure((width, height))

    def axes_at(x: float, top: float, across: float, down: float) -> Axes:
        return figure.add_axes(
            (x / width, 1 - (top + down) / height, across / width, down / height)
        )

    figure.text(left / width, 1 - MARGIN / height, title, va="top", size=11)
    norm = PowerNorm(0.5, 0, 1)  # so that small weights can be seen
    scale = axes_at(left, head - 0.55, 3, 0.1)
    figure.colorbar(
        ScalarMappable(norm, COLOURS), scale, orientation="horizontal", ticks=[0, 0.05, 0.2, 0.5, 1]
    )
    scale.text(1.03, 0.5, "probability or weight", va="center", transform=scale.transAxes)
    top = head
    for line in lines:
        top += _room(words := tokens[line])
        for n, (name, rows, values) in enumerate(panels):
            axes = axes_at(left, top, CELL * len(words), CELL * len(rows))
            axes.pcolormesh(values[:, line], norm=norm, cmap=COLOURS)
            axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
            if n == 0:
                axes.set_xticks(np.arange(len(words)) + 0.5, words, rotation=90)
            else:
                axes.set_xticks([])
            axes.invert_yaxis()
            axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8)
            axes.spines[:].set_visible(False)
            axes.annotate(
                name, (1, 1), (6, 0), "axes fraction", "offset points", va="top", style="italic"
            )
            top += panel_heights[n]
        top += MARGIN
    return figure


def _labels(tokens: list[str]) -> list[str]:
    """Without the characters that XML or UTF-8 cannot hold."""
    texts = ("".join(filter(str.isprintable, token)) or "\ufffd" for token in tokens)
    return [x if len(x) <= LONGEST_LABEL else f"{x[: LONGEST_LABEL - 1]}…" for x in texts]


def _room(labels: list[str]) -> float:
    return LETTER * max(map(len, labels)) + 0.1
