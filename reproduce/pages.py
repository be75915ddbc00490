"""Writes the tables into the README and docs/results.md, and draws the README's plot."""

import io
import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from qa_lightning.errors import QAError
from qa_lightning.reporting.plots import STYLE
from qa_lightning.reporting.published import published_rows
from qa_lightning.storage.atomic import write_text
from reproduce.records import Records
from reproduce.tables import HEADLINE, tables

PAGES = ("README.md", "docs/results.md")
PLOT = "docs/f1_against_time.svg"
SLOT = re.compile(r"(<!-- make reproduce: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
MARKS = {
    "coatt_ans_ptr": "Hong et al.",
    "match_lstm_boundary": "Wang and Jiang",
    "match_lstm_ensemble": "Wang and Jiang, ensemble of five",
}


def write_pages(project: Path, records: Records) -> None:
    built = tables(records)
    for page in map(project.joinpath, PAGES):
        text = page.read_text("utf-8")
        if unknown := {slot[2] for slot in SLOT.finditer(text)} - built.keys():
            raise QAError(f"{page}: there is no table named {min(unknown)}")
        write_text(page, SLOT.sub(lambda s: f"{s[1]}\n{built[s[2]].markdown()}\n{s[3]}", text))
    write_text(project / PLOT, f1_against_time(records))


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
    image = io.StringIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()
