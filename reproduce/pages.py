"""Writes the tables into the README and the docs, and their plots beside them."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qa_lightning.atomic import write_text
from qa_lightning.errors import QAError
from reproduce import plan, readers, sweeps
from reproduce.plots import f1_against_cost, f1_against_time
from reproduce.records import Records
from reproduce.tables import tables

PAGES = ("README.md", "docs/results.md")
PLOTS: dict[str, Callable[[Records], str]] = {
    "docs/f1_against_time.svg": f1_against_time,
    "docs/f1_against_cost.svg": f1_against_cost,
    "docs/readers.svg": readers.chart,
    **{f"docs/sweep_{name}.svg": partial(sweeps.curves, s) for name, s in plan.SWEEPS.items()},
}
SLOT = re.compile(r"(<!-- make reproduce: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def write_pages(project: Path, records: Records) -> None:
    built = tables(records)

    def filled(slot: re.Match[str]) -> str:
        table = built[slot[2]]
        return f"{slot[1]}\n{table.markdown()}\n{slot[3]}" if table else slot[0]

    for page in map(project.joinpath, PAGES):
        text = page.read_text("utf-8")
        if unknown := {slot[2] for slot in SLOT.finditer(text)} - built.keys():
            raise QAError(f"{page}: there is no table named {min(unknown)}")
        write_text(page, SLOT.sub(filled, text))
    for name, draw in PLOTS.items():
        write_text(project / name, draw(records))
