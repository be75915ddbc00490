"""Figures, for a page to embed and as files for a paper."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from qa_lightning.reporting.analysis import Group

STYLE: Any = {
    "text.parse_math": False,  # labels come from users, and `$` must stay a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
NARROW = 3.7  # inches; the width of a figure's `narrow` form, which a page shows on a phone
GREY = "#5b6675"
MARKERS = "os^DvP*"
SEED: Any = {"marker": "o", "markerfacecolor": "none", "linestyle": ""}
MEAN: Any = {"marker": "|", "markersize": 15, "markeredgewidth": 2, "linestyle": ""}
TRAINING: Any = {"linestyle": "--", "linewidth": 1}
BAND: Any = {"alpha": 0.18, "linewidth": 0}
CURVES = {"loss": "train/loss", "F1": "train_sample/f1", "EM": "train_sample/exact_match"}

Log = Sequence[Mapping[str, str]]  # the rows of a run's `metrics.csv`


@matplotlib.rc_context(STYLE)
def drawn(figure: Figure, kind: str = "svg") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return image.getvalue()


@matplotlib.rc_context(STYLE)
def breakdown(
    groups: Sequence[Group], label: str, title: str, colour: str, narrow: bool = False
) -> Figure:
    figure = Figure((NARROW if narrow else 5.4, 2.6), layout="constrained")
    axes, x = figure.subplots(), np.arange(len(groups))
    axes.bar(x - 0.2, [group.f1 for group in groups], 0.4, label="F1", color=colour)
    axes.bar(x + 0.2, [g.exact_match for g in groups], 0.4, label="EM", color=colour, alpha=0.4)
    ticks = [f"{group.name}\n{group.questions:,}" for group in groups]
    axes.set_xticks(x, ticks, fontsize=6.5 if narrow else None)
    axes.set(ylim=(0, 100), xlabel=f"{label}, and questions")
    figure.suptitle(_wrapped(title, 22 if narrow else 42), x=0.02, ha="left", color=colour)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


@matplotlib.rc_context(STYLE)
def by_setting(
    labels: Sequence[str],
    scores: Mapping[str, Sequence[np.ndarray]],
    costs: Mapping[str, Sequence[np.ndarray]],
    narrow: bool = False,
) -> Figure:
    """A panel for each score and each cost. They are given by title, with each setting's seeds."""
    labels = [_wrapped(label, 22 if narrow else 36) for label in labels]
    height = 0.6 + len(labels) * (0.2 + 0.14 * max(label.count("\n") + 1 for label in labels))
    count = len(scores) + len(costs)
    if narrow:
        figure = Figure((NARROW, 0.3 + count * height), layout="constrained")
        panels = figure.subplots(count, 1, squeeze=False).flat
    else:
        figure = Figure((5.6 + 2.7 * len(scores), 0.4 + height), layout="constrained")
        widths = [1.7] * len(scores) + [1] * len(costs)
        panels = figure.subplots(1, count, sharey=True, width_ratios=widths, squeeze=False).flat
    for axes, (title, settings) in zip(panels, [*scores.items(), *costs.items()], strict=True):
        for n, seeds in enumerate(settings):
            colour = _colour(n, len(labels))
            if not len(seeds):
                continue
            if title in costs:
                axes.barh(n, seeds.mean(), 0.5, color=colour, alpha=0.7)
            else:
                axes.plot(seeds, [n] * len(seeds), color=colour, **SEED)
                axes.plot(seeds.mean(), n, color=colour, **MEAN)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=_wrapped(title, 30), axisbelow=True)
        axes.locator_params("x", nbins=4)
        axes.margins(x=0.08)
        axes.grid(axis="x", color="#e6eaef")
        if title in costs:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    key = [Line2D([], [], color=GREY, **style) for style in (SEED, MEAN)]
    figure.legend(key, ["a seed", "the mean"], loc="outside upper right", ncols=2, frameon=False)
    return figure


