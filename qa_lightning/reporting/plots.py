"""Figures, for a page to embed and as files for a paper."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from qa_lightning.reporting.analysis import Group
from qa_lightning.storage.run_folder import RunFolder

STYLE: Any = {
    "text.parse_math": False,  # labels come from users, and `$` must stay a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


@matplotlib.rc_context(STYLE)
def drawn(figure: Figure, kind: str = "svg") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return image.getvalue()


def embedded(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn(figure)).decode()}"


@matplotlib.rc_context(STYLE)
def breakdown(groups: Sequence[Group], label: str) -> Figure:
    figure = Figure((5.4, 2.6), layout="constrained")
    axes, x = figure.subplots(), np.arange(len(groups))
    axes.bar(x - 0.2, [group.f1 for group in groups], 0.4, label="F1", color="#2563a8")
    axes.bar(x + 0.2, [group.exact_match for group in groups], 0.4, label="EM", color="#a8c6e8")
    axes.set_xticks(x, [f"{group.name}\n{group.questions:,}" for group in groups])
    axes.set(ylim=(0, 100), xlabel=f"{label}, and questions")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def curve(runs: Sequence[RunFolder], metric: str) -> tuple[list[float], list[float]]:
    """Epochs, and the metric's mean over the runs that logged it there."""
    points = defaultdict(list)
    for run in runs:
        for row in run.logged():
            if row.get(metric) and row.get("epoch"):
                points[float(row["epoch"])].append(float(row[metric]))
    return sorted(points), [float(np.mean(points[epoch])) for epoch in sorted(points)]


@matplotlib.rc_context(STYLE)
def training_curves(settings: Mapping[str, Sequence[RunFolder]]) -> Figure:
    """Loss, F1 and EM. The gap between a dashed line and its solid one is overfitting."""
    figure = Figure((11, 3.4 + 0.1 * len(settings)), layout="constrained")
    colours = matplotlib.colormaps["tab10" if len(settings) <= 10 else "tab20"]
    panels = {"loss": "train/loss", "F1": "train_sample/f1", "EM": "train_sample/exact_match"}
    handles = {}
    for axes, (title, trained) in zip(
        figure.subplots(1, 3, sharex=True), panels.items(), strict=True
    ):
        metric = trained.partition("/")[2]
        for n, (label, runs) in enumerate(settings.items()):
            colour = colours(n % colours.N)
            marker = "" if metric == "loss" else "x"
            axes.plot(*curve(runs, trained), color=colour, linestyle="--", lw=1, marker=marker)
            held = max(curve(runs, f"holdout/{metric}"), curve(runs, f"dev/{metric}"))
            (handles[label],) = axes.plot(*held, color=colour, marker="o", markersize=4)
        axes.set(title=title, xlabel="epoch")
    labels = [label.encode(errors="backslashreplace").decode() for label in handles]
    figure.legend(handles.values(), labels, loc="outside lower center", ncols=2, frameon=False)
    return figure
