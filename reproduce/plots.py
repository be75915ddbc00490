"""The docs' plots, as SVG."""

import json

import matplotlib
from matplotlib.figure import Figure

from qa_lightning.reporting.plots import STYLE, drawn
from qa_lightning.reporting.published import published_rows
from reproduce import plan
from reproduce.records import Records
from reproduce.tables import HEADLINE

MARKS = {
    "coatt_ans_ptr": "Hong et al.",
    "match_lstm_boundary": "Wang and Jiang",
    "match_lstm_ensemble": "Wang and Jiang, ensemble of five",
}
DAWNBENCH = 18.8, 75  # the fewest minutes in which one of its entries reached that F1
SPEED, TIMED = "speed.json", "A question, one thread: "  # as the benchmark writes them
READERS = {  # each point's label, its name in the benchmark, and the record of its score
    "fast": ("fast, ONNX", plan.FAST),
    "best": ("best, ONNX", plan.BEST),
    "builtin": ("builtin, ONNX int8", plan.BUILTIN),
    "minilm": ("minilm, ONNX", plan.MINILM),
    "DistilBERT in int8": ("DistilBERT, ONNX int8", plan.DISTILBERT_INT8),
    "DistilBERT in Transformers": ("DistilBERT in Transformers", plan.DISTILBERT),
}
# A label's alignment, and its offset in points. Two labels would overlap beside their markers.
BESIDE, ABOVE, BELOW = ("left", (7, 0)), ("center", (0, 18)), ("center", (0, -18))
LABEL_PLACES = {"builtin": ABOVE, "best": BELOW, "minilm": BELOW, "DistilBERT in int8": ABOVE}


@matplotlib.rc_context(STYLE)
def f1_against_time(records: Records) -> str:
    figure = Figure((7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    for label, run in HEADLINE.items():
        if record := records.get(run):
            seconds, f1 = [record.result.train_seconds], [record.result.f1]
            if record.has_curve:
                seconds, f1 = record.curve("train_seconds"), record.curve("dev/f1")
            axes.plot([each / 60 for each in seconds], f1, marker="o", markersize=4, label=label)
    for row in published_rows():
        if row.preset in MARKS and row.f1:
            axes.axhline(row.f1, color="grey", linestyle=":", linewidth=1)
            text = f"{MARKS[row.preset]}: {row.f1}"
            beside = axes.get_yaxis_transform()
            axes.text(1.01, row.f1, text, transform=beside, va="center", color="dimgrey")
    axes.plot(*DAWNBENCH, "*", color="black", markersize=9, label="DAWNBench record, GTX 1080 Ti")
    axes.set(xscale="log", xlabel="minutes of training", ylabel="F1 on the dev set")
    axes.set_xticks(ticks := [1, 3, 10, 30, 100], map(str, ticks))
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return drawn(figure).decode()


@matplotlib.rc_context(STYLE)
def f1_against_cost(records: Records) -> str:
    file = records.root / SPEED
    parts = json.loads(file.read_bytes())["figures"].values() if file.exists() else []
    times = {each["name"]: each["value"] for part in parts for each in part}
    figure = Figure((7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, (timed, entry) in READERS.items():
        if (record := records.get(entry)) and (milliseconds := times.get(TIMED + timed)):
            point = milliseconds, record.result.f1
            axes.plot(*point, "o")
            text = f"{label}\n{record.result.f1:.1f} F1, {milliseconds:.3g} ms"
            side, shift = LABEL_PLACES.get(label, BESIDE)
            axes.annotate(text, point, shift, textcoords="offset points", ha=side, va="center")
    axes.set(xscale="log", xlim=(1.5, 800), ylim=(70, 90), ylabel="F1 on the dev set")
    axes.set_xlabel("milliseconds for a question on one thread, in ONNX unless stated")
    axes.set_xticks(ticks := [3, 10, 30, 100, 300], map(str, ticks))
    return drawn(figure).decode()