def curve(logs: Sequence[Log], metrics: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Epochs, and each run's values there, (runs, epochs), of whichever metric it logged.

    Seeds need not log at the same epochs, so each is interpolated. Outside its own, it is NaN.
    """
    runs = [
        {
            float(r["epoch"]): float(r[m])
            for r in log
            for m in metrics
            if r.get(m) and r.get("epoch")
        }
        for log in logs
    ]
    epochs = np.array(sorted({epoch for points in runs for epoch in points}))
    values = [
        np.interp(epochs, sorted(points), [points[x] for x in sorted(points)], np.nan, np.nan)
        for points in runs
        if points
    ]
    return epochs, np.array(values)


@matplotlib.rc_context(STYLE)
def training_curves(
    settings: Sequence[tuple[str, Sequence[Log]]],
    colours: Sequence[str] = (),
    questions: tuple[str, str] | None = None,
    narrow: bool = False,
) -> Figure:
    """Loss, F1 and EM. The gap between a dashed line and its solid one is overfitting.

    A setting is its label and each seed's log. `questions` names the held-out and training ones.
    """
    styles: list[Any] = [
        {"color": colours[n] if colours else _colour(n, len(settings)), "marker": MARKERS[n % 7]}
        for n in range(len(settings))
    ]
    width = 45 if narrow else 75
    key: list[tuple[str, Artist]] = [
        (_wrapped(label, width), Line2D([], [], markersize=4, **style))
        for (label, logs), style in zip(settings, styles, strict=True)
        if any(logs)
    ]
    held_out, training = "held-out questions", "training questions"
    if questions:
        held_out, training = f"{held_out}: {questions[0]}", f"{training}: {questions[1]}"
    key += [
        (_wrapped(held_out, width), Line2D([], [], color=GREY, marker="o", markersize=4)),
        (_wrapped(training, width), Line2D([], [], color=GREY, marker="x", **TRAINING)),
    ]
    if any(len(logs) > 1 for _, logs in settings):
        key.append(("from the lowest seed to the highest", Patch(color=GREY, **BAND)))
    lines = sum(label.count("\n") + 1 for label, _ in key)
    size = (NARROW, 6 + 0.19 * lines) if narrow else (11, 3.3 + 0.1 * lines)
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(*((3, 1) if narrow else (1, 3)), sharex=True)
    for (_, logs), style in zip(settings, styles, strict=True):
        for axes, (title, trained) in zip(panels, CURVES.items(), strict=True):
            held = [f"{split}/{trained.partition('/')[2]}" for split in ("holdout", "dev")]
            marker = "" if title == "loss" else "x"
            _draw_seeds(axes, *curve(logs, [trained]), **style | TRAINING | {"marker": marker})
            _draw_seeds(axes, *curve(logs, held), markersize=4, **style)
            axes.set(ylabel=title, xlabel="epoch")
            axes.tick_params(labelbottom=True)
    labels, handles = zip(*key, strict=True)
    columns = 1 if narrow else 2
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _draw_seeds(axes: Axes, epochs: np.ndarray, values: np.ndarray, **style: Any) -> None:
    if len(values):
        axes.plot(epochs, np.nanmean(values, 0), **style)
    if len(values) > 1:
        low, high = np.nanmin(values, 0), np.nanmax(values, 0)
        if len(epochs) > 1:
            axes.fill_between(epochs, low, high, color=style["color"], **BAND)
        else:
            axes.vlines(epochs, low, high, color=style["color"], alpha=BAND["alpha"], lw=6)


def _colour(n: int, count: int) -> Any:
    colours = matplotlib.colormaps["tab10" if count <= 10 else "tab20"]
    return colours(n % colours.N)


def _wrapped(label: str, width: int) -> str:
    """A file's name may hold bytes that are not text, which cannot be drawn."""
    return textwrap.fill(label.encode(errors="backslashreplace").decode(), width)
