"""The docs' plots, as SVG."""

import io
import json

import matplotlib
from matplotlib.figure import Figure

from qa_lightning.reporting.plots import STYLE
from qa_lightning.reporting.published import published_rows
from reproduce import plan
from reproduce.records import Records
from reproduce.tables import HEADLINE

MARKS = {
    "coatt_ans_ptr": "Hong et al.",
    "match_lstm_boundary": "Wang and Jiang",
    "match_lstm_ensemble": "Wang and Jiang, ensemble of five",
}
SPEED, TIMED = "speed.json", "A question, one thread: "  # as the benchmark writes them
READERS = {
    "fast": plan.FAST,
    "best": plan.BEST,
    "minilm": plan.MINILM,
    "DistilBERT": plan.DISTILBERT,
}


@matplotlib.rc_context(STYLE)
def f1_against_time(records: Records) -> str:
    figure = Figure((7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for label, run in HEADLINE.items():
        if record := records.get(run):
            minutes = [seconds / 60 for seconds in record.curve("train_seconds")]
            axes.plot(minutes, record.curve("dev/f1"), marker="o", markersize=4, label=label)
    for row in published_rows():
        if row.preset in MARKS and row.f1:
            axes.axhline(row.f1, color="grey", linestyle=":", linewidth=1)
            text = f"{MARKS[row.preset]}: {row.f1}"
            beside = axes.get_yaxis_transform()
            axes.text(1.01, row.f1, text, transform=beside, va="center", color="dimgrey")
    axes.set(xlabel="minutes of training", ylabel="F1 on the dev set", xlim=(0, None))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, loc="lower right")
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def f1_against_cost(records: Records) -> str:
    file = records.root / SPEED
    parts = json.loads(file.read_bytes())["figures"].values() if file.exists() else []
    times = {each["name"]: each["value"] for part in parts for each in part}
    figure = Figure((7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, entry in READERS.items():
        if (record := records.get(entry)) and (in_torch := times.get(TIMED + name)):
            f1, text = record.result.f1, f"{name}: {record.result.f1:.1f} F1, {in_torch:.0f} ms"
            (dot,) = axes.plot(in_torch, f1, "o")
            if in_onnx := times.get(f"{TIMED}{name}, ONNX"):
                axes.plot(in_onnx, f1, "o", color=dot.get_color(), fillstyle="none")
            axes.annotate(text, (in_torch, f1), (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlim=(1, 400), ylim=(70, 90), ylabel="F1 on the dev set")
    axes.set_xlabel("milliseconds for a question on one thread; filled: torch, hollow: ONNX")
    axes.set_xticks(ticks := [1, 3, 10, 30, 100, 300], map(str, ticks))
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def ablation_curves(records: Records) -> str:
    """As in `qa report`, the gap between a dashed line and its solid one is overfitting."""
    figure = Figure((7.5, 3), layout="constrained")
    panels = figure.subplots(1, len(plan.ABLATIONS), sharex=True, sharey=True)
    for axes, ablation in zip(panels, plan.ABLATIONS, strict=True):
        for value, run in ablation.runs.items():
            if record := records.get(run):
                epochs = [epoch for epoch in record.curve("epoch") if epoch <= plan.COMPARED_AT]
                dev, seen = (
                    record.curve(f1)[: len(epochs)] for f1 in ("dev/f1", "train_sample/f1")
                )
                (line,) = axes.plot(epochs, dev, marker="o", markersize=4, label=value)
                axes.plot(epochs, seen, color=line.get_color(), linestyle="--", linewidth=1)
        axes.set(title=ablation.key, xlabel="epoch", xticks=range(1, plan.COMPARED_AT + 1))
        if axes.lines:
            axes.legend(frameon=False, loc="lower right")
    panels[0].set_ylabel("F1")
    return _svg(figure)


def _svg(figure: Figure) -> str:
    image = io.StringIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()
